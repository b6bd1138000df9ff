/* SPDX-License-Identifier: MIT */
/*
 * A PDB is a set of streams, cut into blocks. Its directory, itself in blocks, is 32-bit words:
 * the number of streams, each stream's size, then each stream's block numbers.
 */
#include "symbols/pdb_id.h"

#include <glib.h>
#include <sys/stat.h>

#include "base/files.h"

typedef struct superblock {
    char magic[32];
    uint32_t block_bytes, free_map_block, block_count, directory_bytes, unused;
    uint32_t directory_map_block;
} superblock;

enum {
    INFO_STREAM = 1,
    INFO_AGE_OFFSET = 8,
    INFO_GUID_OFFSET = 12,
    DEBUG_STREAM = 3,
    DEBUG_AGE_OFFSET = 8
};

static bool read_word(int fd, uint64_t offset, uint32_t *word)
{
    return pz_read_at(fd, word, sizeof *word, offset);
}

static bool read_directory(int fd, const superblock *file, uint64_t index, uint32_t *word)
{
    uint64_t at = index * sizeof *word;
    uint64_t map = (uint64_t)file->directory_map_block * file->block_bytes;
    uint32_t block;
    return at < file->directory_bytes &&
           read_word(fd, map + at / file->block_bytes * sizeof block, &block) &&
           read_word(fd, (uint64_t)block * file->block_bytes + at % file->block_bytes, word);
}

/* Reads from a stream's first block. */
static bool read_stream(int fd, const superblock *file, uint32_t stream, uint32_t offset,
                        void *bytes, uint32_t size)
{
    uint32_t stream_count;
    if (!read_directory(fd, file, 0, &stream_count) || stream >= stream_count)
        return false;
    uint64_t first_block_at = 1 + (uint64_t)stream_count;
    uint32_t stream_bytes = 0;
    for (uint32_t i = 0; i <= stream; i++) {
        first_block_at += ((uint64_t)stream_bytes + file->block_bytes - 1) / file->block_bytes;
        if (!read_directory(fd, file, 1 + i, &stream_bytes))
            return false;
        stream_bytes = stream_bytes == UINT32_MAX ? 0 : stream_bytes; /* a deleted stream */
    }
    uint32_t block;
    return offset + size <= stream_bytes && read_directory(fd, file, first_block_at, &block) &&
           pz_read_at(fd, bytes, size, (uint64_t)block * file->block_bytes + offset);
}

bool pz_pdb_read_id(int fd, pz_build_id *id)
{
    superblock file;
    struct stat info;
    struct {
        uint8_t guid[16];
        uint32_t age;
    } found;
    if (!pz_read_at(fd, &file, sizeof file, 0) || file.block_bytes < 512 ||
        (file.block_bytes & (file.block_bytes - 1)) || fstat(fd, &info) != 0 ||
        (uint64_t)info.st_size < (uint64_t)file.block_count * file.block_bytes ||
        !read_stream(fd, &file, INFO_STREAM, INFO_GUID_OFFSET, found.guid, sizeof found.guid) ||
        !read_stream(fd, &file, INFO_STREAM, INFO_AGE_OFFSET, &found.age, sizeof found.age))
        return false;

    /* Tools that edit a PDB, as for source indexing, raise that age. This one stays the image's. */
    uint32_t linked_age;
    if (read_stream(fd, &file, DEBUG_STREAM, DEBUG_AGE_OFFSET, &linked_age, sizeof linked_age) &&
        linked_age)
        found.age = linked_age;
    *id = pz_build_id_of(&found, sizeof found);
    return true;
}
