/* SPDX-License-Identifier: MIT */
/*
 * There is no MSVC on Linux. Included first, this makes `clang -fms-extensions` take the library's
 * branches for MSVC and refuse what only GCC and clang have. The system's headers need those
 * things, so they all come before the disguise.
 */
#include <winsock2.h>

#include <windows.h>

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <evntcons.h>
#include <float.h>
#include <intrin.h>
#include <inttypes.h>
#include <limits.h>
#include <lz4.h>
#include <math.h>
#include <mstcpip.h>
#include <psapi.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <ws2tcpip.h>

#undef __GNUC__
#undef __clang__
#undef __MINGW32__
#undef __x86_64__
#undef __forceinline
#define __INTRIN_H /* clang's own, which clashes with mingw-w64's */
#define _MSC_VER 1939
void *_ReturnAddress(void);
void *_AddressOfReturnAddress(void);

#pragma GCC poison __attribute__ __asm__ __thread __int128 __extension__ ssize_t strcasecmp
#pragma GCC poison __atomic_load_n __atomic_store_n __atomic_fetch_add __atomic_add_fetch
#pragma GCC poison __atomic_exchange_n __atomic_compare_exchange_n __atomic_thread_fence
#pragma GCC poison __builtin_expect __builtin_clz __builtin_clzll __builtin_ctz __builtin_ctzll
#pragma GCC poison __builtin_popcount __builtin_popcountll __builtin_prefetch __builtin_bswap64
#pragma GCC poison __builtin_frame_address __builtin_return_address __builtin_ia32_rdtsc
#pragma GCC poison __builtin_add_overflow __builtin_mul_overflow __builtin_unreachable
