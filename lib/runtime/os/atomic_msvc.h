/* SPDX-License-Identifier: MIT */
/* atomic.h for MSVC 17.9 or later on x86-64, where a volatile access acquires or releases. */
#ifndef PZ_RUNTIME_OS_ATOMIC_MSVC_H
#define PZ_RUNTIME_OS_ATOMIC_MSVC_H

#if !defined(_M_X64) || defined(_M_ARM64EC)
#error "With MSVC, libperfzone builds only for x86-64"
#endif

#include <intrin.h>
#include <stdbool.h>
#include <stdint.h>

static inline bool pz_swap_if_sized(volatile void *at, size_t bytes, int64_t expected,
                                    int64_t value)
{
    return bytes == 8
               ? _InterlockedCompareExchange64(at, value, expected) == expected
               : _InterlockedCompareExchange(at, (long)value, (long)expected) == (long)expected;
}

static inline int64_t pz_swap_sized(volatile void *at, size_t bytes, int64_t value)
{
    return bytes == 8 ? _InterlockedExchange64(at, value) : _InterlockedExchange(at, (long)value);
}

static inline int64_t pz_add_sized(volatile void *at, size_t bytes, int64_t amount)
{
    return bytes == 8 ? _InterlockedExchangeAdd64(at, amount)
                      : _InterlockedExchangeAdd(at, (long)amount);
}

#define pz_peek(at) (*(__typeof__(*(at)) volatile *)(at))
#define pz_poke(at, value) ((void)(pz_peek(at) = (value)))
#define pz_load(at) pz_peek(at)
#define pz_store(at, value) pz_poke(at, value)

#define pz_swap_if(at, expected, value)                                                            \
    pz_swap_if_sized(at, sizeof *(at), (int64_t)(expected), (int64_t)(value))
#define pz_swap(at, value) ((__typeof__(*(at)))pz_swap_sized(at, sizeof *(at), (int64_t)(value)))
#define pz_add(at, amount) ((__typeof__(*(at)))pz_add_sized(at, sizeof *(at), (int64_t)(amount)))

#define pz_compiler_barrier() _ReadWriteBarrier()

#define PZ_CALLER() ((uintptr_t)_ReturnAddress())
#define PZ_STACK_ADDRESS() ((uintptr_t)_AddressOfReturnAddress())
#define PZ_COLD __declspec(noinline)
#define PZ_USED
#define PZ_RACES_HARMLESSLY
#define PZ_THREAD_LOCAL __declspec(thread)
#define PZ_INTERNAL

#endif
