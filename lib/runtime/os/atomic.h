/* SPDX-License-Identifier: MIT */
/*
 * Atomic access to plain 32- and 64-bit fields, and the few other things that compilers spell
 * differently. C11's _Atomic will not do: the same fields are in public headers that C++ reads.
 */
#ifndef PZ_RUNTIME_OS_ATOMIC_H
#define PZ_RUNTIME_OS_ATOMIC_H

#if defined(_MSC_VER) && !defined(__clang__)
#include "runtime/os/atomic_msvc.h"
#else

#define pz_peek(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define pz_poke(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
#define pz_load(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define pz_store(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)

/* These three are full barriers. The last two give the old value. */
#define pz_swap_if(at, expected, value) __sync_bool_compare_and_swap(at, expected, value)
#define pz_swap(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
#define pz_add(at, amount) __atomic_fetch_add(at, amount, __ATOMIC_SEQ_CST)

#define pz_compiler_barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#define PZ_CALLER() ((uintptr_t)__builtin_return_address(0))
#define PZ_STACK_ADDRESS() ((uintptr_t)__builtin_frame_address(0))
#define PZ_COLD __attribute__((noinline, cold))
#define PZ_USED __attribute__((used))
#define PZ_RACES_HARMLESSLY __attribute__((noinline, no_sanitize("thread")))

#ifdef _WIN32
#define PZ_THREAD_LOCAL __thread
#define PZ_INTERNAL
#else
/* The other models may allocate on first use, which a signal handler must not. */
#define PZ_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define PZ_INTERNAL __attribute__((visibility("hidden")))
#endif

#endif
#endif
