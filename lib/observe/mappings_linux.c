/* SPDX-License-Identifier: MIT */
/* The kernel reports no unmapping, so a mapping is listed until another takes its place. */
#include "observe/mappings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

/* The first that ends after `address`. */
static uint32_t place_of(const pz_mappings *mappings, uint64_t address)
{
    uint32_t low = 0;

    for (uint32_t high = mappings->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (mappings->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void pz_mappings_add(pz_mappings *mappings, pz_mapping added)
{
    pz_mapping *items = realloc(mappings->items, (mappings->count + 1) * sizeof *items);
    if (!items) {
        pz_code_file_release(added.file);
        return;
    }
    mappings->items = items;

    uint32_t first = place_of(mappings, added.start), last = first;
    while (last < mappings->count && items[last].start < added.end)
        pz_code_file_release(items[last++].file);
    memmove(items + first + 1, items + last, (mappings->count - last) * sizeof *items);
    mappings->count += 1 + first - last;
    items[first] = added;
}

void pz_mappings_copy(pz_mappings *to, const pz_mappings *from)
{
    to->items = malloc((from->count + 1) * sizeof *to->items);
    to->count = to->items ? from->count : 0;
    for (uint32_t i = 0; i < to->count; i++) {
        to->items[i] = from->items[i];
        to->items[i].module = 0;
        if (to->items[i].file)
            to->items[i].file->references++;
    }
}

void pz_mappings_clear(pz_mappings *mappings)
{
    for (uint32_t i = 0; i < mappings->count; i++)
        pz_code_file_release(mappings->items[i].file);
    free(mappings->items);
    *mappings = (pz_mappings){0};
}

pz_mapping *pz_mappings_find(const pz_mappings *mappings, uint64_t address)
{
    uint32_t place = place_of(mappings, address);
    return place < mappings->count && mappings->items[place].start <= address
               ? &mappings->items[place]
               : NULL;
}

const uint8_t *pz_mappings_code(const pz_mappings *mappings, uint64_t address, size_t bytes)
{
    const pz_mapping *mapping = pz_mappings_find(mappings, address);
    return mapping && mapping->file
               ? pz_code_file_bytes(mapping->file, address - mapping->bias, bytes)
               : NULL;
}

size_t pz_mappings_read(const pz_mappings *mappings, uint64_t address, void *out, size_t bytes)
{
    ssize_t count = process_vm_readv((pid_t)mappings->reader, &(struct iovec){out, bytes}, 1,
                                     &(struct iovec){(void *)address, bytes}, 1, 0);
    return count > 0 ? (size_t)count : 0;
}
