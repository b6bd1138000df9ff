/* SPDX-License-Identifier: MIT */
/*
 * For programs built with ThreadSanitizer. It sees the library's calls of memcpy and the like, but
 * not the atomics that order them. So it is told to overlook the library's memory. Telling it of
 * the order instead would link the program's threads, and hide races of the program's own.
 */
#ifndef PZ_RUNTIME_OS_SANITIZER_H
#define PZ_RUNTIME_OS_SANITIZER_H

#include <stddef.h>

#if defined(__ELF__) && !defined(PZ_LIBRARY_IS_SANITIZED_)
#define PZ_WEAK __attribute__((weak, visibility("default")))
PZ_WEAK void AnnotateBenignRaceSized(const char *file, int line, const volatile void *memory,
                                     size_t bytes, const char *description);
PZ_WEAK void AnnotateIgnoreWritesBegin(const char *file, int line); /* it covers reads too */
PZ_WEAK void AnnotateIgnoreWritesEnd(const char *file, int line);

#define PZ_ANNOTATE(call, ...) ((call) ? (call)(__VA_ARGS__) : (void)0)
#else
#define PZ_ANNOTATE(call, ...) ((void)0)
#endif

#ifdef __ELF__
/* Not NULL only in a program with AddressSanitizer's or LeakSanitizer's allocator. */
__attribute__((weak, visibility("default"))) void __lsan_ignore_object(const void *memory);
#endif

#define pz_sanitizer_overlook(memory, bytes)                                                       \
    PZ_ANNOTATE(AnnotateBenignRaceSized, "", 0, memory, bytes, "perfzone")

/* Between these two, all that the calling thread touches is overlooked. */
#define pz_sanitizer_look_away() PZ_ANNOTATE(AnnotateIgnoreWritesBegin, "", 0)
#define pz_sanitizer_look_back() PZ_ANNOTATE(AnnotateIgnoreWritesEnd, "", 0)

#endif
