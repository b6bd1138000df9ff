/* SPDX-License-Identifier: MIT */
/* Reads a patched call's arguments or its result. This touches no vector register. */
#ifndef PZ_PATCH_VALUES_H
#define PZ_PATCH_VALUES_H

#include "patch/hook.h"
#include "wire/varint.h"

/** A longer string is cut, and ends in an ellipsis. */
#define PZ_READ_STRING_BYTES 256

typedef struct pz_read_values {
    pz_datum values[PZ_SITE_ARGUMENTS_MAX];
    uint64_t start_ticks, end_ticks; /* of reading the strings; both 0 if there are none */
    size_t text_bytes;
    char text[PZ_VALUE_STRINGS_MAX * (PZ_READ_STRING_BYTES + 8)];
} pz_read_values;

void pz_read_values_of(const pz_hook_event *event, const uint64_t *frame, pz_read_values *out);

PZ_HOT long pz_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long fourth __asm__("r10") = d;
    register long fifth __asm__("r8") = e;
    register long sixth __asm__("r9") = f;

    __asm__ __volatile__("syscall"
                         : "+a"(number)
                         : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                         : "rcx", "r11", "memory");
    return number;
}

#endif
