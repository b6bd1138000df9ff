/* SPDX-License-Identifier: MIT */
/* Both tables are in the process, so a sample that is read after its end stops at a patched call.
 */
#include "observe/patched_code.h"

#include <string.h>

uint64_t pz_patched_code_origin(const pz_mappings *mappings, uint64_t address)
{
    const pz_mapping *mapping = pz_mappings_find(mappings, address);
    pz_area_head head = {0};
    uint32_t origin = 0;

    if (mapping && !mapping->file)
        pz_mappings_read(mappings, mapping->start, &head, sizeof head);
    if (head.magic == PZ_AREA_MAGIC)
        pz_mappings_read(mappings, head.origins + (address - mapping->start) * sizeof origin,
                         &origin, sizeof origin);
    return origin ? head.base + origin : address;
}

/* A stub is `call *-16(%rsp); push TARGET(%rip)`: see patch/stubs.c. */
uint64_t pz_patched_return_address(const pz_mappings *mappings, uint64_t address)
{
    const uint8_t *code = address % 16 == 4 ? pz_mappings_code(mappings, address - 4, 10) : NULL;
    uint64_t target = 0;
    uint32_t distance;

    if (!code || memcmp(code, "\xff\x54\x24\xf0\xff\x35", 6) != 0)
        return address;
    memcpy(&distance, code + 6, sizeof distance);
    pz_mappings_read(mappings, address + 6 + distance, &target, sizeof target);
    return target;
}

bool pz_is_agent_code(const pz_mappings *mappings, uint64_t address)
{
    const pz_mapping *mapping = pz_mappings_find(mappings, address);
    return mapping && mapping->file && strstr(mapping->file->path, "/libperfzone-agent.so");
}
