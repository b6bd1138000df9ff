/* SPDX-License-Identifier: MIT */
/*
 * A PDB is a set of streams, cut into blocks. Its directory, itself in blocks, is 32-bit words:
 * the number of streams, each stream's size, then each stream's block numbers.
 */
#include "wire/pdb_id.h"

#include <string.h>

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

static bool read_word(const pz_pdb_file *file, uint64_t offset, uint32_t *word)
{
    return file->read(file->context, offset, word, sizeof *word);
}

static bool read_directory(const pz_pdb_file *file, const superblock *head, uint64_t index,
                           uint32_t *word)
{
    uint64_t at = index * sizeof *word;
    uint64_t map = (uint64_t)head->directory_map_block * head->block_bytes;
    uint32_t block;
    return at < head->directory_bytes &&
           read_word(file, map + at / head->block_bytes * sizeof block, &block) &&
           read_word(file, (uint64_t)block * head->block_bytes + at % head->block_bytes, word);
}

/* Reads from a stream's first block. */
static bool read_stream(const pz_pdb_file *file, const superblock *head, uint32_t stream,
                        uint32_t offset, void *bytes, uint32_t size)
{
    uint32_t stream_count;
    if (!read_directory(file, head, 0, &stream_count) || stream >= stream_count)
        return false;
    uint64_t first_block_at = 1 + (uint64_t)stream_count;
    uint32_t stream_bytes = 0;
    for (uint32_t i = 0; i <= stream; i++) {
        first_block_at += ((uint64_t)stream_bytes + head->block_bytes - 1) / head->block_bytes;
        if (!read_directory(file, head, 1 + i, &stream_bytes))
            return false;
        stream_bytes = stream_bytes == UINT32_MAX ? 0 : stream_bytes; /* a deleted stream */
    }
    uint32_t block;
    return offset + size <= stream_bytes && read_directory(file, head, first_block_at, &block) &&
           file->read(file->context, (uint64_t)block * head->block_bytes + offset, bytes, size);
}

bool pz_pdb_read_id(const pz_pdb_file *file, pz_pdb_id *id)
{
    superblock head;
    if (!file->read(file->context, 0, &head, sizeof head) ||
        memcmp(head.magic, PZ_PDB_MAGIC, strlen(PZ_PDB_MAGIC)) != 0 || head.block_bytes < 512 ||
        (head.block_bytes & (head.block_bytes - 1)) ||
        file->bytes < (uint64_t)head.block_count * head.block_bytes ||
        !read_stream(file, &head, INFO_STREAM, INFO_GUID_OFFSET, id->guid, sizeof id->guid) ||
        !read_stream(file, &head, INFO_STREAM, INFO_AGE_OFFSET, &id->age, sizeof id->age))
        return false;

    /* Tools that edit a PDB, as for source indexing, raise that age. This one stays the image's. */
    uint32_t linked_age;
    if (read_stream(file, &head, DEBUG_STREAM, DEBUG_AGE_OFFSET, &linked_age, sizeof linked_age) &&
        linked_age)
        id->age = linked_age;
    return true;
}
