/* SPDX-License-Identifier: MIT */
/*
 * pprof's profile.proto. Samples refer to tables that may come after them, so the file is read
 * twice: once for the tables, which stay in memory, and once for the samples.
 */
#include <string.h>

#include "formats/notices.h"
#include "formats/profiles/profiles.h"
#include "formats/profiles/sample_writer.h"

/* The fields of a Profile. Those of the smaller messages are named where they are read. */
enum {
    SAMPLE_TYPE = 1,
    SAMPLE = 2,
    MAPPING = 3,
    LOCATION = 4,
    FUNCTION = 5,
    STRING = 6,
    TIME_NANOS = 9,
    PERIOD_TYPE = 11,
    COMMENT = 13,
    DEFAULT_SAMPLE_TYPE = 14,
    FIELD_MAX = 15
};

enum {
    TABLES_MAX_BYTES = 512 << 20,
    ENTRY_BYTES = 96, /* what an entry of a table costs besides its content */
    SAMPLE_TYPES_MAX = 256
};

typedef struct value_type {
    uint64_t type, unit;
} value_type;

typedef struct reader {
    const pz_import_task *task;
    GPtrArray *strings;
    GArray *types;
    GHashTable *tables[FUNCTION + 1]; /* by field: from an id to the message, as a GBytes */
    uint64_t default_type;
    bool is_broken, has_bad_reference;

    guint weight_index, count_index;
    uint64_t scale;
    GArray *locations, *values, *frames;
    uint64_t negative, unnamed, labels;
} reader;

bool pz_pprof_recognises(const uint8_t *head, size_t size)
{
    bool is_broken = false, has_type = false, has_more = false;
    pz_proto profile = {head, head + size, &is_broken};
    for (pz_proto_field field; pz_proto_next_of_head(&profile, &field);) {
        bool is_message = field.number <= STRING || field.number == PERIOD_TYPE;
        if (field.number > FIELD_MAX ||
            (field.number != COMMENT &&
             field.type != (is_message ? PZ_PROTO_BYTES : PZ_PROTO_VARINT)))
            return false;
        has_more |= field.number != SAMPLE_TYPE;
        if (field.number != SAMPLE_TYPE)
            continue;
        for (pz_proto_field part; pz_proto_next(&field.bytes, &part); has_type = true)
            if (part.number > 2 || part.type != PZ_PROTO_VARINT)
                return false;
    }
    return has_type && has_more;
}

static pz_status read_tables(reader *r, pz_error *err)
{
    g_auto(pz_source) source = {0};
    PZ_TRY(pz_source_open(&source, r->task, err));
    uint64_t held = 0;
    for (pz_proto_field field; pz_source_next_field(&source, &field);) {
        size_t size = pz_proto_size(field.bytes);
        if (field.number >= MAPPING && field.number <= STRING)
            held += size + ENTRY_BYTES;
        if (held > TABLES_MAX_BYTES || r->types->len > SAMPLE_TYPES_MAX)
            return pz_fail(err, PZ_ERR_LIMIT,
                           "%s has over %d MiB of names and locations, or over %d sample types",
                           r->task->path, TABLES_MAX_BYTES >> 20, SAMPLE_TYPES_MAX);

        if (field.number == SAMPLE_TYPE) {
            value_type type = {pz_proto_find(field.bytes, 1).value,
                               pz_proto_find(field.bytes, 2).value};
            g_array_append_val(r->types, type);
        } else if (field.number >= MAPPING && field.number <= FUNCTION) {
            g_hash_table_insert(r->tables[field.number],
                                GSIZE_TO_POINTER(pz_proto_find(field.bytes, 1).value),
                                g_bytes_new(field.bytes.at, size));
        } else if (field.number == STRING) {
            g_ptr_array_add(r->strings, pz_proto_text(field.bytes));
        } else if (field.number == TIME_NANOS) {
            pz_writer_set_wall_start(r->task->writer, (int64_t)MIN(field.value, PZ_TIME_MAX));
        } else if (field.number == DEFAULT_SAMPLE_TYPE) {
            r->default_type = field.value;
        }
    }
    return pz_source_status(&source, err);
}

static const char *string_at(reader *r, uint64_t index)
{
    r->has_bad_reference |= index >= r->strings->len;
    return index < r->strings->len ? r->strings->pdata[index] : "";
}

static const char *string_in(reader *r, pz_proto message, uint64_t field)
{
    return string_at(r, pz_proto_find(message, field).value);
}

/* The id 0 means none. */
static pz_proto entry_of(reader *r, int table, uint64_t id)
{
    GBytes *entry = id ? g_hash_table_lookup(r->tables[table], GSIZE_TO_POINTER(id)) : NULL;
    r->has_bad_reference |= id && !entry;
    if (!entry)
        return (pz_proto){.is_broken = &r->is_broken};
    const uint8_t *bytes = g_bytes_get_data(entry, NULL);
    return (pz_proto){bytes, bytes + g_bytes_get_size(entry), &r->is_broken};
}

static uint64_t nanoseconds_in(const char *unit)
{
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    uint64_t scale = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++, scale *= 1000)
        if (strcmp(unit, units[i]) == 0)
            return scale;
    return 0;
}

/* Takes the value that pprof shows by default. Gives its unit, or NULL if it is running time. */
static char *choose_values(reader *r)
{
    const value_type *types = (void *)r->types->data;
    r->weight_index = r->types->len - 1;
    r->count_index = G_MAXUINT;
    for (guint i = 0; i < r->types->len; i++) {
        if (r->default_type && types[i].type == r->default_type)
            r->weight_index = i;
        if (strcmp(string_at(r, types[i].unit), "count") == 0 &&
            g_str_has_prefix(string_at(r, types[i].type), "sample"))
            r->count_index = i;
    }
    for (guint i = 0; i < r->types->len; i++) {
        g_autofree char *notice =
            g_strdup_printf("skipped the values of type %s", string_at(r, types[i].type));
        if (i != r->weight_index && i != r->count_index)
            pz_writer_add_notice(r->task->writer, notice);
    }

    const char *type = string_at(r, types[r->weight_index].type);
    const char *unit = string_at(r, types[r->weight_index].unit);
    bool is_running_time =
        nanoseconds_in(unit) && (strstr(type, "cpu") || strcmp(type, "wall") == 0);
    r->scale = is_running_time ? nanoseconds_in(unit) : 1;
    return is_running_time ? NULL : g_strdup_printf("%s (%s)", type, unit);
}

/* A location has a line for each function that was inlined there, innermost first. */
static void add_frames(reader *r, uint64_t id)
{
    enum {
        MAPPING_ID = 2,
        ADDRESS = 3,
        LINE = 4
    }; /* of a Location */
    enum {
        START = 2,
        FILE_OFFSET = 4,
        FILE_NAME = 5
    }; /* of a Mapping */
    enum {
        NAME = 2,
        SYSTEM_NAME = 3,
        SOURCE_NAME = 4
    }; /* of a Function */
    pz_proto location = entry_of(r, LOCATION, id), lines = location;
    pz_proto mapping = entry_of(r, MAPPING, pz_proto_find(location, MAPPING_ID).value);
    pz_stack_frame frame = {.module = string_in(r, mapping, FILE_NAME)};

    guint before = r->frames->len;
    for (pz_proto_field line;
         r->frames->len <= PZ_IMPORTED_FRAMES_MAX && pz_proto_next(&lines, &line);) {
        if (line.number != LINE)
            continue;
        pz_proto function = entry_of(r, FUNCTION, pz_proto_find(line.bytes, 1).value);
        frame.function = string_in(r, function, NAME);
        if (!*frame.function)
            frame.function = string_in(r, function, SYSTEM_NAME);
        frame.file = string_in(r, function, SOURCE_NAME);
        frame.line = (uint32_t)pz_proto_find(line.bytes, 2).value;
        g_array_append_val(r->frames, frame);
    }
    if (r->frames->len == before) {
        frame.address = pz_proto_find(location, ADDRESS).value -
                        pz_proto_find(mapping, START).value +
                        pz_proto_find(mapping, FILE_OFFSET).value;
        g_array_append_val(r->frames, frame);
        r->unnamed++;
    }
}

static pz_sample_mode mode_named(const char *name)
{
    pz_sample_mode mode = PZ_SAMPLE_KERNEL;
    while (mode > PZ_SAMPLE_USER && strcmp(name, pz_sample_mode_name(mode)) != 0)
        mode--;
    return mode;
}

static pz_status take_sample(reader *r, pz_sample_writer *samples, pz_proto message, pz_error *err)
{
    enum {
        LOCATION_IDS = 1,
        VALUES = 2,
        LABEL = 3
    };
    const char *process = "", *thread = "";
    pz_imported_sample sample = {0};
    g_array_set_size(r->locations, 0);
    g_array_set_size(r->values, 0);
    for (pz_proto_field field; pz_proto_next(&message, &field);) {
        if (field.number == LOCATION_IDS || field.number == VALUES) {
            pz_proto_numbers(&field, PZ_PROTO_VARINT,
                             field.number == VALUES ? r->values : r->locations);
        } else if (field.number == LABEL) {
            const char *key = string_in(r, field.bytes, 1), *text = string_in(r, field.bytes, 2);
            if (strcmp(key, "process") == 0)
                process = text;
            else if (strcmp(key, "thread") == 0)
                thread = text;
            else if (strcmp(key, "mode") == 0)
                sample.mode = mode_named(text);
            else
                r->labels++;
        }
    }
    if (r->values->len != r->types->len) {
        *message.is_broken = true;
        return PZ_OK;
    }
    const int64_t *values = (void *)r->values->data;
    int64_t weight = values[r->weight_index];
    r->negative += weight < 0;
    if (weight <= 0)
        return PZ_OK;

    g_array_set_size(r->frames, 0);
    for (guint i = 0; i < r->locations->len && r->frames->len <= PZ_IMPORTED_FRAMES_MAX; i++)
        add_frames(r, g_array_index(r->locations, uint64_t, i));
    if (__builtin_mul_overflow((uint64_t)weight, r->scale, &sample.weight))
        sample.weight = UINT64_MAX;
    sample.count = r->count_index < r->types->len ? (uint64_t)MAX(values[r->count_index], 1) : 1;
    sample.thread = pz_sample_writer_thread(samples, process, thread);
    sample.stack = pz_sample_writer_stack(samples, (void *)r->frames->data, r->frames->len);
    return pz_sample_writer_add(samples, &sample, err);
}

static pz_status read_samples(reader *r, pz_error *err)
{
    pz_writer *writer = r->task->writer;
    if (r->types->len == 0)
        return pz_fail(err, PZ_ERR_FORMAT, "%s names no type of sample", r->task->path);
    g_autofree char *unit = choose_values(r);
    g_autoptr(pz_sample_writer) samples = pz_sample_writer_new(writer, unit, false);
    g_auto(pz_source) source = {0};
    PZ_TRY(pz_source_open(&source, r->task, err));
    for (pz_proto_field field; pz_source_next_field(&source, &field);)
        if (field.number == SAMPLE)
            PZ_TRY(take_sample(r, samples, field.bytes, err));
    PZ_TRY(pz_source_status(&source, err));
    if (r->has_bad_reference || r->is_broken)
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s is damaged or cut short: it refers to a name, function or location "
                       "that it lacks",
                       r->task->path);

    pz_notice_count(writer, "skipped samples with a negative value", r->negative);
    pz_notice_count(writer, "skipped labels of samples", r->labels);
    pz_notice_count(writer,
                    "frames with no function's name (`pprof -proto PROGRAM FILE` adds them)",
                    r->unnamed);
    pz_sample_writer_finish(samples);
    return PZ_OK;
}

pz_status pz_pprof_import(const pz_import_task *task, pz_error *err)
{
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(value_type));
    g_autoptr(GArray) locations = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(pz_stack_frame));
    reader r = {task, strings, types, .locations = locations, .values = values, .frames = frames};
    for (int table = MAPPING; table <= FUNCTION; table++)
        r.tables[table] = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);

    pz_status status = read_tables(&r, err);
    if (status == PZ_OK)
        status = read_samples(&r, err);
    for (int table = MAPPING; table <= FUNCTION; table++)
        g_hash_table_unref(r.tables[table]);
    return status;
}
