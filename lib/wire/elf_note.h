/* SPDX-License-Identifier: MIT */
/* The notes of an ELF segment, which hold a module's build id. */
#ifndef PZ_WIRE_ELF_NOTE_H
#define PZ_WIRE_ELF_NOTE_H

#include <string.h>

#include "wire/varint.h"

/** The note's contents, or nothing. `alignment` is the segment's. */
static inline pz_bytes pz_elf_note_find(pz_bytes notes, uint64_t alignment, const char *owner,
                                        uint32_t type)
{
    size_t owner_bytes = strlen(owner) + 1;
    size_t pad = alignment == 8 ? 7 : 3;
    struct {
        uint32_t owner_bytes, bytes, type;
    } note;

    for (size_t at = 0; at + sizeof note <= notes.bytes;) {
        memcpy(&note, notes.data + at, sizeof note);

        size_t contents = (at + sizeof note + note.owner_bytes + pad) & ~pad;
        if (contents + note.bytes > notes.bytes)
            break;
        if (note.type == type && note.owner_bytes == owner_bytes &&
            memcmp(notes.data + at + sizeof note, owner, owner_bytes) == 0)
            return (pz_bytes){notes.data + contents, note.bytes};
        at = (contents + note.bytes + pad) & ~pad;
    }
    return (pz_bytes){NULL, 0};
}

#endif
