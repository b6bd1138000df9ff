/* SPDX-License-Identifier: MIT */
/* Every file of a trace is a header and then checksummed blocks. */
#ifndef PZ_STORE_FORMAT_BLOCK_H
#define PZ_STORE_FORMAT_BLOCK_H

#include "base/error.h"
#include "store/format/bytes.h"

enum {
    PZ_TRACE_VERSION = 2,
    PZ_FILE_HEADER_BYTES = 16,
    PZ_BLOCK_HEADER_BYTES = 16,
    PZ_LEAF_BLOCK_MAX_BYTES = 512
};

/* Tags are four letters, so that a block can be found again after damage. */
#define PZ_TAG_DEFINITION "pzDF"
#define PZ_TAG_COMMIT "pzCM"
#define PZ_TAG_ATTACHMENT "pzAT"
#define PZ_TAG_LEAF "pzLF"
#define PZ_TAG_PART "pzPT"

/** Marks a file as this version's. False, with errno, on failure. */
bool pz_file_write_header(int fd);

/** Creates a file with its header, in place of any of that name. Gives -1 and errno on failure. */
int pz_file_create(int folder, const char *name);

/** Opens a file and checks its header. `path` is the folder's, for messages. */
pz_status pz_file_open(int folder, const char *path, const char *name, int flags, int *fd,
                       pz_error *err);

/** Reads from `offset` to the end of the file, or to `limit`. NULL and errno on failure. */
GBytes *pz_file_read(int fd, uint64_t offset, uint64_t limit);

/** Append a block's body between these two calls. */
size_t pz_block_begin(GByteArray *out);
void pz_block_end(GByteArray *out, size_t begun_at, const char *tag);

typedef enum pz_block_result {
    PZ_BLOCK_OK,
    PZ_BLOCK_CUT,    /* the input ends inside it */
    PZ_BLOCK_DAMAGED /* another tag, or the wrong checksum */
} pz_block_result;

/** Takes one block from `in`, which moves only on success. */
pz_block_result pz_block_take(pz_input *in, const char *tag, pz_input *body);

/** Takes the next sound block with that tag, passing over whatever is before it. */
bool pz_block_find(pz_input *in, const char *tag, pz_input *body);

static inline pz_input pz_input_in(GBytes *bytes)
{
    return pz_input_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

#endif
