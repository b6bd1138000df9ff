/* SPDX-License-Identifier: MIT */
/*
 * pprof's profile.proto. It needs only two of protobuf's encodings, a varint and counted bytes,
 * and fields may come in any order, so each string, function and location is written when first
 * met.
 */
#include <string.h>
#include <zlib.h>

#include "base/protobuf.h"
#include "query/samples/export.h"
#include "query/samples/profile.h"

/* The fields of a Profile. Those of the smaller messages are numbered from 1 in the order given. */
enum {
    SAMPLE_TYPE = 1,
    SAMPLE = 2,
    MAPPING = 3,
    LOCATION = 4,
    FUNCTION = 5,
    STRING = 6,
    TIME_NANOS = 9,
    DURATION_NANOS = 10,
    PERIOD_TYPE = 11,
    PERIOD = 12
};

typedef struct encoder {
    GByteArray *out;
    GHashTable *ids[STRING + 1]; /* by field: from an entry's content to its id */
} encoder;

/* Appends a message whose fields, from `first` on, are these numbers. */
static GByteArray *put_numbers(GByteArray *out, uint64_t first, size_t count,
                               const uint64_t *values)
{
    for (size_t i = 0; i < count; i++)
        pz_proto_put_number(out, first + i, values[i]);
    return out;
}

static void put_pair(GByteArray *out, uint64_t field, uint64_t first, uint64_t second)
{
    g_autoptr(GByteArray) pair = put_numbers(g_byte_array_new(), 1, 2, (uint64_t[]){first, second});
    pz_proto_put_bytes(out, field, pair->data, pair->len);
}

/* The id of an entry of one of the tables, from 1. `content` is all of it but that id. */
static uint64_t intern(encoder *e, uint64_t field, const void *content, size_t size)
{
    g_autoptr(GBytes) key = g_bytes_new(content, size);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(e->ids[field], key));
    if (id)
        return id;
    id = g_hash_table_size(e->ids[field]) + 1;
    g_hash_table_insert(e->ids[field], g_steal_pointer(&key), GUINT_TO_POINTER(id));

    g_autoptr(GByteArray) entry = g_byte_array_new();
    if (field != STRING)
        pz_proto_put_number(entry, 1, id);
    g_byte_array_append(entry, content, (guint)size);
    pz_proto_put_bytes(e->out, field, entry->data, entry->len);
    return id;
}

static uint64_t string_index(encoder *e, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return intern(e, STRING, valid, strlen(valid)) - 1;
}

static uint64_t intern_numbers(encoder *e, uint64_t field, size_t count, const uint64_t *values)
{
    g_autoptr(GByteArray) content = put_numbers(g_byte_array_new(), 2, count, values);
    return intern(e, field, content->data, content->len);
}

static uint64_t location_id(encoder *e, const pz_stack_frame *frame)
{
    /* Start, limit, offset, file and build id; then that it has functions, files and lines. */
    uint64_t mapping[] = {0, 0, 0, string_index(e, frame->module), 0, 1, 1, 1};
    uint64_t name = string_index(e, pz_frame_function(frame));
    uint64_t function[] = {name, name, string_index(e, frame->file)};
    g_autoptr(GByteArray) location = g_byte_array_new();

    pz_proto_put_number(location, 2, intern_numbers(e, MAPPING, G_N_ELEMENTS(mapping), mapping));
    put_pair(location, 4, intern_numbers(e, FUNCTION, G_N_ELEMENTS(function), function),
             frame->line);
    return intern(e, LOCATION, location->data, location->len);
}

static void put_label(encoder *e, GByteArray *sample, const char *name, const char *value)
{
    uint64_t key = string_index(e, name);
    if (*value)
        put_pair(sample, 3, key, string_index(e, value));
}

static void put_sample(encoder *e, const pz_catalog *catalog, const pz_profile_entry *entry)
{
    static const pz_stack_frame unknown = {.module = "", .function = "", .file = ""};
    const pz_stack_info *stack = pz_catalog_stack(catalog, entry->stack);
    const pz_track_info *thread = pz_catalog_track(catalog, entry->thread);
    g_autoptr(GByteArray) sample = g_byte_array_new();

    for (uint32_t level = 0; level < MAX(stack->frame_count, 1); level++)
        pz_proto_put_number(sample, 1,
                            location_id(e, stack->frame_count ? &stack->frames[level] : &unknown));
    pz_proto_put_number(sample, 2, (uint64_t)entry->count);
    pz_proto_put_number(sample, 2, (uint64_t)entry->weight);
    put_label(e, sample, "process", pz_catalog_process(catalog, thread->process)->name);
    put_label(e, sample, "thread", thread->name);
    put_label(e, sample, "mode", pz_sample_mode_name(entry->mode));
    pz_proto_put_bytes(e->out, SAMPLE, sample->data, sample->len);
}

static void put_type(encoder *e, uint64_t field, const char *type, const char *unit)
{
    uint64_t type_index = string_index(e, type);
    put_pair(e->out, field, type_index, string_index(e, unit));
}

static void encode(encoder *e, pz_trace *trace, const pz_selection *selection,
                   const pz_profile *profile)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    int64_t from = CLAMP(MAX(selection->from, info->detail_from), 0, info->end);

    string_index(e, "");
    put_type(e, SAMPLE_TYPE, "samples", "count");
    const char *other = pz_samples_unit(pz_trace_catalog(trace));
    put_type(e, SAMPLE_TYPE, *other ? other : "cpu", *other ? "count" : "nanoseconds");
    put_type(e, PERIOD_TYPE, *other ? other : "cpu", *other ? "count" : "nanoseconds");
    pz_proto_put_number(e->out, PERIOD, (uint64_t)(profile->weight / MAX(profile->count, 1)));
    pz_proto_put_number(e->out, TIME_NANOS,
                        info->wall_start_ns ? (uint64_t)(info->wall_start_ns + from) : 0);
    pz_proto_put_number(e->out, DURATION_NANOS,
                        (uint64_t)(CLAMP(selection->to, from, info->end) - from));
    for (guint i = 0; i < pz_profile_entry_count(profile); i++)
        put_sample(e, pz_trace_catalog(trace),
                   &g_array_index(profile->entries, pz_profile_entry, i));
}

static pz_status write_gzipped(const GByteArray *bytes, FILE *file, pz_error *err)
{
    const int gzip_window_bits = 16 + MAX_WBITS, memory_level = 8;
    z_stream stream = {.next_in = bytes->data, .avail_in = bytes->len};
    gz_header header = {.name = (Bytef *)PZ_PPROF_NAME};
    Bytef piece[1 << 16];

    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window_bits, memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return pz_fail(err, PZ_ERR_MEMORY, "out of memory");
    deflateSetHeader(&stream, &header);
    for (int state = Z_OK; state == Z_OK;) {
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        state = deflate(&stream, Z_FINISH);
        (void)fwrite(piece, 1, sizeof piece - stream.avail_out, file);
    }
    deflateEnd(&stream);
    return PZ_OK;
}

pz_status pz_export_pprof(pz_trace *trace, const pz_selection *selection, FILE *file, pz_error *err)
{
    g_auto(pz_profile) profile = {0};
    PZ_TRY(pz_samples_each(trace, *selection, pz_profile_add, &profile, err));

    g_autoptr(GByteArray) out = g_byte_array_new();
    encoder e = {out};
    for (size_t field = MAPPING; field <= STRING; field++)
        e.ids[field] =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    encode(&e, trace, selection, &profile);
    for (size_t field = MAPPING; field <= STRING; field++)
        g_hash_table_unref(e.ids[field]);
    return write_gzipped(out, file, err);
}
