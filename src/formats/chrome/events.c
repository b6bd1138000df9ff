/* SPDX-License-Identifier: MIT */
/* Sends each event where its phase says, and counts those that have no place. */
#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "formats/chrome/flows.h"
#include "formats/chrome/import.h"

enum {
    OWNERS_MAX = 1 << 17,
    MICROSECOND = 1000,
    MILLISECOND = 1000000,
    COARSE_CLOCK_EVENTS = 100 /* with fewer, times may be round by chance */
};

typedef struct router {
    pz_chrome_importer *importer;
    const char *path;
    GString *key;
    int64_t sequence;
    bool keeps_times, is_json;
} router;

static const char *field(const pz_chrome_event *event, pz_chrome_field which)
{
    return event->fields[which]->str;
}

/* A long double has 64 bits of mantissa, where a double would lose an epoch's nanoseconds. */
bool pz_chrome_parse_time(const char *text, int64_t *ns)
{
    const char *at = text;
    int64_t whole = 0, scale = 1000;
    for (; g_ascii_isdigit(*at) && whole < PZ_CHROME_TIME_MAX_NS / 10000; at++)
        whole = whole * 10 + (*at - '0');
    *ns = whole * scale;
    if (at > text && *at == '.')
        for (at++; g_ascii_isdigit(*at) && scale > 1; at++)
            *ns += (*at - '0') * (scale /= 10);
    if (at > text && !*at)
        return true;

    char *end;
    long double value = strtold(text, &end) * 1000;
    if (end == text || *end || !(value >= PZ_CHROME_TIME_MIN_NS && value <= PZ_CHROME_TIME_MAX_NS))
        return false;
    *ns = llroundl(value);
    return true;
}

pz_chrome_owner *pz_chrome_find_owner(pz_chrome_importer *importer, const char *pid,
                                      const char *tid)
{
    GString *key = importer->owner_key;
    g_string_set_size(key, strlen(pid) + (tid ? strlen(tid) + 1 : 0));
    char *end = stpcpy(key->str, pid);
    if (tid)
        stpcpy(stpcpy(end, "\n"), tid);
    pz_chrome_owner *owner = g_hash_table_lookup(importer->owner_by_key, key->str);
    if (owner)
        return owner;

    owner = g_new0(pz_chrome_owner, 1);
    owner->index = importer->owners->len;
    owner->start_step = owner->duration_step = MILLISECOND;
    g_ptr_array_add(importer->owners, owner);
    g_hash_table_insert(importer->owner_by_key, g_strdup(key->str), owner);
    const char *id = tid ? tid : pid;
    if (*id && !g_ascii_string_to_signed(id, 10, INT64_MIN, INT64_MAX, &owner->number, NULL))
        owner->name = g_strdup(id);
    if (tid)
        owner->process = pz_chrome_find_owner(importer, pid, NULL);
    return owner;
}

pz_status pz_chrome_check_owners(const pz_chrome_importer *importer, pz_error *err)
{
    if (importer->owners->len > OWNERS_MAX)
        return pz_fail(err, PZ_ERR_LIMIT, "%s has more than %d threads and processes",
                       importer->task->path, OWNERS_MAX);
    return PZ_OK;
}

static void take_metadata(router *r, pz_chrome_owner *thread, const pz_chrome_item *item)
{
    const char *name = pz_chrome_text_argument(item->arguments, "name");
    bool of_thread = strcmp(item->name, "thread_name") == 0;
    if (name && (of_thread || strcmp(item->name, "process_name") == 0)) {
        pz_chrome_owner *owner = of_thread ? thread : thread->process;
        g_free(owner->name);
        owner->name = g_strdup(name);
        g_free(owner->group);
        owner->group = g_strdup(pz_chrome_text_argument(item->arguments, "group"));
    } else if (strcmp(item->name, PZ_CHROME_SITE_EVENT) == 0) {
        g_hash_table_insert(r->importer->site_notes, GUINT_TO_POINTER(item->record.site),
                            g_bytes_new(item->arguments.at, pz_input_left(&item->arguments)));
    } else if (strcmp(item->name, PZ_CHROME_TRACE_EVENT) == 0) {
        r->keeps_times = true;
        pz_input in = item->arguments;
        for (pz_chrome_argument fact; pz_chrome_get_argument(&in, &fact);) {
            if (fact.type == PZ_VALUE_STRING && fact.value.string.text)
                pz_writer_set_property(r->importer->writer, fact.name, fact.value.string.text);
            else if (fact.type == PZ_VALUE_INT && strcmp(fact.name, "lost_events") == 0)
                pz_writer_add_lost(r->importer->writer, fact.value.uint);
        }
    }
}

static void refine_step(int64_t *step, int64_t ns)
{
    while (ns % *step != 0)
        *step /= 10;
}

static void take_whole_span(router *r, pz_chrome_owner *thread, const pz_chrome_event *event,
                            pz_sort_key key, pz_chrome_item *item)
{
    int64_t duration, *end = &item->record.end;
    if (pz_chrome_parse_time(field(event, PZ_CHROME_DURATION), &duration) && duration >= 0) {
        *end += duration;
        refine_step(&thread->duration_step, duration);
        r->importer->end = MAX(r->importer->end, *end);
    } else {
        *end = PZ_CHROME_OPEN_END;
        item->record.flags = PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED;
    }

    /* Of two spans with the same times, the producer's habit says which is the parent. */
    if (thread->has_whole_spans)
        thread->children_first +=
            (key.first < thread->previous_start && *end >= thread->previous_end) -
            (key.first > thread->previous_start && *end <= thread->previous_end);
    thread->has_whole_spans = true;
    thread->previous_start = key.first;
    thread->previous_end = *end;
    key.second = -*end;
    key.third = thread->children_first > 0 ? -key.third : key.third;

    if (r->keeps_times && *field(event, PZ_CHROME_ORDINAL)) {
        key.second = strtoll(field(event, PZ_CHROME_ORDINAL), NULL, 10);
        item->record.level = 1 + (uint16_t)strtoul(field(event, PZ_CHROME_DEPTH), NULL, 10);
    }
    pz_chrome_add_item(r->importer, r->importer->spans, key, item);
}

/* Each argument of a counter event is a series, and becomes a plot. */
static void take_counter(router *r, const pz_chrome_event *event, pz_sort_key key,
                         const pz_chrome_item *item)
{
    g_autoptr(GByteArray) packed = g_byte_array_new();
    pz_input in = item->arguments;
    for (pz_chrome_argument series; pz_chrome_get_argument(&in, &series);) {
        g_string_assign(r->key, item->name);
        if (*field(event, PZ_CHROME_ID))
            g_string_append_printf(r->key, "[%s]", field(event, PZ_CHROME_ID));
        if (strcmp(series.name, "value") != 0)
            g_string_append_printf(r->key, ".%s", series.name);
        if (series.type == PZ_VALUE_STRING &&
            !(series.value.string.text &&
              pz_chrome_parse_number(series.value.string.text, &series))) {
            r->importer->not_numbers++;
            continue;
        }
        double value = series.type == PZ_VALUE_INT    ? (double)series.value.integer
                       : series.type == PZ_VALUE_UINT ? (double)series.value.uint
                                                      : series.value.real;
        pz_chrome_put_argument(g_byte_array_set_size(packed, 0),
                               &(pz_chrome_argument){"value", PZ_VALUE_DOUBLE, {.real = value}});
        pz_chrome_item point = {item->record, r->key->str, item->category,
                                pz_input_of(packed->data, packed->len)};
        pz_chrome_add_item(r->importer, r->importer->spans, key, &point);
    }
}

/* Some producers reuse ids in every process, so only an id in "id2.global" could cross one. */
static uint64_t async_group(const pz_chrome_event *event)
{
    static const pz_chrome_field parts[] = {PZ_CHROME_CATEGORY, PZ_CHROME_SCOPE, PZ_CHROME_ID,
                                            PZ_CHROME_PID};
    if (event->async_track)
        return XXH3_64bits(&event->async_track, sizeof event->async_track) | UINT64_C(1) << 63;
    size_t count = G_N_ELEMENTS(parts) - (*field(event, PZ_CHROME_GLOBAL_ID) != '\0');
    const GString *global = event->fields[PZ_CHROME_GLOBAL_ID];
    uint64_t hash = XXH3_64bits(global->str, global->len);
    for (size_t i = 0; i < count; i++)
        hash = XXH3_64bits_withSeed(field(event, parts[i]), event->fields[parts[i]]->len, hash);
    return hash | UINT64_C(1) << 63;
}

static uint64_t hash_field(const pz_chrome_event *event, pz_chrome_field which, uint64_t seed)
{
    return XXH3_64bits_withSeed(field(event, which), event->fields[which]->len, seed);
}

/* Flow events match by category, name and id in any process, and the others by "bind_id". */
static void find_flows(const pz_chrome_event *event, pz_kind kind)
{
    pz_chrome_field id = PZ_CHROME_BIND_ID;
    pz_chrome_flow flow = {0};
    if (kind == PZ_KIND_FLOW) {
        char phase = *field(event, PZ_CHROME_PHASE);
        id = *field(event, PZ_CHROME_GLOBAL_ID) ? PZ_CHROME_GLOBAL_ID : PZ_CHROME_ID;
        flow.key = hash_field(event, PZ_CHROME_NAME, hash_field(event, PZ_CHROME_CATEGORY, 1));
        flow.role = phase == 's' ? PZ_FLOW_START : phase == 't' ? PZ_FLOW_STEP : PZ_FLOW_END;
    } else {
        bool takes = *field(event, PZ_CHROME_FLOW_IN) == 't';
        bool hands_on = *field(event, PZ_CHROME_FLOW_OUT) == 't';
        if (!takes && !hands_on)
            return;
        flow.role = !takes ? PZ_FLOW_START : hands_on ? PZ_FLOW_STEP : PZ_FLOW_TAKE;
    }
    const char *text = field(event, id);
    char *end;
    flow.key = hash_field(event, id, flow.key);
    flow.id = g_ascii_strtoull(text, &end, g_str_has_prefix(text, "0x") ? 16 : 10);
    flow.id = *end ? flow.key >> 1 : flow.id;
    g_array_append_val(event->flows, flow);
}

/* A span carries its flows' points. Those of an instant go among the zones, to find one there. */
static void take_flows(router *r, const pz_chrome_event *event, pz_kind kind,
                       const pz_chrome_owner *thread, int64_t time)
{
    find_flows(event, kind);
    if (event->flows->len == 0 || kind == PZ_KIND_PLOT)
        return;
    bool is_span = kind == PZ_KIND_ZONE || kind == PZ_KIND_ASYNC;
    g_autoptr(GByteArray) own = g_byte_array_new();
    for (guint i = 0; i < event->flows->len; i++)
        pz_chrome_put_flow(is_span ? event->arguments : own,
                           &g_array_index(event->flows, pz_chrome_flow, i));
    if (is_span)
        return;

    bool binds_to_next =
        *field(event, PZ_CHROME_PHASE) == 'f' && *field(event, PZ_CHROME_BINDING_POINT) != 'e';
    pz_chrome_item point = {{.end = time,
                             .thread = thread->index,
                             .kind = PZ_KIND_FLOW,
                             .binds_to_next = binds_to_next},
                            "",
                            "",
                            pz_input_of(own->data, own->len)};
    pz_sort_key key = {pz_chrome_group(PZ_KIND_ZONE, thread), time,
                       binds_to_next ? INT64_MIN : INT64_MAX, ++r->sequence};
    pz_chrome_add_item(r->importer, r->importer->spans, key, &point);
}

static bool find_time(const pz_chrome_event *event, int64_t *time)
{
    *time = event->time_ns;
    return event->has_time ? *time >= PZ_CHROME_TIME_MIN_NS && *time <= PZ_CHROME_TIME_MAX_NS
                           : pz_chrome_parse_time(field(event, PZ_CHROME_TIME), time);
}

static bool kind_of_phase(char phase, pz_kind *kind)
{
    *kind = strchr("XBE", phase)      ? PZ_KIND_ZONE
            : strchr("beSF", phase)   ? PZ_KIND_ASYNC
            : strchr("iIRnTp", phase) ? PZ_KIND_MESSAGE
            : strchr("stf", phase)    ? PZ_KIND_FLOW
            : phase == 'C'            ? PZ_KIND_PLOT
                                      : PZ_KIND_NONE;
    return phase && *kind != PZ_KIND_NONE;
}

static pz_status take_event(void *context, const pz_chrome_event *event, pz_error *err)
{
    router *r = context;
    pz_chrome_importer *importer = r->importer;
    char phase = *field(event, PZ_CHROME_PHASE);
    pz_kind kind;
    int64_t time = 0;
    if (phase == 'P' && r->is_json) {
        importer->remarks.has_samples = true;
        return PZ_OK;
    }
    if (!kind_of_phase(phase, &kind) && phase != 'M') {
        importer->by_phase[g_ascii_isgraph(phase) ? (uint8_t)phase : 0]++;
        return PZ_OK;
    }
    if (phase != 'M' && !find_time(event, &time)) {
        importer->untimed++;
        return PZ_OK;
    }

    const char *pid = field(event, PZ_CHROME_PID), *tid = field(event, PZ_CHROME_TID);
    pz_chrome_owner *thread = pz_chrome_find_owner(importer, pid, *tid ? tid : pid);
    PZ_TRY(pz_chrome_check_owners(importer, err));
    if (phase != 'M')
        take_flows(r, event, kind, thread, time);
    pz_chrome_item item = {.record = {.end = time, .thread = thread->index, .kind = (uint8_t)kind},
                           .name = field(event, PZ_CHROME_NAME),
                           .category = field(event, PZ_CHROME_CATEGORY),
                           .arguments = pz_input_of(event->arguments->data, event->arguments->len)};
    if (r->keeps_times)
        item.record.site = (uint32_t)strtoul(field(event, PZ_CHROME_SITE), NULL, 10);
    /* An export draws a thread's waits among its zones, which alone have a site and an ordinal. */
    if (r->keeps_times && phase == 'X' && !item.record.site && *item.category &&
        !*field(event, PZ_CHROME_ORDINAL))
        item.record.kind = kind = PZ_KIND_ASYNC;
    if (phase == 'M') {
        if (!strcmp(item.name, PZ_CHROME_TRACE_EVENT) &&
            pz_chrome_text_argument(item.arguments, "unit"))
            return pz_fail(err, PZ_ERR_UNSUPPORTED,
                           "%s counts instructions, which would pass for time: export the trace as "
                           "a stream instead",
                           r->path);
        take_metadata(r, thread, &item);
        return PZ_OK;
    }

    importer->origin = MIN(importer->origin, time);
    importer->end = MAX(importer->end, time);
    pz_sort_key key = {pz_chrome_group(kind, thread), time, 0, ++r->sequence};
    if (kind == PZ_KIND_ZONE) {
        refine_step(&thread->start_step, time);
        thread->timed_events++;
    }
    if (phase == 'X') {
        take_whole_span(r, thread, event, key, &item);
    } else if (kind == PZ_KIND_PLOT) {
        take_counter(r, event, key, &item);
    } else if (kind == PZ_KIND_MESSAGE) {
        pz_chrome_add_item(importer, importer->spans, key, &item);
    } else if (kind != PZ_KIND_FLOW) {
        item.record.is_end = strchr("EeF", phase);
        key.group = kind == PZ_KIND_ASYNC ? async_group(event) : key.group;
        pz_chrome_add_item(importer, importer->edges, key, &item);
    }
    PZ_TRY(pz_sorter_status(importer->edges, err));
    return pz_sorter_status(importer->spans, err);
}

/* uftrace names each thread as though it were a process. */
static void borrow_thread_names(router *r)
{
    for (guint i = 0; i < r->importer->owners->len; i++) {
        pz_chrome_owner *thread = r->importer->owners->pdata[i];
        if (!thread->process || thread->name)
            continue;
        g_string_printf(r->key, "%" G_GINT64_FORMAT "\n%" G_GINT64_FORMAT, thread->number,
                        thread->number);
        const pz_chrome_owner *twin = g_hash_table_lookup(r->importer->owner_by_key, r->key->str);
        if (twin && twin->name && twin->name[0] == '[')
            thread->name = g_strdup(twin->name);
    }
}

/*
 * A start and a duration are rounded apart, so an end may be off by one step of the coarser. A
 * producer that keeps time in a double also loses the last digits of a time since 1970.
 */
static void find_rounding(pz_chrome_importer *importer)
{
    double latest = (double)MAX(importer->end, 1) / MICROSECOND;
    int64_t double_error = (int64_t)ceil(2 * (nextafter(latest, INFINITY) - latest) * MICROSECOND);
    for (guint i = 0; i < importer->owners->len; i++) {
        pz_chrome_owner *thread = importer->owners->pdata[i];
        int64_t step = MAX(thread->start_step, thread->has_whole_spans ? thread->duration_step : 1);
        /* Zones may well all last as long, or start on a beat, but seldom both. */
        int64_t coarsest = thread->timed_events >= COARSE_CLOCK_EVENTS
                               ? MAX(MIN(thread->start_step, thread->duration_step), MICROSECOND)
                               : MICROSECOND;
        thread->rounding = MAX(MIN(step, coarsest), double_error);
    }
}

pz_status pz_chrome_read_events(pz_chrome_importer *importer, pz_chrome_reader *read, pz_error *err)
{
    g_autoptr(GString) key = g_string_new(NULL);
    const char *path = importer->task->path;
    router r = {.importer = importer, .path = path, .key = key, .is_json = !read};
    PZ_TRY(read ? read(importer->task, take_event, &r, err)
                : pz_chrome_parse(importer->task, take_event, &r, &importer->remarks, err));
    if (r.sequence == 0 && importer->remarks.cut_short[0])
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s: malformed JSON at %s: it ends before any event does", path,
                       importer->remarks.cut_short);
    if (r.keeps_times)
        importer->origin = MIN(importer->origin, 0);
    borrow_thread_names(&r);
    find_rounding(importer);
    return PZ_OK;
}
