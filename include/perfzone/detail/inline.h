/* SPDX-License-Identifier: MIT */
/*
 * The part of the runtime that is compiled into programs. Include perfzone.h, not this file.
 */
#ifndef PERFZONE_DETAIL_INLINE_H
#define PERFZONE_DETAIL_INLINE_H

#ifdef __cplusplus
#define PZ_CAST_(type, value) static_cast<type>(value)
extern "C" {
#else
#define PZ_CAST_(type, value) ((type)(value))
#endif

/* The head of every event. The tag is 0 for a zone's end and a site's id for its begin. */
typedef struct pz_word {
    uint32_t ticks_low;
    uint32_t tag;
} pz_word;

/* Where a thread writes. It lies in the buffer, where the sender reads `cursor`. */
typedef struct pz_lane {
    pz_word *cursor;
    pz_word *limit;
    uint32_t ticks_high; /* what the words leave out; a mismatch sends the event to the library */
} pz_lane;

/* A thread's hold on the recording. It outlives the buffer, so that stopping cannot race. */
typedef struct pz_writer_head {
    int64_t top; /* the innermost open zone; 0 before the first event; -1 during an event */
    pz_lane *lane;
} pz_writer_head;

#if defined(__GNUC__) || defined(__clang__)
#define PZ_INLINE_ static inline __attribute__((always_inline, no_instrument_function, unused))
#define PZ_MEMBER_ __attribute__((always_inline, no_instrument_function))
#else
#define PZ_INLINE_ static __forceinline
#define PZ_MEMBER_
#endif

#if defined(__GNUC__) && defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__)) &&    \
    !defined(PERFZONE_NO_INLINE)

#define PZ_HAS_INLINE_PATH_ 1

/* 0 while nothing records; otherwise the lowest site id that the current recording knows. */
PZ_API extern uint32_t pz_gate;
PZ_API extern __thread pz_writer_head *pz_this_writer __attribute__((tls_model("initial-exec")));

#define PZ_ACTIVE_() (__atomic_load_n(&pz_gate, __ATOMIC_RELAXED) != 0)

/* The first gives 0 if the second has to do the job. */
PZ_API pz_zone pz_zone_begin_words(pz_site *site, uint32_t gate, uint64_t a, uint64_t b, uint64_t c,
                                   uint64_t d);
PZ_API pz_zone pz_zone_begin_words_fully(pz_site *site, const char *format, uint64_t a, uint64_t b,
                                         uint64_t c, uint64_t d);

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

/* Write one word and make `next` the innermost zone, or return 0 having changed nothing. */
PZ_INLINE_ int pz_inline_put(pz_writer_head *writer, uint32_t tag, int64_t top, int64_t next)
{
    uint32_t low;
    uint32_t high;
    pz_lane *lane;
    pz_word *word;

    __atomic_store_n(&writer->top, -1, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    lane = __atomic_load_n(&writer->lane, __ATOMIC_RELAXED);
    word = lane->cursor;
    pz_inline_ticks(&low, &high);
    if (__builtin_expect(word >= lane->limit, 0) || __builtin_expect(high != lane->ticks_high, 0)) {
        __atomic_store_n(&writer->top, top, __ATOMIC_RELEASE);
        return 0;
    }
    word->ticks_low = low;
    word->tag = tag;
    __atomic_store_n(&lane->cursor, word + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&writer->top, next, __ATOMIC_RELEASE);
    return 1;
}

PZ_INLINE_ pz_zone pz_inline_begin(pz_site *site)
{
    uint32_t gate = __atomic_load_n(&pz_gate, __ATOMIC_RELAXED);
    if (gate != 0) {
        uint32_t id = __atomic_load_n(&site->inline_id, __ATOMIC_ACQUIRE);
        pz_writer_head *writer = pz_this_writer;
        int64_t top = __atomic_load_n(&writer->top, __ATOMIC_RELAXED);
        if (__builtin_expect(id >= gate && top > 0 && pz_inline_put(writer, id, top, top + 1), 1))
            return PZ_CAST_(pz_zone, top + 1);
        return pz_zone_begin(site);
    }
    return 0;
}

PZ_INLINE_ void pz_inline_end(const pz_zone *zone)
{
    if (*zone != 0) {
        pz_writer_head *writer = pz_this_writer;
        int64_t top = __atomic_load_n(&writer->top, __ATOMIC_RELAXED);
        if (__builtin_expect(PZ_CAST_(pz_zone, top) != *zone, 0) ||
            !pz_inline_put(writer, 0, top, top - 1))
            pz_zone_end(*zone);
    }
}

PZ_INLINE_ pz_zone pz_inline_begin_values(pz_site *site, const char *format, uint64_t a, uint64_t b,
                                          uint64_t c, uint64_t d)
{
    uint32_t gate = __atomic_load_n(&pz_gate, __ATOMIC_RELAXED);
    pz_zone zone = gate != 0 ? pz_zone_begin_words(site, gate, a, b, c, d) : 0;
    return __builtin_expect(zone != 0, 1) ? zone
                                          : pz_zone_begin_words_fully(site, format, a, b, c, d);
}

#else

#define PZ_ACTIVE_() (pz_is_recording() != 0)

PZ_INLINE_ pz_zone pz_inline_begin(pz_site *site)
{
    return pz_zone_begin(site);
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
#define PZ_SITE_(site, kind, flags, group, name)                                                   \
    static pz_site site = {name, __func__, __FILE__, group, __LINE__, kind, flags, 0, 0, 0, 0}
#define PZ_SITE_OF_(zone) PZ_JOIN_(zone, _pz_site)

#define PZ_SCOPED_(zone, flags, group, name)                                                       \
    PZ_SITE_(PZ_SITE_OF_(zone), PZ_SITE_ZONE, flags, group, name);                                 \
    PZ_GUARD_(zone, pz_inline_begin(&PZ_SITE_OF_(zone)))
#define PZ_SCOPEDF_(zone, flags, group, name, ...)                                                 \
    PZ_SITE_(PZ_SITE_OF_(zone), PZ_SITE_ZONE, flags, group, name);                                 \
    PZ_GUARD_(zone, PZ_ACTIVE_() ? PZ_OPEN_WITH_VALUES_(&PZ_SITE_OF_(zone), __VA_ARGS__) : 0)
#define PZ_SCOPED_NAMED_(zone, text) PZ_GUARD_(zone, PZ_ACTIVE_() ? pz_zone_begin_named(text) : 0)

#define PZ_BEGIN_(zone, flags, group, name)                                                        \
    PZ_SITE_(PZ_SITE_OF_(zone), PZ_SITE_ZONE, flags, group, name);                                 \
    pz_zone zone = pz_inline_begin(&PZ_SITE_OF_(zone))
#define PZ_BEGINF_(zone, flags, group, name, ...)                                                  \
    PZ_SITE_(PZ_SITE_OF_(zone), PZ_SITE_ZONE, flags, group, name);                                 \
    pz_zone zone = PZ_ACTIVE_() ? PZ_OPEN_WITH_VALUES_(&PZ_SITE_OF_(zone), __VA_ARGS__) : 0
#define PZ_END_(zone) (pz_inline_end(&(zone)), (void)((zone) = 0))

#define PZ_EVENT_(kind, name, call)                                                                \
    do {                                                                                           \
        PZ_SITE_(pz_site_, kind, 0, NULL, name);                                                   \
        if (PZ_ACTIVE_())                                                                          \
            call;                                                                                  \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
