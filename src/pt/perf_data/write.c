/* SPDX-License-Identifier: MIT */
/* The file form of perf.data: a header, one event, and its records. */
#include "pt/perf_data/write.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "pt/perf_data/format.h"

enum {
    PMU_TYPE = 8, /* any number above the kernel's fixed types */
    EVENT_ID = 1
};

struct pz_perf_writer {
    char *path;
    FILE *file;
    pz_perf_header header;
    GByteArray *record;
};

static void put(pz_perf_writer *writer, const void *bytes, size_t size)
{
    g_byte_array_append(writer->record, bytes, size);
}

static void put_word(pz_perf_writer *writer, uint64_t word)
{
    put(writer, &word, sizeof word);
}

static void put_pair(pz_perf_writer *writer, int32_t first, int32_t second)
{
    put_word(writer, (uint32_t)first | (uint64_t)(uint32_t)second << 32);
}

static size_t padded_size(const char *text)
{
    return (strlen(text) + 8) & ~(size_t)7;
}

static void put_text(pz_perf_writer *writer, const char *text)
{
    put(writer, text, strlen(text));
    put(writer, &(uint64_t){0}, padded_size(text) - strlen(text));
}

static void end_record(pz_perf_writer *writer, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {type, misc, sizeof header + writer->record->len};

    fwrite(&header, sizeof header, 1, writer->file);
    fwrite(writer->record->data, 1, writer->record->len, writer->file);
    g_byte_array_set_size(writer->record, 0);
}

static void write_event(pz_perf_writer *writer, const pz_pt_settings *settings)
{
    struct perf_event_attr attr = {
        .type = PMU_TYPE,
        .size = sizeof attr,
        .config = PZ_PERF_PT_PASS_THROUGH | (settings->has_branches ? PZ_PERF_PT_BRANCH : 0) |
                  (settings->has_time ? PZ_PERF_PT_TSC : 0) |
                  (settings->has_cyc ? PZ_PERF_PT_CYC : 0) |
                  (settings->has_mtc ? PZ_PERF_PT_MTC : 0) |
                  (settings->compresses_returns ? 0 : PZ_PERF_PT_NORETCOMP) |
                  settings->mtc_period << PZ_PERF_PT_MTC_PERIOD_SHIFT,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_IDENTIFIER,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .context_switch = settings->per_cpu,
        .sample_id_all = 1};
    pz_perf_header *header = &writer->header;
    pz_perf_section ids = {sizeof *header, sizeof(uint64_t)};

    memcpy(header->magic, PZ_PERF_MAGIC, sizeof header->magic);
    header->size = sizeof *header;
    header->attr_size = sizeof attr + sizeof ids;
    header->attrs = (pz_perf_section){ids.offset + ids.size, header->attr_size};
    header->data.offset = header->attrs.offset + header->attrs.size;
    fwrite(header, sizeof *header, 1, writer->file);
    fwrite(&(uint64_t){EVENT_ID}, ids.size, 1, writer->file);
    fwrite(&attr, sizeof attr, 1, writer->file);
    fwrite(&ids, sizeof ids, 1, writer->file);
}

static void write_info(pz_perf_writer *writer, const pz_pt_settings *settings, const char *filters)
{
    pz_perf_pt_info info = {.type = PZ_PERF_AUXTRACE_INTEL_PT,
                            .pmu_type = PMU_TYPE,
                            .time_shift = settings->time_shift,
                            .time_mult = settings->time_mult,
                            .time_zero = settings->time_zero,
                            .has_time_zero = settings->has_time,
                            .tsc_mask = PZ_PERF_PT_TSC,
                            .noretcomp_mask = PZ_PERF_PT_NORETCOMP,
                            .switch_records = settings->per_cpu ? 2 : 0, /* PERF_RECORD_SWITCH */
                            .snapshot = settings->overlaps,
                            .per_cpu = settings->per_cpu,
                            .mtc_mask = PZ_PERF_PT_MTC,
                            .mtc_period_mask = 15 << PZ_PERF_PT_MTC_PERIOD_SHIFT,
                            .tsc_ctc_numerator = settings->tsc_ctc_numerator,
                            .tsc_ctc_denominator = settings->tsc_ctc_denominator,
                            .cyc_mask = PZ_PERF_PT_CYC,
                            .nominal_ratio = settings->nominal_ratio,
                            .filter_bytes = filters ? strlen(filters) : 0};

    put(writer, &info, sizeof info);
    if (filters)
        put_text(writer, filters);
    end_record(writer, PZ_PERF_RECORD_AUXTRACE_INFO, 0);
}

pz_status pz_perf_writer_open(const char *path, const pz_pt_settings *settings, const char *filters,
                              pz_perf_writer **out, pz_error *err)
{
    FILE *file = fopen(path, "wbe");

    if (!file)
        return pz_fail_errno(err, "%s", path);
    *out = g_new(pz_perf_writer, 1);
    **out = (pz_perf_writer){g_strdup(path), file, .record = g_byte_array_new()};
    write_event(*out, settings);
    write_info(*out, settings, filters);
    return PZ_OK;
}

static uint16_t put_map(pz_perf_writer *writer, const pz_pt_side *side)
{
    uint8_t identity[4 + PZ_PERF_BUILD_ID_BYTES] = {0};

    for (const char *digits = side->build_id;
         digits && *digits && identity[0] < PZ_PERF_BUILD_ID_BYTES; digits += 2)
        identity[4 + identity[0]++] =
            g_ascii_xdigit_value(digits[0]) * 16 + g_ascii_xdigit_value(digits[1]);
    put_pair(writer, side->pid, side->tid);
    put_word(writer, side->address);
    put_word(writer, side->size);
    put_word(writer, side->file_offset);
    put(writer, identity, sizeof identity);
    put_pair(writer, PROT_READ | PROT_EXEC, MAP_PRIVATE);
    put_text(writer, side->text);
    return identity[0] ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
}

void pz_perf_write_side(pz_perf_writer *writer, const pz_pt_side *side)
{
    uint16_t misc = PERF_RECORD_MISC_USER;
    uint32_t type = PERF_RECORD_SWITCH;

    if (side->kind == PZ_PT_SIDE_MAP) {
        type = PERF_RECORD_MMAP2;
        misc |= put_map(writer, side);
    } else if (side->kind == PZ_PT_SIDE_FORK) {
        type = PERF_RECORD_FORK;
        put_pair(writer, side->pid, side->parent_pid);
        put_pair(writer, side->tid, side->parent_tid);
        put_word(writer, side->when);
    } else if (side->kind != PZ_PT_SIDE_RUN) {
        type = PERF_RECORD_COMM;
        misc |= side->kind == PZ_PT_SIDE_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0;
        put_pair(writer, side->pid, side->tid);
        put_text(writer, side->text);
    }
    put_pair(writer, side->pid, side->tid);
    put_word(writer, side->when);
    put_pair(writer, side->cpu, 0);
    put_word(writer, EVENT_ID);
    end_record(writer, type, misc);
}

void pz_perf_write_piece(pz_perf_writer *writer, uint32_t index, int32_t cpu,
                         const pz_pt_piece *piece)
{
    size_t padding = -piece->size & 7;
    /* perf 6.1 crashes on a reference of 0. */
    pz_perf_auxtrace aux = {
        piece->size + padding, piece->offset, MAX(piece->reference, 1), index, piece->tid, cpu};

    put(writer, &aux, sizeof aux);
    end_record(writer, PZ_PERF_RECORD_AUXTRACE, 0);
    fwrite(piece->bytes, 1, piece->size, writer->file);
    fwrite(&(uint64_t){0}, 1, padding, writer->file);
}

pz_status pz_perf_writer_close(pz_perf_writer *writer, pz_error *err)
{
    writer->header.data.size = ftello(writer->file) - writer->header.data.offset;
    bool written = fseeko(writer->file, 0, SEEK_SET) == 0 &&
                   fwrite(&writer->header, sizeof writer->header, 1, writer->file) == 1 &&
                   !ferror(writer->file);
    pz_status status =
        fclose(writer->file) == 0 && written ? PZ_OK : pz_fail_errno(err, "%s", writer->path);

    g_byte_array_unref(writer->record);
    g_free(writer->path);
    g_free(writer);
    return status;
}
