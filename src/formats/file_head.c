/* SPDX-License-Identifier: MIT */
/* Magic numbers, and the look inside a gzip file. */
#include "formats/file_head.h"

#include <glib.h>
#include <string.h>
#include <zlib.h>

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
        {0, "\xff\xfe", "UTF-16 text: convert it with `iconv -f UTF-16 -t UTF-8`"},
        {0, "\xfe\xff", "UTF-16 text: convert it with `iconv -f UTF-16 -t UTF-8`"},
        {257, "ustar", "a tar archive: unpack it first"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (has_at(head, size, known[i].offset, known[i].magic))
            return known[i].what;
    return NULL;
}
