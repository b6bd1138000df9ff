/* SPDX-License-Identifier: MIT */
/* Blobs kept beside a trace's own files. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "store/read/reader.h"
#include "store/write/writer_state.h"

static pz_status name_file(const char *name, char **file, pz_error *err)
{
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return pz_fail(err, PZ_ERR_ARGUMENT, "'%s' cannot name an attachment", name);
    *file = g_strconcat(name, ".blob", NULL);
    return PZ_OK;
}

pz_status pz_writer_attach(pz_writer *writer, const char *name, const void *bytes, size_t size,
                           pz_error *err)
{
    g_autofree char *file = NULL;
    PZ_TRY(name_file(name, &file, err));
    if (size > PZ_UNPACKED_MAX_BYTES)
        return pz_fail(err, PZ_ERR_LIMIT, "the attachment %s is over 1 GiB", name);
    g_autoptr(GByteArray) block = g_byte_array_new();
    pz_block_begin(block);
    pz_pack(&writer->segments.packer, &(pz_column){bytes, size}, 1, block);
    pz_block_end(block, 0, PZ_TAG_ATTACHMENT);

    g_autofree char *draft = g_strconcat(file, ".new", NULL);
    int fd = pz_file_create(writer->folder, draft);
    pz_status status = PZ_OK;
    if (fd < 0 || !pz_write_at(fd, block->data, block->len, PZ_FILE_HEADER_BYTES) ||
        renameat(writer->folder, draft, writer->folder, file) != 0)
        status = pz_fail_errno(err, "cannot write %s/%s", writer->path, file);
    if (fd >= 0)
        close(fd);
    return status;
}

pz_status pz_trace_attachment(pz_trace *trace, const char *name, GBytes **out, pz_error *err)
{
    g_autofree char *file = NULL;
    int fd;
    PZ_TRY(name_file(name, &file, err));
    PZ_TRY(pz_file_open(trace->segments.folder, trace->info.path, file, O_RDONLY, &fd, err));
    g_autoptr(GBytes) block = pz_file_read(fd, PZ_FILE_HEADER_BYTES, UINT64_MAX);
    close(fd);

    pz_input in = block ? pz_input_in(block) : (pz_input){0}, body;
    pz_columns *columns = NULL;
    if (pz_block_take(&in, PZ_TAG_ATTACHMENT, &body) != PZ_BLOCK_OK ||
        !(columns = pz_unpack(&trace->segments.packer, body)))
        return pz_fail(err, PZ_ERR_FORMAT, "%s/%s is damaged", trace->info.path, file);
    *out = g_bytes_new_with_free_func(columns->bytes, columns->size, g_rc_box_release, columns);
    return PZ_OK;
}
