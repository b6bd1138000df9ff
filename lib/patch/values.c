/* SPDX-License-Identifier: MIT */
/* The kernel reads what pointers point to, so a bad one gives an error and no signal. */
#include "patch/values.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include "patch/calls.h"

#define PAGE_BYTES 4096

#define XMM(number)                                                                                \
    case number:                                                                                   \
        __asm__ __volatile__("movq %%xmm" #number ", %0" : "=r"(word));                            \
        return word

static uint64_t word_at(uint16_t place, const uint64_t *frame)
{
    uint64_t word;

    switch (place - PZ_PLACE_XMM0) {
        XMM(0);
        XMM(1);
        XMM(2);
        XMM(3);
        XMM(4);
        XMM(5);
        XMM(6);
        XMM(7);
    default:
        return frame[place];
    }
}

/* By hand, since a conversion would change registers and raise flags. */
static uint64_t widen_float(uint32_t bits)
{
    uint64_t sign = (uint64_t)(bits >> 31) << 63;
    uint64_t exponent = bits >> 23 & 0xff;
    uint64_t fraction = bits & 0x7fffff;

    if (exponent == 0xff)
        return sign | UINT64_C(0x7ff) << 52 | fraction << 29;
    if (exponent != 0)
        return sign | (exponent + 896) << 52 | fraction << 29;
    if (fraction == 0)
        return sign;

    int shift = __builtin_clzll(fraction) - 40;
    return sign | (uint64_t)(897 - shift) << 52 | (fraction << shift & 0x7fffff) << 29;
}

/* Gives how many bytes could be read. */
static size_t read_memory(uint64_t address, void *out, size_t bytes)
{
    size_t first = PAGE_BYTES - address % PAGE_BYTES;
    struct iovec to = {out, bytes};
    struct iovec from[2];

    first = first < bytes ? first : bytes;
    from[0] = (struct iovec){(void *)address, first};
    from[1] = (struct iovec){(void *)(address + first), bytes - first};

    long self = (long)pz_peek(&pz_calls_writer()->tid);
    self = self ? self : pz_system_call(SYS_gettid, 0, 0, 0, 0, 0, 0);

    long count = pz_system_call(SYS_process_vm_readv, self, (long)&to, 1, (long)from, 2, 0);
    return count > 0 ? (size_t)count : 0;
}

static size_t append(char *text, size_t bytes, const char *more)
{
    while (*more)
        text[bytes++] = *more++;
    return bytes;
}

/* With `length` SIZE_MAX the string ends in a NUL. Gives the length of the text. */
static size_t read_string(uint64_t address, size_t length, char *text)
{
    size_t most = length <= PZ_READ_STRING_BYTES ? length : PZ_READ_STRING_BYTES + 1;
    size_t count = read_memory(address, text, most);

    for (size_t i = 0; length == SIZE_MAX && i < count; i++) {
        if (text[i] == 0)
            return i;
    }
    if (count == length)
        return count;
    if (count == 0)
        return append(text, 0, "(unreadable)");
    if (count > PZ_READ_STRING_BYTES) {
        count = PZ_READ_STRING_BYTES;
        for (int i = 0; i < 3 && (text[count] & 0xc0) == 0x80; i++)
            count--;
    }
    return append(text, count, "\xe2\x80\xa6");
}

static pz_string string_of(const pz_hook_value *value, const uint64_t *frame, char *text)
{
    uint64_t parts[2] = {frame[value->place], SIZE_MAX};

    if (value->form == PZ_FORM_COUNTED_STRING && (parts[1] = frame[value->length_place]) == 0)
        return (pz_string){text, 0};
    if (parts[0] == 0)
        return (pz_string){NULL, 0};
    if (value->form == PZ_FORM_STRING_OBJECT &&
        read_memory(parts[0], parts, sizeof parts) != sizeof parts)
        parts[0] = 0;
    return (pz_string){text, read_string(parts[0], parts[1], text)};
}

void pz_read_values_of(const pz_hook_event *event, const uint64_t *frame, pz_read_values *out)
{
    out->text_bytes = out->start_ticks = out->end_ticks = 0;
    for (size_t i = 0; i < event->count; i++) {
        const pz_hook_value *value = &event->values[i];
        pz_datum *datum = &out->values[i];

        if (value->form == PZ_FORM_INTEGER) {
            datum->uint = frame[value->place];
        } else if (value->form == PZ_FORM_DOUBLE) {
            datum->uint = word_at(value->place, frame);
        } else if (value->form == PZ_FORM_FLOAT) {
            datum->uint = widen_float((uint32_t)word_at(value->place, frame));
        } else {
            out->start_ticks = out->start_ticks ? out->start_ticks : __builtin_ia32_rdtsc();
            datum->string = string_of(value, frame, out->text + out->text_bytes);
            out->end_ticks = __builtin_ia32_rdtsc();
            out->text_bytes += datum->string.bytes;
        }
    }
}
