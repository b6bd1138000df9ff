/* SPDX-License-Identifier: MIT */
/* A trace's folder to frames, and back. */
#include "ingest/files/packed.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scratch.h"
#include "ingest/files/stream_file.h"
#include "store/format/block.h"
#include "store/format/bytes.h"
#include "store/properties.h"
#include "store/write/excerpt.h"
#include "store/write/writer.h"
#include "wire/frame.h"

enum {
    PIECE_BYTES = 64 << 10, /* what one damaged byte costs */
    NAME_MAX_BYTES = 64
};

static bool is_plain_name(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
    return length && length <= NAME_MAX_BYTES && !name[length] && name[0] != '.';
}

typedef struct packer {
    const char *path;
    FILE *out;
    const pz_progress *progress;
    uint64_t sequence;
} packer;

static pz_status pack_file(void *context, const char *name, int fd, uint64_t bytes, pz_error *err)
{
    packer *to = context;
    g_autofree uint8_t *frame = g_malloc(2 * PIECE_BYTES);
    g_autoptr(GByteArray) payload = g_byte_array_new();
    size_t size = is_plain_name(name) ? PIECE_BYTES : 0;
    for (uint64_t offset = 0; size == PIECE_BYTES && !ferror(to->out); offset += size) {
        g_autoptr(GBytes) piece = pz_file_read(fd, offset, MIN(offset + PIECE_BYTES, bytes));
        if (!piece)
            return pz_fail_errno(err, "cannot read %s/%s", to->path, name);
        const uint8_t *data = g_bytes_get_data(piece, &size);
        pz_put_text(g_byte_array_set_size(payload, 0), name);
        pz_put_number(payload, offset);
        g_byte_array_append(payload, data, (guint)size);
        fwrite(frame, 1,
               pz_frame_encode(PZ_FRAME_PACKED, 0, to->sequence++,
                               (pz_bytes){payload->data, payload->len}, NULL, frame),
               to->out);
        pz_progress_step(to->progress, to->sequence, 0);
    }
    return PZ_OK;
}

/* The segments go last, so that a file that is cut short still has the catalog and the log. */
static pz_status pack_trace(pz_trace *trace, FILE *out, const pz_progress *progress, pz_error *err)
{
    packer to = {pz_trace_describe(trace)->path, out, progress};
    return pz_trace_visit_files(trace, pack_file, &to, err);
}

pz_status pz_packed_write(pz_trace *trace, const pz_selection *selection, FILE *file, pz_error *err)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    if (info->state == PZ_TRACE_ENDED && selection->from <= 0 && selection->to > info->end)
        return pack_trace(trace, file, selection->progress, err);

    /* A range, or a trace that has not ended. */
    g_autofree char *scratch = g_build_filename(g_get_tmp_dir(), "perfzone-export-XXXXXX", NULL);
    if (!pz_scratch_folder(scratch))
        return pz_fail_errno(err, "cannot make a folder in %s", g_get_tmp_dir());
    g_autofree char *excerpt = g_build_filename(scratch, "trace", NULL);
    pz_status status = pz_trace_excerpt(trace, selection, excerpt, err);
    g_autoptr(pz_trace) copy = NULL;
    if (status == PZ_OK)
        status = pz_trace_open(excerpt, &copy, err);
    if (status == PZ_OK)
        status = pack_trace(copy, file, selection->progress, err);
    pz_scratch_remove(scratch);
    return status;
}

static bool read_header(int fd, uint64_t offset, pz_frame_header *header)
{
    uint8_t bytes[PZ_FRAME_HEADER_BYTES];
    return pz_read_at(fd, bytes, sizeof bytes, offset) &&
           pz_frame_read_header(bytes, header) == PZ_OK;
}

bool pz_packed_recognises(const char *path)
{
    pz_frame_header header;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_packed = fd >= 0 && read_header(fd, 0, &header) && header.kind == PZ_FRAME_PACKED;
    if (fd >= 0)
        close(fd);
    return is_packed;
}

/* No piece lies further into its file than its frame does into the stream. */
static pz_status unpack_piece(pz_bytes payload, uint64_t frame_offset, const char *trace_path,
                              pz_error *err)
{
    pz_input in = pz_input_of(payload.data, payload.bytes);
    g_autofree char *name = pz_get_text(&in);
    uint64_t offset = pz_get_at_most(&in, frame_offset);
    if (in.failed || !is_plain_name(name))
        return PZ_OK;
    g_autofree char *path = g_build_filename(trace_path, name, NULL);
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    pz_status status = PZ_OK;
    if (fd < 0 || !pz_write_at(fd, in.at, pz_input_left(&in), offset))
        status = pz_fail_errno(err, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    return status;
}

static pz_status unpack(int fd, const char *trace_path, bool *whole, const pz_progress *progress,
                        pz_error *err)
{
    g_autoptr(GByteArray) room = g_byte_array_sized_new(2 * PZ_FRAME_MAX_BYTES);
    uint8_t *stored = room->data, *scratch = stored + PZ_FRAME_MAX_BYTES;
    uint64_t size = (uint64_t)MAX(lseek(fd, 0, SEEK_END), 0), sound_bytes = 0;
    for (uint64_t offset = 0; offset + PZ_FRAME_HEADER_BYTES <= size;) {
        pz_frame_header header;
        pz_bytes payload;
        if (!pz_progress_step(progress, offset, size))
            return pz_fail_cancelled(err);
        if (!read_header(fd, offset, &header)) {
            offset++;
            pz_bytes rest = {stored, MIN(size - offset, (uint64_t)PIECE_BYTES)};
            offset += pz_read_at(fd, stored, rest.bytes, offset) ? pz_frame_find(rest) : rest.bytes;
            continue;
        }
        if (header.kind == PZ_FRAME_PACKED &&
            pz_read_at(fd, stored, header.stored_bytes, offset + PZ_FRAME_HEADER_BYTES) &&
            pz_frame_read_payload(&header, stored, scratch, &payload) == PZ_OK) {
            PZ_TRY(unpack_piece(payload, offset, trace_path, err));
            sound_bytes += PZ_FRAME_HEADER_BYTES + header.stored_bytes;
        }
        offset += PZ_FRAME_HEADER_BYTES + header.stored_bytes;
    }
    *whole = sound_bytes == size;
    return PZ_OK;
}

/* A trace too damaged to be written to can still be read, and then tells of its own damage. */
static void label(const char *trace_path, const char *stamp, bool whole)
{
    g_autoptr(pz_writer) writer = NULL;
    if (pz_writer_resume(trace_path, NULL, &writer, NULL) != PZ_OK)
        return;
    pz_writer_set_property(writer, PZ_PROPERTY_STREAM_STAMP, stamp);
    if (!whole)
        pz_writer_set_property(writer, PZ_PROPERTY_STREAM_PROBLEMS,
                               "the stream is cut short or damaged");
    pz_writer_commit(writer, NULL);
}

pz_status pz_packed_read(const char *path, const char *trace_path, const char *stamp,
                         const pz_progress *progress, pz_error *err)
{
    if (mkdir(trace_path, 0700) != 0)
        return pz_fail_errno(err, "cannot create %s", trace_path);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool whole = false;
    pz_status status = fd < 0 ? pz_fail_errno(err, "cannot open %s", path)
                              : unpack(fd, trace_path, &whole, progress, err);
    if (fd >= 0)
        close(fd);
    g_autoptr(pz_trace) trace = NULL;
    if (status == PZ_OK && (status = pz_trace_open(trace_path, &trace, NULL)) != PZ_OK)
        pz_error_set(err, status,
                     status == PZ_ERR_VERSION ? "%s is from a newer perfzone"
                                              : "%s is cut short or damaged, and holds no trace",
                     path);
    if (status == PZ_OK)
        label(trace_path, stamp, whole);
    else
        pz_remove_tree(trace_path);
    return status;
}
