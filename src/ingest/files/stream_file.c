/* SPDX-License-Identifier: MIT */
/* Reads a .pzs file frame by frame into a new trace, going round what is damaged. */
#include "ingest/files/stream_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "ingest/files/packed.h"
#include "ingest/ingest.h"
#include "store/missing.h"
#include "store/properties.h"

enum {
    WHOLE_FRAME_BYTES = PZ_FRAME_HEADER_BYTES + PZ_FRAME_MAX_BYTES,
    WINDOW_BYTES = 2 * WHOLE_FRAME_BYTES,
    COMMIT_BYTES = 64 << 20,
    PROBLEMS_MAX = 10
};

typedef struct reader {
    const char *path;
    int fd;
    uint64_t size, offset; /* the file's size when it was opened, and where the next frame is */
    uint8_t *window, *scratch;
    uint64_t window_offset, window_bytes;
    GString *problems;
    unsigned problem_count;
    bool cut;
    int newer_version;
    uint64_t missing[PZ_MISSING_CAUSES_MAX]; /* processes, from tally frames */
    uint64_t start_ns;                       /* of the run, or 0 */
    pz_error failure;
} reader;

static void close_reader(reader *file)
{
    if (file->fd >= 0)
        close(file->fd);
    g_free(file->window);
    g_free(file->scratch);
    g_string_free(file->problems, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reader, close_reader)

__attribute__((format(printf, 2, 3))) static void add_problem(reader *file, const char *format, ...)
{
    if (++file->problem_count > PROBLEMS_MAX && !file->cut)
        return;
    va_list values;
    va_start(values, format);
    g_string_append(file->problems, file->problems->len ? "\n" : "");
    g_string_append_vprintf(file->problems, format, values);
    va_end(values);
}

/* What follows `offset`: a whole frame's worth, unless the file ends or cannot be read. */
static pz_bytes look_ahead(reader *file)
{
    uint64_t left = file->size - file->offset;
    if (file->offset + MIN(left, WHOLE_FRAME_BYTES) > file->window_offset + file->window_bytes) {
        file->window_offset = file->offset;
        file->window_bytes = MIN(left, WINDOW_BYTES);
        if (!pz_read_at(file->fd, file->window, file->window_bytes, file->offset)) {
            errno = errno ? errno : ENODATA;
            pz_fail_errno(&file->failure, "cannot read %s", file->path);
            file->size = file->offset;
            file->window_bytes = 0;
        }
    }
    size_t used = file->offset - file->window_offset;
    return (pz_bytes){file->window + used, file->window_bytes - used};
}

static void skip_damage(reader *file)
{
    uint64_t start = file->offset++;
    for (size_t skipped = 1; skipped > 0; file->offset += skipped) {
        pz_bytes ahead = look_ahead(file);
        skipped = ahead.bytes < PZ_FRAME_HEADER_BYTES ? ahead.bytes : pz_frame_find(ahead);
    }
    add_problem(file, "the stream is damaged: bytes %" PRIu64 " to %" PRIu64 " were skipped", start,
                file->offset - 1);
}

static bool stop_at_cut(reader *file)
{
    file->cut = true;
    add_problem(file, "the stream is cut short: this is all before byte %" PRIu64, file->offset);
    return false;
}

static void take_tally(reader *file, const pz_frame_header *header, const uint8_t *stored)
{
    pz_tally tally;
    memcpy(&tally, stored, sizeof tally);
    for (size_t cause = 0; cause < PZ_MISSING_CAUSES_MAX; cause++)
        file->missing[cause] += tally.processes[cause];
    if (file->offset == 0)
        file->start_ns = header->sequence;
}

/* Whether a frame starts within the one that `ahead` starts with, which is then only a part. */
static bool is_overrun(pz_bytes ahead)
{
    pz_bytes rest = {ahead.data + 1, ahead.bytes - 1};
    return pz_frame_find(rest) + PZ_FRAME_HEADER_BYTES <= rest.bytes;
}

/* Finds the next sound frame that has a number. Its payload lasts until the next call. */
static bool next_frame(reader *file, pz_frame_header *header, pz_bytes *payload)
{
    for (pz_bytes ahead; (ahead = look_ahead(file)).bytes > 0;) {
        if (ahead.bytes < PZ_FRAME_HEADER_BYTES)
            return stop_at_cut(file);
        pz_status status = pz_frame_read_header(ahead.data, header);
        if (status == PZ_ERR_VERSION)
            file->newer_version = header->version;
        if (status != PZ_OK) {
            skip_damage(file);
            continue;
        }
        size_t frame_bytes = PZ_FRAME_HEADER_BYTES + header->stored_bytes;
        if (ahead.bytes < frame_bytes && !is_overrun(ahead))
            return stop_at_cut(file);
        if (header->kind == PZ_FRAME_TALLY && header->stored_bytes == sizeof(pz_tally) &&
            ahead.bytes >= frame_bytes) {
            take_tally(file, header, ahead.data + PZ_FRAME_HEADER_BYTES);
            file->offset += frame_bytes;
            continue;
        }
        /* A process that died in mid-write leaves part of a frame, and others' frames after it. */
        if (ahead.bytes < frame_bytes ||
            pz_frame_read_payload(header, ahead.data + PZ_FRAME_HEADER_BYTES, file->scratch,
                                  payload) != PZ_OK) {
            skip_damage(file);
            continue;
        }
        file->offset += frame_bytes;
        /* A kind from a newer program is passed over, but its number must not seem to be missing.
         */
        if (header->kind != PZ_FRAME_RECORDS)
            payload->bytes = 0;
        if (header->kind < PZ_FRAME_FIRST_CONTROL && header->kind != PZ_FRAME_PACKED)
            return true;
    }
    return false;
}

const char *pz_stream_file_why_empty(const char *path)
{
    return g_str_has_suffix(path, ".pzs")
               ? ": its program was probably killed in its first moments, or has only just started"
               : "";
}

/* A file with damage at its very start still counts if a frame follows soon after. */
static pz_status open_reader(reader *file, pz_error *err)
{
    struct stat status;
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return pz_fail_errno(err, "cannot read %s", file->path);
    if (!S_ISREG(status.st_mode))
        return pz_fail(err, PZ_ERR_FORMAT, "%s: not a perfzone trace or stream", file->path);
    if (status.st_size == 0)
        return pz_fail(err, PZ_ERR_FORMAT, "%s: the file is empty%s", file->path,
                       pz_stream_file_why_empty(file->path));
    file->size = (uint64_t)status.st_size;
    file->window = g_malloc(MIN(file->size, WINDOW_BYTES));
    file->scratch = g_malloc(PZ_FRAME_MAX_BYTES);

    pz_bytes head = look_ahead(file);
    if (file->failure.status != PZ_OK)
        return pz_fail(err, file->failure.status, "%s", file->failure.message);
    bool has_magic =
        memcmp(head.data, PZ_STREAM_MAGIC, MIN(head.bytes, strlen(PZ_STREAM_MAGIC))) == 0;
    if (!has_magic && pz_frame_find(head) + PZ_FRAME_HEADER_BYTES > head.bytes)
        return pz_fail(err, PZ_ERR_FORMAT, "%s: not a perfzone trace or stream", file->path);
    return PZ_OK;
}

static pz_status explain_no_frames(const reader *file, pz_error *err)
{
    if (file->failure.status != PZ_OK)
        return pz_fail(err, file->failure.status, "%s", file->failure.message);
    if (file->newer_version)
        return pz_fail(
            err, PZ_ERR_VERSION,
            "%s: a stream of version %d, from a newer perfzone; this one reads version %d",
            file->path, file->newer_version, PZ_STREAM_VERSION);
    for (size_t cause = 0; cause < PZ_MISSING_CAUSES_MAX; cause++) {
        g_autofree char *why = pz_missing_describe(cause, file->missing[cause]);
        if (file->missing[cause] > 0)
            return pz_fail(err, PZ_ERR_FORMAT, "%s: nothing was recorded. %s", file->path, why);
    }
    return pz_fail(err, PZ_ERR_FORMAT, "%s: the stream is %s before its first whole frame",
                   file->path, file->cut || file->problem_count == 0 ? "cut short" : "damaged");
}

static pz_unit unit_of(pz_bytes payload)
{
    pz_record first;
    bool stepped = pz_record_next(&payload, &first) && first.kind == PZ_RECORD_PROCESS &&
                   first.process.unit == PZ_UNIT_CODE_INSTRUCTIONS;
    return stepped ? PZ_UNIT_INSTRUCTIONS : PZ_UNIT_NANOSECONDS;
}

static void sum_up_problems(reader *file, const pz_ingest *ingest)
{
    if (file->problem_count > PROBLEMS_MAX + (unsigned)file->cut)
        g_string_append_printf(file->problems, "\nthe stream is damaged in %u more places",
                               file->problem_count - PROBLEMS_MAX - file->cut);
    if (!file->cut && pz_ingest_count(ingest).open_streams > 0) {
        file->cut = true;
        add_problem(file, "the stream is cut short: its program called exec or _exit, was killed, "
                          "or is still running");
    }
}

static pz_status feed_frames(reader *file, pz_frame_header header, pz_bytes payload,
                             pz_writer *writer, const pz_progress *progress, pz_error *err)
{
    g_autoptr(pz_ingest) ingest = NULL;
    pz_ingest_options options = {.local_files = true, .start_monotonic_ns = file->start_ns};
    PZ_TRY(pz_ingest_open(writer, &options, &ingest, err));
    uint64_t committed = 0;
    do {
        pz_error problem;
        if (pz_ingest_feed(ingest, header.stream, header.sequence, payload, &problem) != PZ_OK)
            add_problem(file, "the stream is damaged before byte %" PRIu64 ": %s", file->offset,
                        problem.message);
        if (!pz_progress_step(progress, file->offset, file->size))
            return pz_fail(err, PZ_ERR_CANCELLED, "%s: indexing was cancelled", file->path);
        /* A full disk shows only at a commit. */
        if (file->offset - committed >= COMMIT_BYTES) {
            PZ_TRY(pz_writer_commit(writer, err));
            committed = file->offset;
        }
    } while (next_frame(file, &header, &payload));
    if (file->failure.status != PZ_OK)
        return pz_fail(err, file->failure.status, "%s", file->failure.message);

    sum_up_problems(file, ingest);
    pz_writer_set_property(writer, PZ_PROPERTY_STREAM_PROBLEMS, file->problems->str);
    for (size_t cause = 0; cause < PZ_MISSING_CAUSES_MAX; cause++)
        pz_missing_add(writer, cause, file->missing[cause]);
    return pz_ingest_finish(ingest, err);
}

pz_status pz_stream_file_convert_as(const char *path, const char *trace_path, const char *stamp,
                                    const pz_progress *progress, pz_error *err)
{
    if (pz_packed_recognises(path))
        return pz_packed_read(path, trace_path, stamp, progress, err);
    g_auto(reader) file = {.path = path, .fd = -1, .problems = g_string_new(NULL)};
    PZ_TRY(open_reader(&file, err));
    pz_frame_header header;
    pz_bytes payload;
    if (!next_frame(&file, &header, &payload))
        return explain_no_frames(&file, err);

    pz_writer *writer = NULL;
    PZ_TRY(
        pz_writer_create(trace_path, &(pz_writer_options){.unit = unit_of(payload)}, &writer, err));
    if (stamp)
        pz_writer_set_property(writer, PZ_PROPERTY_STREAM_STAMP, stamp);
    pz_status status = feed_frames(&file, header, payload, writer, progress, err);
    pz_writer_free(writer);
    if (status != PZ_OK)
        pz_remove_tree(trace_path);
    return status;
}

pz_status pz_stream_file_convert(const char *path, const char *trace_path,
                                 const pz_progress *progress, pz_error *err)
{
    return pz_stream_file_convert_as(path, trace_path, NULL, progress, err);
}
