/* SPDX-License-Identifier: MIT */
/* Reads the perf.data container: its header, and the records that the perf tool itself adds. */
#include "pt/perf_data/read.h"

#include <inttypes.h>

#include "symbols/build_id.h"

enum {
    HEADER_BYTES = sizeof(struct perf_event_header),
    UNPACK_STEP_BYTES = 1 << 17,
    /* perf packs at most one ring buffer into a record; far more is a decompression bomb. */
    UNPACK_RATIO_MAX = 4096,
    RELEASE_STEP_BYTES = 4 << 20
};

static pz_perf_cursor section_of(pz_perf_cursor file, pz_perf_section section)
{
    if (section.offset > file.left)
        return (pz_perf_cursor){file.at, 0, true};
    uint64_t room = file.left - section.offset;
    return (pz_perf_cursor){file.at + section.offset, MIN(room, section.size), section.size > room};
}

static pz_perf_section take_section(pz_perf_cursor *cursor)
{
    uint64_t offset = pz_perf_take(cursor, 8);

    return (pz_perf_section){offset, pz_perf_take(cursor, 8)};
}

static void add_attr(pz_perf_reader *reader, const uint8_t *bytes, size_t size, pz_perf_cursor ids)
{
    struct perf_event_attr *attr = g_new0(struct perf_event_attr, 1);

    memcpy(attr, bytes, MIN(size, sizeof *attr));
    g_ptr_array_add(reader->attrs, attr);
    /* An event has an id for each CPU and thread. */
    for (int n = 0; ids.left >= 8 && n < 1 << 16; n++)
        g_hash_table_insert(reader->attr_by_id, GSIZE_TO_POINTER(pz_perf_take(&ids, 8)), attr);
}

static void read_piped_attr(pz_perf_reader *reader, pz_perf_cursor body)
{
    pz_perf_cursor peek = body;
    uint32_t size = pz_perf_take(&peek, 8) >> 32;
    const uint8_t *attr = pz_perf_skip(&body, size, 1);

    if (attr)
        add_attr(reader, attr, size, body);
}

const char *pz_perf_build_id_text(pz_perf_reader *reader, const uint8_t *id, size_t size)
{
    pz_build_id value = pz_build_id_of(id, MIN(size, PZ_PERF_BUILD_ID_BYTES));

    return size
               ? g_string_chunk_insert_const(reader->recording->texts, pz_build_id_hex(&value).text)
               : NULL;
}

static void read_build_id(pz_perf_reader *reader, uint16_t misc, pz_perf_cursor body)
{
    pz_perf_skip(&body, 1, sizeof(int32_t));
    const uint8_t *id = pz_perf_skip(&body, 1, PZ_PERF_BUILD_ID_BYTES + 4);
    if (!id)
        return;

    size_t size = misc & PZ_PERF_MISC_BUILD_ID_SIZE ? id[PZ_PERF_BUILD_ID_BYTES] : SIZE_MAX;
    char *path = g_string_chunk_insert_len(reader->recording->texts, (const char *)body.at,
                                           strnlen((const char *)body.at, body.left));
    g_hash_table_insert(reader->recording->build_ids, path,
                        (void *)pz_perf_build_id_text(reader, id, size));
}

static void read_id_index(pz_perf_reader *reader, pz_perf_cursor body)
{
    for (uint64_t count = pz_perf_take(&body, 8); count && body.left >= 32; count--) {
        uint64_t id = pz_perf_take(&body, 8);
        pz_perf_skip(&body, 1, 8);
        int32_t cpu = (int32_t)pz_perf_take(&body, 8);
        pz_perf_skip(&body, 1, 8);
        g_hash_table_insert(reader->cpu_by_id, GSIZE_TO_POINTER(id), GINT_TO_POINTER(cpu));
    }
}

static void read_info(pz_perf_reader *reader, pz_perf_cursor body)
{
    pz_perf_pt_info info = {0};

    /* Older versions of perf wrote fewer fields. */
    memcpy(&info, body.at, MIN(body.left, sizeof info));
    if (info.type != PZ_PERF_AUXTRACE_INTEL_PT)
        return;
    reader->info = info;
    reader->has_info = reader->recording->has_pt = true;
    reader->is_stopped = reader->recording->visit != NULL;
    if (pz_perf_skip(&body, 1, sizeof info) && info.filter_bytes && info.filter_bytes <= body.left)
        reader->recording->filters = g_string_chunk_insert_len(
            reader->recording->texts, (const char *)body.at, (gssize)info.filter_bytes);
}

static void read_auxtrace(pz_perf_reader *reader, pz_perf_cursor body, pz_perf_cursor *rest)
{
    pz_perf_auxtrace aux;

    if (body.left < sizeof aux) {
        reader->damaged_records++;
        return;
    }
    memcpy(&aux, body.at, sizeof aux);
    pz_pt_piece piece = {.bytes = rest->at,
                         .size = MIN(aux.size, rest->left),
                         .offset = aux.offset,
                         .reference = aux.reference,
                         .order = reader->order,
                         .tid = aux.tid,
                         .in_file = reader->in_file};
    g_array_append_val(pz_perf_stream(reader, aux.cpu, aux.tid)->pieces, piece);
    pz_perf_skip(rest, aux.size, 1);
}

/* False if no whole record is there; then `from` does not move. */
static bool take_record(pz_perf_cursor *from, struct perf_event_header *header,
                        pz_perf_cursor *body)
{
    if (from->left < HEADER_BYTES)
        return false;
    memcpy(header, from->at, HEADER_BYTES);
    if (header->size < HEADER_BYTES || header->size > from->left)
        return false;
    *body = (pz_perf_cursor){from->at + HEADER_BYTES, header->size - HEADER_BYTES};
    pz_perf_skip(from, 1, header->size);
    return true;
}

/* All COMPRESSED records form one zstd stream, and a record inside may span two of them. */
static void read_compressed(pz_perf_reader *reader, pz_perf_cursor body)
{
    ZSTD_inBuffer in = {body.at, body.left, 0};
    GByteArray *unpacked = reader->unpacked;
    uint64_t allowed = (body.left + 64) * UNPACK_RATIO_MAX;
    bool was_in_file = reader->in_file;

    reader->in_file = false;
    for (bool more = true; more;) {
        guint kept = unpacked->len;
        g_byte_array_set_size(unpacked, kept + UNPACK_STEP_BYTES);
        ZSTD_outBuffer out = {unpacked->data + kept, UNPACK_STEP_BYTES, 0};
        bool failed = ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &in));

        pz_perf_cursor records = {unpacked->data, kept + out.pos}, inner;
        struct perf_event_header header;
        while (take_record(&records, &header, &inner)) {
            reader->order++;
            pz_perf_read_kernel_record(reader, &header, inner);
        }
        if (failed || out.pos > allowed || records.left > UINT16_MAX) {
            reader->damaged_records++;
            ZSTD_initDStream(reader->zstd);
            g_byte_array_set_size(unpacked, 0);
            break;
        }
        memmove(unpacked->data, records.at, records.left);
        g_byte_array_set_size(unpacked, records.left);
        allowed -= out.pos;
        more = in.pos < in.size || out.pos == out.size;
    }
    reader->in_file = was_in_file;
}

static void read_records(pz_perf_reader *reader, pz_perf_cursor records)
{
    const pz_pt_piece all = {records.at, records.left, .in_file = reader->in_file};
    struct perf_event_header header;
    pz_perf_cursor body;
    uint64_t released = 0;

    while (!reader->is_stopped && take_record(&records, &header, &body)) {
        reader->order++;
        switch (header.type) {
        case PZ_PERF_RECORD_ATTR:
            read_piped_attr(reader, body);
            break;
        case PZ_PERF_RECORD_TRACING_DATA:
            pz_perf_skip(&records, (pz_perf_take(&body, 4) + 7) / 8, 8);
            break;
        case PZ_PERF_RECORD_BUILD_ID:
            read_build_id(reader, header.misc, body);
            break;
        case PZ_PERF_RECORD_ID_INDEX:
            read_id_index(reader, body);
            break;
        case PZ_PERF_RECORD_AUXTRACE_INFO:
            read_info(reader, body);
            break;
        case PZ_PERF_RECORD_AUXTRACE:
            read_auxtrace(reader, body, &records);
            break;
        case PZ_PERF_RECORD_COMPRESSED2: {
            uint64_t unpadded = pz_perf_take(&body, 8);
            body.left = MIN(body.left, unpadded);
            read_compressed(reader, body);
            break;
        }
        case PZ_PERF_RECORD_COMPRESSED:
            read_compressed(reader, body);
            break;
        default:
            pz_perf_read_kernel_record(reader, &header, body);
        }
        uint64_t done = records.at - all.bytes;
        if (done - released > RELEASE_STEP_BYTES) {
            pz_pt_piece_release(&all, released, done);
            released = done;
        }
    }
    if (records.left)
        pz_pt_recording_warn(reader->recording,
                             "the file is cut short or damaged: its last %" PRIu64
                             " bytes of records cannot be read",
                             records.left);
    else if (records.overrun)
        pz_pt_recording_warn(reader->recording, "the file is cut short: its end is missing");
}

static void read_build_id_feature(pz_perf_reader *reader, const pz_perf_header *header,
                                  pz_perf_cursor file)
{
    uint64_t bit = 1 << PZ_PERF_FEATURE_BUILD_ID;
    pz_perf_cursor table =
        section_of(file, (pz_perf_section){header->data.offset + header->data.size, UINT64_MAX});

    if (!(header->features[0] & bit))
        return;
    pz_perf_skip(&table, __builtin_popcountll(header->features[0] & (bit - 1)),
                 sizeof(pz_perf_section));

    pz_perf_cursor records = section_of(file, take_section(&table)), body;
    struct perf_event_header record;
    while (take_record(&records, &record, &body))
        read_build_id(reader, record.misc, body);
}

static pz_status read_main_file(pz_perf_reader *reader, pz_perf_cursor file, pz_error *err)
{
    pz_perf_header header = {0};

    memcpy(&header, file.at, MIN(file.left, sizeof header));
    if (header.size == PZ_PERF_PIPE_HEADER_BYTES && pz_perf_skip(&file, 1, header.size)) {
        read_records(reader, file);
        return PZ_OK;
    }
    if (file.left < sizeof header || header.attr_size < PERF_ATTR_SIZE_VER0 + 16)
        return pz_fail(err, PZ_ERR_FORMAT, "%s: the perf.data header is cut short or damaged",
                       reader->recording->path);

    pz_perf_cursor attrs = section_of(file, header.attrs);
    size_t attr_bytes = header.attr_size - sizeof(pz_perf_section);
    while (attrs.left >= header.attr_size && reader->attrs->len < 1024) {
        const uint8_t *attr = pz_perf_skip(&attrs, 1, attr_bytes);
        add_attr(reader, attr, attr_bytes, section_of(file, take_section(&attrs)));
    }
    if (header.data.size)
        read_build_id_feature(reader, &header, file);
    else /* perf writes the size last, so it was killed */
        header.data.size = UINT64_MAX;
    read_records(reader, section_of(file, header.data));
    return PZ_OK;
}

static void apply_settings(pz_perf_reader *reader)
{
    const pz_perf_pt_info *info = &reader->info;
    uint64_t config = PZ_PERF_PT_TSC;

    for (guint i = reader->attrs->len; i--;) {
        const struct perf_event_attr *attr = reader->attrs->pdata[i];
        if (attr->type == info->pmu_type)
            config = attr->config;
    }
    reader->recording->settings = (pz_pt_settings){
        .has_time = config & info->tsc_mask && info->has_time_zero && info->time_mult &&
                    info->time_shift < 64,
        .has_cyc = config & info->cyc_mask,
        .has_mtc = config & info->mtc_mask && (uint32_t)info->tsc_ctc_denominator,
        .has_branches = !(config & PZ_PERF_PT_PASS_THROUGH) || config & PZ_PERF_PT_BRANCH,
        .compresses_returns = !(config & info->noretcomp_mask),
        .per_cpu = info->per_cpu,
        .overlaps = info->snapshot || reader->has_samples,
        .mtc_period = (config & info->mtc_period_mask) >> PZ_PERF_PT_MTC_PERIOD_SHIFT & 15,
        .nominal_ratio = info->nominal_ratio,
        .tsc_ctc_numerator = info->tsc_ctc_numerator,
        .tsc_ctc_denominator = info->tsc_ctc_denominator,
        .time_zero = info->time_zero,
        .time_mult = info->time_mult,
        .time_shift = info->time_shift & 63};
}

static int compare_sides(const void *left, const void *right)
{
    const pz_pt_side *a = left, *b = right;

    return (a->when > b->when) - (a->when < b->when);
}

static pz_status finish(pz_perf_reader *reader, pz_error *err)
{
    pz_pt_recording *recording = reader->recording;

    if (!reader->has_info && !recording->visit)
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s: this perf.data holds no Intel PT; `perfzone pt record` makes one "
                       "that does",
                       recording->path);
    apply_settings(reader);
    for (guint i = 0; i < recording->sides->len && !recording->settings.has_time; i++) {
        pz_pt_side *side = &g_array_index(recording->sides, pz_pt_side, i);
        side->when = side->order;
    }
    g_array_sort(recording->sides, compare_sides);

    for (guint i = 0; i < recording->streams->len; i++) {
        pz_pt_stream *stream = recording->streams->pdata[i];
        pz_pt_stream_join(stream, recording->settings.overlaps);
        for (guint p = 0; p < stream->pieces->len; p++)
            recording->trace_bytes += g_array_index(stream->pieces, pz_pt_piece, p).size;
    }
    if (reader->lost_records)
        pz_pt_recording_warn(recording,
                             "perf lost %" PRIu64 " side records: some code or threads "
                             "may be unknown",
                             reader->lost_records);
    if (reader->damaged_records)
        pz_pt_recording_warn(recording, "%" PRIu64 " damaged records were left out",
                             reader->damaged_records);
    return PZ_OK;
}

static pz_perf_cursor cursor_of(GBytes *bytes)
{
    return (pz_perf_cursor){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

pz_status pz_perf_read(pz_pt_recording *recording, GBytes *main, GPtrArray *others, bool in_file,
                       pz_error *err)
{
    pz_perf_reader reader = {.recording = recording,
                             .attrs = g_ptr_array_new_with_free_func(g_free),
                             .attr_by_id = g_hash_table_new(NULL, NULL),
                             .cpu_by_id = g_hash_table_new(NULL, NULL),
                             .stream_by_owner = g_hash_table_new(NULL, NULL),
                             .in_file = in_file,
                             .zstd = ZSTD_createDStream(),
                             .unpacked = g_byte_array_new()};
    pz_status status = read_main_file(&reader, cursor_of(main), err);

    for (guint i = 0; status == PZ_OK && others && i < others->len; i++) {
        ZSTD_initDStream(reader.zstd);
        g_byte_array_set_size(reader.unpacked, 0);
        read_records(&reader, cursor_of(others->pdata[i]));
    }
    if (status == PZ_OK)
        status = finish(&reader, err);

    g_ptr_array_unref(reader.attrs);
    g_hash_table_unref(reader.attr_by_id);
    g_hash_table_unref(reader.cpu_by_id);
    g_hash_table_unref(reader.stream_by_owner);
    ZSTD_freeDStream(reader.zstd);
    g_byte_array_unref(reader.unpacked);
    return status;
}
