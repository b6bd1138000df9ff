/* SPDX-License-Identifier: MIT */
/* Turns a TrackEvent into what Chrome's JSON would have said. */
#include <inttypes.h>
#include <xxhash.h>

#include "formats/chrome/arguments.h"
#include "formats/perfetto/reader.h"

/* Of a TrackEvent. */
enum {
    CATEGORY_IIDS = 3,
    LEGACY_EVENT = 6,
    TYPE = 9,
    NAME_IID = 10,
    TRACK = 11,
    EXTRA_COUNTER_VALUES = 12,
    CATEGORIES = 22,
    NAME = 23,
    COUNTER_VALUE = 30,
    EXTRA_COUNTER_TRACKS = 31,
    OLD_FLOW_IDS = 36,
    OLD_TERMINATING_FLOW_IDS = 42,
    DOUBLE_COUNTER_VALUE = 44,
    EXTRA_DOUBLE_COUNTER_TRACKS = 45,
    EXTRA_DOUBLE_COUNTER_VALUES = 46,
    FLOW_IDS = 47,
    TERMINATING_FLOW_IDS = 48
};

enum {
    SLICE_BEGIN = 1,
    SLICE_END = 2,
    INSTANT = 3,
    COUNTER = 4
};

enum {
    ANCESTORS_MAX = 64,
    ROWS_MAX = 1000 /* named tracks that become threads; later ones hold async spans */
};

static void set_number(GString *to, int64_t number)
{
    char digits[24], *at = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    g_string_append_len(g_string_truncate(to, 0), at, digits + sizeof digits - at);
}

static pz_perfetto_track *track_of(const pz_perfetto_reader *r, uint64_t id)
{
    return g_hash_table_lookup(r->tracks, GSIZE_TO_POINTER(id));
}

/* The process and thread of the track's nearest ancestor that has one. */
static void set_owner(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                      const pz_perfetto_track *track)
{
    for (int i = 0; track && !track->has_pid && i < ANCESTORS_MAX; i++)
        track = track->parent ? track_of(r, track->parent) : NULL;
    int64_t pid = track ? track->pid : sequence->pid;
    set_number(r->event.fields[PZ_CHROME_PID], pid);
    set_number(r->event.fields[PZ_CHROME_TID], !track           ? sequence->tid
                                               : track->has_tid ? track->tid
                                                                : pid);
}

static void begin_event(pz_perfetto_reader *r, int64_t time)
{
    pz_chrome_event_reset(&r->event);
    r->event.has_time = true;
    r->event.time_ns = time;
}

static void set_phase(pz_perfetto_reader *r, char phase)
{
    g_string_append_c(g_string_truncate(r->event.fields[PZ_CHROME_PHASE], 0), phase);
}

static pz_status take_counter(pz_perfetto_reader *r, pz_perfetto_sequence *sequence, uint64_t id,
                              double value, int64_t time, pz_error *err)
{
    const pz_perfetto_track *track = track_of(r, id);
    if (track && track->multiplier)
        value *= (double)track->multiplier;
    if (track && track->is_incremental) {
        void *sum = g_hash_table_lookup(sequence->counters, GSIZE_TO_POINTER(id));
        value += pz_proto_double(GPOINTER_TO_SIZE(sum));
        r->held_bytes += g_hash_table_insert(sequence->counters, GSIZE_TO_POINTER(id),
                                             GSIZE_TO_POINTER(((pz_value){.real = value}).uint)) *
                         32u;
    }
    begin_event(r, time);
    set_phase(r, 'C');
    set_owner(r, sequence, track);
    g_string_assign(r->event.fields[PZ_CHROME_NAME],
                    track && *track->name ? track->name : "counter");
    /* Plots belong to a process, so those of its threads need telling apart. */
    const pz_perfetto_track *parent = track && track->parent ? track_of(r, track->parent) : NULL;
    if (parent && parent->has_tid)
        set_number(r->event.fields[PZ_CHROME_ID], parent->tid);
    else if (parent && !parent->has_pid)
        g_string_assign(r->event.fields[PZ_CHROME_ID], parent->name);
    pz_chrome_put_argument(r->event.arguments,
                           &(pz_chrome_argument){"value", PZ_VALUE_DOUBLE, {.real = value}});
    return r->visit(r->context, &r->event, err);
}

static GArray *numbers_of(pz_proto message, uint64_t number, pz_proto_type type, GArray *numbers)
{
    numbers->len = 0;
    for (pz_proto_field field; pz_proto_next(&message, &field);)
        if (field.number == number)
            pz_proto_numbers(&field, type, numbers);
    return numbers;
}

static pz_status take_extra_counters(pz_perfetto_reader *r, pz_perfetto_sequence *sequence,
                                     pz_proto message, pz_proto defaults, bool is_double,
                                     int64_t time, pz_error *err)
{
    const GArray *values =
        is_double ? numbers_of(message, EXTRA_DOUBLE_COUNTER_VALUES, PZ_PROTO_FIXED64, r->numbers)
                  : numbers_of(message, EXTRA_COUNTER_VALUES, PZ_PROTO_VARINT, r->numbers);
    uint64_t of_tracks = is_double ? EXTRA_DOUBLE_COUNTER_TRACKS : EXTRA_COUNTER_TRACKS;
    if (values->len && !numbers_of(message, of_tracks, PZ_PROTO_VARINT, r->more_numbers)->len)
        numbers_of(defaults, of_tracks, PZ_PROTO_VARINT, r->more_numbers);
    for (guint i = 0; i < MIN(values->len, r->more_numbers->len); i++) {
        uint64_t id = g_array_index(r->more_numbers, uint64_t, i),
                 bits = g_array_index(values, uint64_t, i);
        const pz_perfetto_track *track = track_of(r, id);
        if (track && track->is_built_in)
            r->thread_counters++;
        else
            PZ_TRY(take_counter(r, sequence, id,
                                is_double ? pz_proto_double(bits) : (double)(int64_t)bits, time,
                                err));
    }
    return PZ_OK;
}

static void add_category(pz_perfetto_reader *r, pz_proto name)
{
    GString *categories = r->event.fields[PZ_CHROME_CATEGORY];
    if (categories->len && categories->len < PZ_SPAN_STRING_MAX_BYTES)
        g_string_append_c(categories, ',');
    pz_append_proto_text(categories, name);
}

static void set_interned_name(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                              uint64_t id)
{
    pz_append_proto_text(
        g_string_truncate(r->event.fields[PZ_CHROME_NAME], 0),
        pz_proto_find(pz_perfetto_interned(r, sequence, PZ_INTERNED_NAMES, id), 2).bytes);
}

static void add_flow(pz_perfetto_reader *r, uint64_t id, pz_flow_role role)
{
    g_array_append_vals(r->event.flows, &(pz_chrome_flow){XXH3_64bits(&id, sizeof id), id, role},
                        1);
}

static void take_field(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                       const pz_proto_field *field)
{
    uint64_t number = field->number;
    bool ends_flows = number == TERMINATING_FLOW_IDS || number == OLD_TERMINATING_FLOW_IDS;
    r->numbers->len = 0;
    if (number == NAME) {
        pz_append_proto_text(r->event.fields[PZ_CHROME_NAME], field->bytes);
    } else if (number == NAME_IID) {
        set_interned_name(r, sequence, field->value);
    } else if (number == CATEGORIES) {
        add_category(r, field->bytes);
    } else if (number == CATEGORY_IIDS) {
        pz_proto_numbers(field, PZ_PROTO_VARINT, r->numbers);
        for (guint i = 0; i < r->numbers->len; i++)
            add_category(r,
                         pz_proto_find(pz_perfetto_interned(r, sequence, PZ_INTERNED_CATEGORIES,
                                                            g_array_index(r->numbers, uint64_t, i)),
                                       2)
                             .bytes);
    } else if (number == FLOW_IDS || number == OLD_FLOW_IDS || ends_flows) {
        pz_proto_numbers(field, number >= FLOW_IDS ? PZ_PROTO_FIXED64 : PZ_PROTO_VARINT,
                         r->numbers);
        for (guint i = 0; i < r->numbers->len; i++)
            add_flow(r, g_array_index(r->numbers, uint64_t, i),
                     ends_flows ? PZ_FLOW_END : PZ_FLOW_STEP);
    } else {
        pz_perfetto_add_arguments(r, sequence, field);
    }
}

/* A LegacyEvent has the JSON's own phase and ids. */
static void take_legacy(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                        pz_proto legacy)
{
    enum {
        LEGACY_NAME_IID = 1,
        PHASE = 2,
        DURATION_US = 3,
        UNSCOPED_ID = 6,
        SCOPE = 7,
        BIND_ID = 8,
        LOCAL_ID = 10,
        GLOBAL_ID = 11,
        BINDS_TO_ENCLOSING = 12,
        FLOW_DIRECTION = 13,
        PID = 18,
        TID = 19
    };
    static const pz_chrome_field numbers[] = {[DURATION_US] = PZ_CHROME_DURATION,
                                              [UNSCOPED_ID] = PZ_CHROME_ID,
                                              [BIND_ID] = PZ_CHROME_BIND_ID,
                                              [LOCAL_ID] = PZ_CHROME_ID,
                                              [GLOBAL_ID] = PZ_CHROME_GLOBAL_ID,
                                              [PID] = PZ_CHROME_PID,
                                              [TID] = PZ_CHROME_TID};
    GString **fields = r->event.fields;
    for (pz_proto_field field; pz_proto_next(&legacy, &field);) {
        if (field.number < G_N_ELEMENTS(numbers) && numbers[field.number]) {
            set_number(fields[numbers[field.number]], (int64_t)field.value);
        } else if (field.number == LEGACY_NAME_IID) {
            set_interned_name(r, sequence, field.value);
        } else if (field.number == PHASE) {
            set_phase(r, (char)field.value);
        } else if (field.number == SCOPE) {
            pz_append_proto_text(fields[PZ_CHROME_SCOPE], field.bytes);
        } else if (field.number == BINDS_TO_ENCLOSING && field.value) {
            g_string_assign(fields[PZ_CHROME_BINDING_POINT], "e");
        } else if (field.number == FLOW_DIRECTION) {
            g_string_assign(fields[PZ_CHROME_FLOW_IN], field.value & 1 ? "true" : "");
            g_string_assign(fields[PZ_CHROME_FLOW_OUT], field.value & 2 ? "true" : "");
        }
    }
}

static void set_row(pz_perfetto_reader *r, uint64_t id)
{
    g_string_printf(r->event.fields[PZ_CHROME_TID], "track %" PRIu64, id);
}

/* A named track that is no thread gets a row as though it were one. */
static pz_status give_row(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                          pz_perfetto_track *track, uint64_t id, pz_error *err)
{
    if (!track || track->has_pid || track->has_row || !*track->name || r->row_count == ROWS_MAX)
        return PZ_OK;
    r->row_count++;
    track->has_row = true;
    set_owner(r, sequence, track);
    g_string_assign(r->text, r->event.fields[PZ_CHROME_PID]->str);
    pz_chrome_event_set_naming(&r->event, r->text->str, "", track->name);
    set_row(r, id);
    return r->visit(r->context, &r->event, err);
}

static pz_status take_slice(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                            pz_proto message, uint64_t type, uint64_t id, int64_t time,
                            pz_error *err)
{
    pz_perfetto_track *track = track_of(r, id);
    if (type == SLICE_BEGIN || type == INSTANT)
        PZ_TRY(give_row(r, sequence, track, id, err));
    begin_event(r, time);
    set_owner(r, sequence, track);
    for (pz_proto_field field; pz_proto_next(&message, &field);) {
        if (field.number == LEGACY_EVENT)
            take_legacy(r, sequence, field.bytes);
        else
            take_field(r, sequence, &field);
    }
    if (type >= SLICE_BEGIN && type <= INSTANT) {
        bool nests = track && id ? track->has_tid || track->has_row : !id && sequence->has_thread;
        if (track && track->has_row)
            set_row(r, id);
        static const char phases[2][4] = {"bei", "BEi"};
        set_phase(r, phases[nests][type - SLICE_BEGIN]);
        r->event.async_track = id ? id : UINT64_MAX;
        /* An end closes the latest slice of its track, whatever it is called. */
        if (type == SLICE_END)
            g_string_truncate(r->event.fields[PZ_CHROME_NAME], 0);
    }
    return r->visit(r->context, &r->event, err);
}

pz_status pz_perfetto_take_event(pz_perfetto_reader *r, pz_perfetto_sequence *sequence,
                                 pz_proto message, int64_t time, pz_error *err)
{
    size_t size = 0;
    const uint8_t *bytes =
        sequence->event_defaults ? g_bytes_get_data(sequence->event_defaults, &size) : NULL;
    pz_proto defaults = {bytes, bytes ? bytes + size : NULL, &r->is_broken};
    pz_proto_field track = pz_proto_find(message, TRACK);
    uint64_t id = (track.number ? track : pz_proto_find(defaults, TRACK)).value;
    uint64_t type = pz_proto_find(message, TYPE).value;

    r->events++;
    PZ_TRY(take_extra_counters(r, sequence, message, defaults, false, time, err));
    PZ_TRY(take_extra_counters(r, sequence, message, defaults, true, time, err));
    if (type != COUNTER)
        return take_slice(r, sequence, message, type, id, time, err);
    pz_proto_field real = pz_proto_find(message, DOUBLE_COUNTER_VALUE);
    return take_counter(r, sequence, id,
                        real.number ? pz_proto_double(real.value)
                                    : (double)(int64_t)pz_proto_find(message, COUNTER_VALUE).value,
                        time, err);
}
