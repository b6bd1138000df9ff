/* SPDX-License-Identifier: MIT */
/* Magic numbers, and the look inside a gzip file. */
#include "formats/file_head.h"

#include <glib.h>
#include <string.h>
#include <zlib.h>

#include "wire/varint.h"

static bool has_at(const uint8_t *head, size_t size, size_t offset, const char *magic)
{
    return size >= offset + strlen(magic) && memcmp(head + offset, magic, strlen(magic)) == 0;
}

bool pz_is_gzip(const uint8_t *head, size_t size)
{
    return has_at(head, size, 0, "\x1f\x8b");
}

pz_status pz_gzip_read_head(const char *path, uint8_t *head, size_t *size, pz_error *err)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return pz_fail_errno(err, "cannot open %s", path);
    int got = gzread(file, head, (unsigned)*size), code;
    const char *cause = gzerror(file, &code);
    pz_status status = got > 0        ? PZ_OK
                       : code == Z_OK ? pz_fail(err, PZ_ERR_FORMAT, "%s is empty inside", path)
                                      : pz_fail(err, PZ_ERR_FORMAT, "cannot read %s", cause);
    *size = (size_t)MAX(got, 0);
    gzclose(file);
    return status;
}

/* It is a row of packets: the byte 0x0a, a length, and that many bytes. Text can be so by chance.
 */
static bool is_perfetto_protobuf(const uint8_t *head, size_t size)
{
    const uint8_t *at = head, *end = head + size;
    uint64_t length;
    while (at < end && *at++ == 0x0a && pz_varint_get(&at, end, &length)) {
        if (length >= (size_t)(end - at))
            return !g_utf8_validate_len((const char *)head, size, NULL) || memchr(head, 0x08, size);
        at += length;
    }
    return false;
}

const char *pz_describe_foreign(const uint8_t *head, size_t size)
{
    static const struct {
        size_t offset;
        const char *magic, *what;
    } known[] = {
        {0, "\x1f\x8b", "a gzip file: unpack it first"},
        {0, "\x28\xb5\x2f\xfd", "a zstd file: unpack it first"},
        {0, "\3757zXZ", "an xz file: unpack it first"},
        {0, "BZh", "a bzip2 file: unpack it first"},
        {0, "PK\3\4", "a zip archive: unpack it first"},
        {257, "ustar", "a tar archive: unpack it first"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (has_at(head, size, known[i].offset, known[i].magic))
            return known[i].what;
    return is_perfetto_protobuf(head, size)
               ? "a trace in Perfetto's protobuf format: convert it with `traceconv json`"
               : NULL;
}
