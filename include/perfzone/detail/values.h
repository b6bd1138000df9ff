/* SPDX-License-Identifier: MIT */
/*
 * Passes up to four of a zone's values as plain words, which is much faster than a variadic call.
 * Each is evaluated once, and the compiler still checks the format. Include perfzone.h instead.
 */
#ifndef PERFZONE_DETAIL_VALUES_H
#define PERFZONE_DETAIL_VALUES_H

#ifndef PZ_HAS_INLINE_PATH_

#define PZ_OPEN_WITH_VALUES_ pz_zone_beginf

#else

PZ_INLINE_ uint64_t pz_inline_word_of_real(double real)
{
    uint64_t word;
    __builtin_memcpy(&word, &real, sizeof word);
    return word;
}

#ifdef __cplusplus

extern "C++" {

template <typename Value> PZ_INLINE_ uint64_t pz_inline_word_of(Value value)
{
    return static_cast<uint64_t>(value);
}

template <typename Value> PZ_INLINE_ uint64_t pz_inline_word_of(Value *value)
{
    return reinterpret_cast<uintptr_t>(value);
}

PZ_INLINE_ uint64_t pz_inline_word_of(decltype(nullptr))
{
    return 0;
}

PZ_INLINE_ uint64_t pz_inline_word_of(float value)
{
    return pz_inline_word_of_real(static_cast<double>(value));
}

PZ_INLINE_ uint64_t pz_inline_word_of(double value)
{
    return pz_inline_word_of_real(value);
}

PZ_INLINE_ uint64_t pz_inline_word_of(long double value)
{
    return pz_inline_word_of_real(static_cast<double>(value));
}

template <typename A = int, typename B = int, typename C = int, typename D = int>
PZ_INLINE_ pz_zone pz_inline_open(pz_site *site, const char *format, A a = 0, B b = 0, C c = 0,
                                  D d = 0)
{
    return pz_inline_begin_values(site, format, pz_inline_word_of(a), pz_inline_word_of(b),
                                  pz_inline_word_of(c), pz_inline_word_of(d));
}

template <typename A, typename B, typename C, typename D, typename E, typename... More>
PZ_INLINE_ pz_zone pz_inline_open(pz_site *site, const char *format, A a, B b, C c, D d, E e,
                                  More... more)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
#pragma GCC diagnostic ignored "-Wdouble-promotion"
    return pz_zone_beginf(site, format, a, b, c, d, e, more...);
#pragma GCC diagnostic pop
}
}

#define PZ_OPEN_WITH_VALUES_(site, ...)                                                            \
    (false ? pz_zone_beginf(nullptr, __VA_ARGS__) : pz_inline_open(site, __VA_ARGS__))

#else

/* Both branches must compile for every type, so each sees the value only if it is chosen. */
#define PZ_IF_REAL_(value, real, other)                                                            \
    __builtin_choose_expr(__builtin_classify_type(value) == __builtin_classify_type(0.0), real,    \
                          other)
#define PZ_WORD_(value)                                                                            \
    PZ_IF_REAL_(value, pz_inline_word_of_real((double)PZ_IF_REAL_(value, value, 0.0)),             \
                (uint64_t)PZ_IF_REAL_(value, 0, value))

#define PZ_OPEN_0_(site, format) pz_inline_begin_values(site, format, 0, 0, 0, 0)
#define PZ_OPEN_1_(site, format, a) pz_inline_begin_values(site, format, PZ_WORD_(a), 0, 0, 0)
#define PZ_OPEN_2_(site, format, a, b)                                                             \
    pz_inline_begin_values(site, format, PZ_WORD_(a), PZ_WORD_(b), 0, 0)
#define PZ_OPEN_3_(site, format, a, b, c)                                                          \
    pz_inline_begin_values(site, format, PZ_WORD_(a), PZ_WORD_(b), PZ_WORD_(c), 0)
#define PZ_OPEN_4_(site, format, a, b, c, d)                                                       \
    pz_inline_begin_values(site, format, PZ_WORD_(a), PZ_WORD_(b), PZ_WORD_(c), PZ_WORD_(d))

#define PZ_PICK_(site, format, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v,   \
                 w, x, chosen, ...)                                                                \
    chosen
#define PZ_OPENER_(many, ...)                                                                      \
    PZ_PICK_(__VA_ARGS__, many, many, many, many, many, many, many, many, many, many, many, many,  \
             many, many, many, many, many, many, many, many, PZ_OPEN_4_, PZ_OPEN_3_, PZ_OPEN_2_,   \
             PZ_OPEN_1_, PZ_OPEN_0_, 0)

#define PZ_OPEN_WITH_VALUES_(site, ...)                                                            \
    ((void)(0 && pz_zone_beginf(NULL, __VA_ARGS__)),                                               \
     PZ_OPENER_(pz_zone_beginf, 0, __VA_ARGS__)(site, __VA_ARGS__))

#endif
#endif
#endif
