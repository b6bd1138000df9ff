/* SPDX-License-Identifier: MIT */
/* Columns under zstd. Each is its size, its stored size, and the bytes; equal sizes mean raw. */
#include "store/format/columns.h"

#include <string.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the name of one parameter */
#include <zstd.h>

enum {
    WORTH_COMPRESSING_BYTES = 96,
    TRIAL_BYTES = 1024,
    /* A zstd block holds at most 128 KiB and takes at least 4 bytes. */
    EXPANSION_MAX = 1 << 15
};

void pz_packer_clear(pz_packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    ZSTD_freeDCtx(packer->decompressor);
    *packer = (pz_packer){0};
}

static size_t compress(pz_packer *packer, const pz_column *column, uint8_t *to)
{
    if (!packer->compressor) {
        packer->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_contentSizeFlag, 0);
    }
    /* The longest stride between looks for a match leaves only the entropy coder, which zstd
       would turn off at that stride. If this zstd will not keep it on, there is no stride. */
    bool skips =
        column->is_noise && !ZSTD_isError(ZSTD_CCtx_setParameter(
                                packer->compressor, ZSTD_c_literalCompressionMode, ZSTD_ps_enable));
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_targetLength,
                           skips ? ZSTD_TARGETLENGTH_MAX : 0);
    size_t size =
        ZSTD_compress2(packer->compressor, to, column->size - 1, column->bytes, column->size);
    ZSTD_CCtx_reset(packer->compressor, ZSTD_reset_session_only);
    return ZSTD_isError(size) ? column->size : size;
}

/* Where zstd found few repeats, its matches often cost more than they save. */
static size_t compress_best(pz_packer *packer, const pz_column *column, uint8_t *to)
{
    size_t size = compress(packer, column, to);
    if (column->is_noise || size < column->size / 6 || size == column->size)
        return size;
    g_autofree uint8_t *other = g_malloc(column->size);
    size_t other_size = compress(packer, &(pz_column){column->bytes, column->size, true}, other);
    if (other_size < size)
        memcpy(to, other, other_size);
    return MIN(size, other_size);
}

bool pz_seems_noise(pz_packer *packer, pz_column column)
{
    uint8_t unused[TRIAL_BYTES];
    return column.size >= 8 * sizeof unused &&
           compress(packer, &(pz_column){column.bytes, TRIAL_BYTES, true}, unused) <
               compress(packer, &(pz_column){column.bytes, TRIAL_BYTES, false}, unused);
}

void pz_pack(pz_packer *packer, const pz_column *columns, size_t count, GByteArray *out)
{
    for (const pz_column *column = columns; column < columns + count; column++) {
        pz_put_number(out, column->size);
        if (column->size == 0)
            continue;
        guint at = out->len;
        g_byte_array_set_size(out, at + PZ_VARINT_MAX_BYTES + (guint)column->size);
        uint8_t *scratch = out->data + at + PZ_VARINT_MAX_BYTES;
        size_t stored = column->size < WORTH_COMPRESSING_BYTES
                            ? column->size
                            : compress_best(packer, column, scratch);
        uint8_t *body = pz_varint_put(out->data + at, stored);
        memmove(body, stored == column->size ? column->bytes : scratch, stored);
        g_byte_array_set_size(out, (guint)(body + stored - out->data));
    }
}

pz_columns *pz_unpack(pz_packer *packer, pz_input packed)
{
    size_t sizes[PZ_COLUMNS_MAX] = {0}, total = 0;
    pz_input stored[PZ_COLUMNS_MAX] = {{0}};

    for (size_t i = 0; i < PZ_COLUMNS_MAX && pz_input_left(&packed); i++) {
        sizes[i] = pz_get_at_most(&packed, PZ_UNPACKED_MAX_BYTES - total);
        if (sizes[i])
            stored[i] = pz_get_blob(&packed);
        if (packed.failed || sizes[i] > pz_input_left(&stored[i]) * EXPANSION_MAX)
            return NULL;
        total += sizes[i];
    }

    g_autoptr(pz_columns) columns = g_rc_box_alloc(sizeof *columns + total);
    columns->size = total;
    uint8_t *to = columns->bytes;
    for (size_t i = 0; i < PZ_COLUMNS_MAX; to += sizes[i++]) {
        columns->column[i] = pz_input_of(to, sizes[i]);
        size_t stored_size = pz_input_left(&stored[i]);
        if (stored_size != sizes[i]) {
            if (!packer->decompressor)
                packer->decompressor = ZSTD_createDCtx();
            if (ZSTD_decompressDCtx(packer->decompressor, to, sizes[i], stored[i].at,
                                    stored_size) != sizes[i])
                return NULL;
        } else if (stored[i].at) {
            memcpy(to, stored[i].at, stored_size);
        }
    }
    return g_steal_pointer(&columns);
}
