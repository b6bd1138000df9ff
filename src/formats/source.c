/* SPDX-License-Identifier: MIT */
/* zlib passes a file that is not gzipped through as it is. */
#include "formats/source.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    STEP_BYTES = 1 << 20
};

pz_status pz_source_open(pz_source *source, const pz_import_task *task, pz_error *err)
{
    struct stat info;
    *source = (pz_source){.task = task, .field = g_byte_array_sized_new(1)};
    if (stat(task->path, &info) != 0 || !(source->file = gzopen(task->path, "rbe")))
        return pz_fail_errno(err, "cannot open %s", task->path);
    source->file_bytes = (uint64_t)info.st_size;
    gzbuffer(source->file, 1 << 17);
    return PZ_OK;
}

void pz_source_close(pz_source *source)
{
    g_clear_pointer(&source->file, gzclose);
    g_clear_pointer(&source->field, g_byte_array_unref);
}

size_t pz_source_read(pz_source *source, void *out, size_t size)
{
    if (source->offset - source->reported_offset >= STEP_BYTES) {
        source->reported_offset = source->offset;
        source->is_cancelled |= !pz_progress_step(
            source->task->progress, (uint64_t)gzoffset(source->file), source->file_bytes);
    }
    size_t got = source->is_cancelled ? 0 : gzfread(out, 1, size, source->file);
    source->offset += got;
    return got;
}

static bool read_varint(pz_source *source, uint64_t *value)
{
    uint8_t byte = 0x80;
    *value = 0;
    for (unsigned shift = 0; byte & 0x80; shift += 7) {
        source->is_broken |= shift > 63;
        if (source->is_broken || !pz_source_read(source, &byte, 1))
            return false;
        *value |= (uint64_t)(byte & 0x7f) << shift;
    }
    return true;
}

/* A step at a time, since a damaged length may promise far more than is there. */
static bool read_bytes(pz_source *source, pz_proto *bytes)
{
    uint64_t size;
    if (!read_varint(source, &size) || (source->is_too_large = size > PZ_MESSAGE_MAX_BYTES))
        return false;
    GByteArray *field = g_byte_array_set_size(source->field, 0);
    while (field->len < size) {
        guint held = field->len, more = (guint)MIN(size - held, STEP_BYTES);
        g_byte_array_set_size(field, held + more);
        if (pz_source_read(source, field->data + held, more) < more)
            return false;
    }
    *bytes = (pz_proto){field->data, field->data + size, &source->is_broken};
    return true;
}

static bool read_field(pz_source *source, pz_proto_field *field)
{
    uint64_t tag;
    if (!read_varint(source, &tag))
        return false;
    *field = (pz_proto_field){tag >> 3, tag & 7, .bytes.is_broken = &source->is_broken};
    if (field->number && field->type == PZ_PROTO_VARINT)
        return read_varint(source, &field->value);
    if (field->number && field->type == PZ_PROTO_BYTES)
        return read_bytes(source, &field->bytes);
    source->is_broken = true; /* none of our formats has other types at the top */
    return false;
}

bool pz_source_next_field(pz_source *source, pz_proto_field *field)
{
    if (source->is_broken)
        return false;
    source->field_offset = source->offset;
    if (read_field(source, field))
        return true;
    source->is_cut =
        source->offset > source->field_offset && !source->is_broken && !source->is_too_large;
    return false;
}

pz_status pz_source_status(const pz_source *source, pz_error *err)
{
    const char *path = source->task->path;
    int code;
    const char *cause = gzerror(source->file, &code);
    if (source->is_cancelled)
        return pz_fail_cancelled(err);
    if (code != Z_OK)
        return pz_fail(err, code == Z_ERRNO ? PZ_ERR_IO : PZ_ERR_FORMAT, "cannot read %s", cause);
    if (source->is_too_large)
        return pz_fail(err, PZ_ERR_LIMIT, "%s: the message at byte %" PRIu64 " is over %d MiB",
                       path, source->field_offset, PZ_MESSAGE_MAX_BYTES >> 20);
    if (source->is_broken || source->is_cut)
        return pz_fail(err, PZ_ERR_FORMAT, "%s is %s in the message at byte %" PRIu64, path,
                       source->is_broken ? "damaged" : "cut short", source->field_offset);
    return PZ_OK;
}

const uint8_t *pz_text_start(const uint8_t *head, size_t size)
{
    const uint8_t *at = size >= 3 && memcmp(head, "\xef\xbb\xbf", 3) == 0 ? head + 3 : head;
    while (at < head + size && g_ascii_isspace(*at))
        at++;
    return at;
}
