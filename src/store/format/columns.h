/* SPDX-License-Identifier: MIT */
/* The body of a block: a few columns of bytes, each compressed alone so that like sits by like. */
#ifndef PZ_STORE_FORMAT_COLUMNS_H
#define PZ_STORE_FORMAT_COLUMNS_H

#include "store/format/bytes.h"

enum {
    PZ_COLUMNS_MAX = 16,
    PZ_UNPACKED_MAX_BYTES = 1 << 30
};

typedef struct pz_column {
    const uint8_t *bytes;
    size_t size;
    bool is_noise; /* has a skewed alphabet but few repeats, so looking for them is a waste */
} pz_column;

static inline pz_column pz_column_of(const GByteArray *bytes)
{
    return (pz_column){bytes->data, bytes->len, false};
}

/** Holds zstd's working memory. Zeroed, it is ready. */
typedef struct pz_packer {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
} pz_packer;

void pz_packer_clear(pz_packer *packer);

/** Judges a long column by its start. Looking for repeats is slowest where the alphabet is small.
 */
bool pz_seems_noise(pz_packer *packer, pz_column column);

void pz_pack(pz_packer *packer, const pz_column *columns, size_t count, GByteArray *out);

/** Columns that the block lacks are empty, so a later version can add some. */
typedef struct pz_columns {
    pz_input column[PZ_COLUMNS_MAX];
    size_t size;
    uint8_t bytes[];
} pz_columns;

/** A reference for g_rc_box_release(), or NULL if the bytes are damaged. */
pz_columns *pz_unpack(pz_packer *packer, pz_input packed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_columns, g_rc_box_release)

#endif
