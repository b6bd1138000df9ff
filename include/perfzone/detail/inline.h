/* SPDX-License-Identifier: MIT */
/*
 * The part of the runtime that is compiled into programs. Include perfzone.h, not this file.
 */
#ifndef PERFZONE_DETAIL_INLINE_H
#define PERFZONE_DETAIL_INLINE_H

#if defined(__GNUC__) || defined(__clang__)
#define PZ_INLINE_ static inline __attribute__((always_inline, no_instrument_function, unused))
#define PZ_MEMBER_ __attribute__((always_inline, no_instrument_function))
#else
#define PZ_INLINE_ static __forceinline
#define PZ_MEMBER_
#endif

/* ThreadSanitizer would see the inline path's stores, but not how the library orders them. */
#ifdef __SANITIZE_THREAD__
#define PZ_THREAD_SANITIZER_ 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define PZ_THREAD_SANITIZER_ 1
#endif
#endif

#if defined(__GNUC__) && defined(__linux__) && defined(__LP64__) &&                                \
    (defined(__x86_64__) || defined(__aarch64__)) && !defined(PERFZONE_NO_INLINE) &&               \
    (!defined(PZ_THREAD_SANITIZER_) || defined(PZ_LIBRARY_IS_SANITIZED_))
#define PZ_HAS_INLINE_PATH_ 1
#endif

#include "sites.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The head of every event. The tag is 0 for a zone's end and a site's id for its begin. */
typedef struct pz_word {
    uint32_t ticks_low;
    uint32_t tag;
} pz_word;

/* Where a thread writes. It lies in the buffer, where the sender reads `cursor`. */
typedef struct pz_window {
    pz_word *cursor;
    pz_word *limit;
    uint32_t ticks_high; /* what the words leave out; a mismatch sends the event to the library */
} pz_window;

/*
 * A pz_zone names one call. From its high bits to its low, it holds a serial number, the number of
 * its thread's writer, four bits that are 0, and its depth plus 1. A zone is open as long as its
 * thread's stack of open zones has it at that depth, so a late or repeated end matches nothing.
 */
#define PZ_ZONE_STEP_ ((UINT64_C(1) << 35) + 1) /* the next serial number, one level deeper */
#define PZ_INLINE_DEPTH_ 48                     /* the library keeps the zones below these */
#define PZ_BUSY_ UINT64_MAX
/* One of the four bits: a zone that is not recorded may be open inside this one. */
#define PZ_ENTRY_HIDES_ (UINT64_C(1) << 19)

/* A thread's state in the recording. It outlives the buffer, so that stopping cannot race. */
typedef struct pz_writer_head {
    /* As a pz_zone: the latest serial number and the present depth. 0 before the thread's first
     * event, and PZ_BUSY_ during one. */
    uint64_t top;
    pz_window *window;
    pz_zone open[PZ_INLINE_DEPTH_]; /* outermost first; the library may set the four bits */
} pz_writer_head;

/*
 * For detail/coroutines.hpp. Both give the id of the coroutine's fiber, or 0: the first if
 * the guard has started one, and the second if the thread has left one.
 */
PZ_API uint64_t pz_coroutine_begin(uintptr_t guard, uintptr_t stack_frame, const char *function,
                                   const char *variable, uint32_t line);
PZ_API uint64_t pz_coroutine_suspend(uintptr_t frame, uintptr_t awaiter, const char *function);

/* Neither 0 nor PZ_BUSY_ has a depth that a zone can have. */
PZ_INLINE_ uint32_t pz_inline_depth(uint64_t zone)
{
    return PZ_CAST_(uint16_t, zone - 1);
}

#ifdef PZ_HAS_INLINE_PATH_

/* 0 while nothing records; otherwise the lowest site id that the current recording knows. */
PZ_API extern uint32_t pz_gate;
PZ_API extern __thread pz_writer_head *pz_this_writer __attribute__((tls_model("initial-exec")));

#define PZ_ACTIVE_() (__atomic_load_n(&pz_gate, __ATOMIC_RELAXED) != 0)

/* Compilers keep a thread-local's address across calls, but a fiber can change threads in one. */
PZ_INLINE_ pz_writer_head *pz_inline_writer(void)
{
    pz_writer_head *writer;
#ifdef __x86_64__
    __asm__ __volatile__("{movq pz_this_writer@gottpoff(%%rip), %0; movq %%fs:(%0), %0"
                         "|mov %0, QWORD PTR pz_this_writer@gottpoff[rip];"
                         " mov %0, QWORD PTR fs:[%0]}"
                         : "=r"(writer));
#else
    uint64_t offset;
    __asm__ __volatile__("mrs %0, tpidr_el0\n\t"
                         "adrp %1, :gottprel:pz_this_writer\n\t"
                         "ldr %1, [%1, #:gottprel_lo12:pz_this_writer]\n\t"
                         "ldr %0, [%0, %1]"
                         : "=r"(writer), "=r"(offset));
#endif
    return writer;
}

PZ_INLINE_ void pz_inline_ticks(uint32_t *low, uint32_t *high)
{
#ifdef __x86_64__
    __asm__ __volatile__("rdtsc" : "=a"(*low), "=d"(*high));
#else
    uint64_t ticks;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
    *low = PZ_CAST_(uint32_t, ticks);
    *high = PZ_CAST_(uint32_t, ticks >> 32);
#endif
}

/* Write one word and leave the writer busy; or return 0, having changed nothing. */
PZ_INLINE_ int pz_inline_put(pz_writer_head *writer, uint32_t tag, uint64_t top)
{
    uint32_t low;
    uint32_t high;
    pz_window *window;
    pz_word *word;

    __atomic_store_n(&writer->top, PZ_BUSY_, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    window = __atomic_load_n(&writer->window, __ATOMIC_RELAXED);
    word = window->cursor;
    pz_inline_ticks(&low, &high);
    if (__builtin_expect(word >= window->limit, 0) ||
        __builtin_expect(high != window->ticks_high, 0)) {
        __atomic_store_n(&writer->top, top, __ATOMIC_RELEASE);
        return 0;
    }
    word->ticks_low = low;
    word->tag = tag;
    __atomic_store_n(&window->cursor, word + 1, __ATOMIC_RELEASE);
    return 1;
}

PZ_INLINE_ int pz_inline_try_begin(pz_writer_head *writer, uint64_t top, uint32_t id, uint32_t gate)
{
    return __builtin_expect(id >= gate, 1) &&
           __builtin_expect(pz_inline_depth(top) < PZ_INLINE_DEPTH_, 1) &&
           pz_inline_put(writer, id, top);
}

/* A begin has been written. Put its zone on the stack, and end the writer's busy time. */
PZ_INLINE_ pz_zone pz_inline_push(pz_writer_head *writer, uint64_t top)
{
    /* With a variable for the sum, -Wclobbered would object in callers of setjmp. */
    __atomic_store_n(&writer->open[pz_inline_depth(top)], top + PZ_ZONE_STEP_, __ATOMIC_RELAXED);
    __atomic_store_n(&writer->top, top + PZ_ZONE_STEP_, __ATOMIC_RELEASE);
    return top + PZ_ZONE_STEP_;
}

PZ_INLINE_ pz_zone pz_inline_begin(pz_site *site, const char *name, const char *function,
                                   const char *file, const char *group, uint64_t numbers)
{
    uint32_t gate = __atomic_load_n(&pz_gate, __ATOMIC_RELAXED);
    if (gate != 0) {
        uint32_t id = __atomic_load_n(&site->inline_id, __ATOMIC_ACQUIRE);
        pz_writer_head *writer = pz_inline_writer();
        uint64_t top = __atomic_load_n(&writer->top, __ATOMIC_RELAXED);
        if (__builtin_expect(pz_inline_try_begin(writer, top, id, gate), 1))
            return pz_inline_push(writer, top);
        return pz_zone_begin(pz_inline_site(site, name, function, file, group, numbers));
    }
    return 0;
}

PZ_INLINE_ void pz_inline_end(const pz_zone *zone)
{
    if (*zone != 0) {
        pz_writer_head *writer = pz_inline_writer();
        uint64_t top = __atomic_load_n(&writer->top, __ATOMIC_RELAXED);
        uint32_t innermost = pz_inline_depth(top - 1);
        if (__builtin_expect(innermost < PZ_INLINE_DEPTH_ &&
                                 __atomic_load_n(&writer->open[innermost], __ATOMIC_RELAXED) ==
                                     *zone &&
                                 pz_inline_put(writer, 0, top),
                             1))
            __atomic_store_n(&writer->top, top - 1, __ATOMIC_RELEASE);
        else
            pz_zone_end(*zone);
    }
}

PZ_INLINE_ pz_zone pz_inline_begin_at(pz_site *site)
{
    uint32_t gate = __atomic_load_n(&pz_gate, __ATOMIC_RELAXED);
    if (gate != 0) {
        uint32_t id = __atomic_load_n(&site->inline_id, __ATOMIC_ACQUIRE);
        pz_writer_head *writer = pz_inline_writer();
        uint64_t top = __atomic_load_n(&writer->top, __ATOMIC_RELAXED);
        if (__builtin_expect(pz_inline_try_begin(writer, top, id, gate), 1))
            return pz_inline_push(writer, top);
        return pz_zone_begin(site);
    }
    return 0;
}

#else

#define PZ_ACTIVE_() (pz_is_recording() != 0)
#define pz_inline_begin_at pz_zone_begin

PZ_INLINE_ pz_zone pz_inline_begin(pz_site *site, const char *name, const char *function,
                                   const char *file, const char *group, uint64_t numbers)
{
    return pz_zone_begin(pz_inline_site(site, name, function, file, group, numbers));
}

PZ_INLINE_ void pz_inline_end(const pz_zone *zone)
{
    if (*zone != 0)
        pz_zone_end(*zone);
}

#endif

#ifdef __cplusplus
}

class pz_inline_scope
{
  public:
    PZ_MEMBER_ explicit pz_inline_scope(pz_zone zone) : zone_(zone)
    {
    }
    PZ_MEMBER_ ~pz_inline_scope()
    {
        pz_inline_end(&zone_);
    }
    pz_inline_scope(const pz_inline_scope &) = delete;
    pz_inline_scope &operator=(const pz_inline_scope &) = delete;

  private:
    pz_zone zone_;
};

#define PZ_GUARD_(zone, begin) const pz_inline_scope zone(begin)
#elif defined(_MSC_VER) && !defined(__clang__)
#define PZ_GUARD_(zone, begin)                                                                     \
    _Static_assert(0, "with MSVC, scoped zones need C++; in C use PZ_BEGIN and PZ_END")
#else
#define PZ_GUARD_(zone, begin)                                                                     \
    const pz_zone zone __attribute__((cleanup(pz_inline_end), unused)) = begin
#endif

#include "values.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): several arguments are names being declared. */
#define PZ_OPEN_(zone, flags, group, name)                                                         \
    (zone##_pz_fixed != 0 ? 1 : PZ_ACTIVE_())                                                      \
        ? pz_inline_begin(PZ_PLACE_(zone, PZ_SITE_ZONE, flags, group, name))                       \
        : 0
#define PZ_OPENF_(zone, flags, group, name, ...)                                                   \
    PZ_ACTIVE_()                                                                                   \
    ? PZ_OPEN_WITH_VALUES_(pz_inline_site(PZ_PLACE_(zone, PZ_SITE_ZONE, flags, group, name)),      \
                           __VA_ARGS__)                                                            \
    : 0

#define PZ_SCOPED_(zone, fixed, flags, group, name)                                                \
    PZ_DECLARE_(zone, fixed);                                                                      \
    PZ_GUARD_(zone, PZ_OPEN_(zone, flags, group, name))
#define PZ_SCOPEDF_(zone, fixed, flags, group, name, ...)                                          \
    PZ_DECLARE_(zone, PZ_WITH_FORMAT_(fixed, __VA_ARGS__));                                        \
    PZ_GUARD_(zone, PZ_OPENF_(zone, flags, group, name, __VA_ARGS__))
#define PZ_SCOPED_AT_(zone, site) PZ_GUARD_(zone, pz_inline_begin_at(site))
#define PZ_SCOPED_NAMED_(zone, text) PZ_GUARD_(zone, PZ_ACTIVE_() ? pz_zone_begin_named(text) : 0)

#define PZ_BEGIN_(zone, flags, group, name)                                                        \
    PZ_DECLARE_(zone, PZ_IS_FIXED_(flags, group, name));                                           \
    pz_zone zone = PZ_OPEN_(zone, flags, group, name)
#define PZ_BEGINF_(zone, flags, group, name, ...)                                                  \
    PZ_DECLARE_(zone, PZ_WITH_FORMAT_(PZ_IS_FIXED_(flags, group, name), __VA_ARGS__));             \
    pz_zone zone = PZ_OPENF_(zone, flags, group, name, __VA_ARGS__)
#define PZ_END_(zone) (pz_inline_end(&(zone)), PZ_CAST_(void, (zone) = 0))

/* `call` uses PZ_SITE_WITH_. An event with no format gives "" for the rest. */
#define PZ_EVENT_WITH_(flags, name, call, ...)                                                     \
    do {                                                                                           \
        PZ_DECLARE_(pz_event, PZ_WITH_FORMAT_(PZ_IS_FIXED_(flags, "", name), __VA_ARGS__));        \
        if (PZ_ACTIVE_())                                                                          \
            call;                                                                                  \
    } while (0)
#define PZ_ALWAYS_(name, call)                                                                     \
    do {                                                                                           \
        PZ_DECLARE_(pz_event, PZ_IS_FIXED_(0, "", name));                                          \
        call;                                                                                      \
    } while (0)
#define PZ_SITE_WITH_(kind, flags, name) pz_inline_site(PZ_PLACE_(pz_event, kind, flags, "", name))
#define PZ_IF_ACTIVE_(call) (PZ_ACTIVE_() ? (call) : PZ_CAST_(void, 0))

#define PZ_EXPAND_(tokens)                                                                         \
    tokens /* MSVC's old preprocessor splits __VA_ARGS__ only on a rescan                          \
            */
#define PZ_FIRST_IS_CONSTANT_(first, ...) PZ_IS_CONSTANT_(first)
#define PZ_WITH_FORMAT_(fixed, ...) ((fixed)&PZ_EXPAND_(PZ_FIRST_IS_CONSTANT_(__VA_ARGS__, 0)))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
