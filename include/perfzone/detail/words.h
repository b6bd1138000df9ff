/* SPDX-License-Identifier: MIT */
/*
 * Turns a macro's values into words and a layout. Include perfzone.h, not this file.
 *
 * PZ_PASS_(few, many, site, format, VALUES...) calls few(site, format, layout, words), or past
 * PZ_INLINE_VALUES_ values, many(site, format, VALUES...).
 */
#ifndef PERFZONE_DETAIL_WORDS_H
#define PERFZONE_DETAIL_WORDS_H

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

/* A bit for each of the types that is a string. */
template <typename... Values> struct pz_inline_strings {
    static constexpr unsigned bits = 0;
};
template <typename First, typename... Rest> struct pz_inline_strings<First, Rest...> {
    static constexpr unsigned bits = pz_inline_strings<Rest...>::bits << 1;
};
template <typename... Rest> struct pz_inline_strings<const char *, Rest...> {
    static constexpr unsigned bits = pz_inline_strings<Rest...>::bits << 1 | 1;
};
template <typename... Rest>
struct pz_inline_strings<char *, Rest...> : pz_inline_strings<const char *, Rest...> {
};

template <bool are_few> struct pz_inline_few {
};

#define PZ_TAKE_WORDS_(Result, function, many)                                                     \
    template <typename... Values>                                                                  \
    PZ_INLINE_ Result function##_of(pz_inline_few<false>, pz_site *site, const char *format,       \
                                    Values... values)                                              \
    {                                                                                              \
        return many(site, format, values...);                                                      \
    }                                                                                              \
    template <typename... Values>                                                                  \
    PZ_INLINE_ Result function##_of(pz_inline_few<true>, pz_site *site, const char *format,        \
                                    Values... values)                                              \
    {                                                                                              \
        const uint64_t words[] = {pz_inline_word_of(values)..., 0};                                \
        constexpr unsigned count = sizeof...(Values);                                              \
        return function(site, format, PZ_LAYOUT_(count, pz_inline_strings<Values...>::bits),       \
                        words);                                                                    \
    }                                                                                              \
    template <typename... Values>                                                                  \
    PZ_INLINE_ Result function##_of(pz_site *site, const char *format, Values... values)           \
    {                                                                                              \
        return function##_of(pz_inline_few<sizeof...(Values) <= PZ_INLINE_VALUES_>(), site,        \
                             format, values...);                                                   \
    }

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
#pragma GCC diagnostic ignored "-Wdouble-promotion"
PZ_TAKE_WORDS_(pz_zone, pz_inline_begin_values, pz_zone_beginf)
PZ_TAKE_WORDS_(void, pz_inline_add_values, PZ_ADD_MANY_)
#pragma GCC diagnostic pop
}

#define PZ_PASS_(few, many, site, ...)                                                             \
    (false ? many(nullptr, __VA_ARGS__) : few##_of(site, __VA_ARGS__))

#else

/* Both branches must compile for every type, so each sees the value only if it is chosen. */
#define PZ_IF_REAL_(value, real, other)                                                            \
    __builtin_choose_expr(__builtin_classify_type(value) == __builtin_classify_type(0.0), real,    \
                          other)
#define PZ_WORD_(value)                                                                            \
    PZ_IF_REAL_(value, pz_inline_word_of_real((double)PZ_IF_REAL_(value, value, 0.0)),             \
                (uint64_t)PZ_IF_REAL_(value, 0, value))
#define PZ_IS_TEXT_(value)                                                                         \
    (__extension__ _Generic(value, char * : 1U, const char * : 1U, default : 0U))

#define PZ_WORDS_0_(call, site, format) call(site, format, 0, NULL)
#define PZ_WORDS_1_(call, site, format, a)                                                         \
    call(site, format, PZ_LAYOUT_(1U, PZ_IS_TEXT_(a)), (const uint64_t[]){PZ_WORD_(a)})
#define PZ_WORDS_2_(call, site, format, a, b)                                                      \
    call(site, format, PZ_LAYOUT_(2U, PZ_IS_TEXT_(a) | PZ_IS_TEXT_(b) << 1),                       \
         (const uint64_t[]){PZ_WORD_(a), PZ_WORD_(b)})
#define PZ_WORDS_3_(call, site, format, a, b, c)                                                   \
    call(site, format, PZ_LAYOUT_(3U, PZ_IS_TEXT_(a) | PZ_IS_TEXT_(b) << 1 | PZ_IS_TEXT_(c) << 2), \
         (const uint64_t[]){PZ_WORD_(a), PZ_WORD_(b), PZ_WORD_(c)})
#define PZ_WORDS_4_(call, site, format, a, b, c, d)                                                \
    call(site, format,                                                                             \
         PZ_LAYOUT_(4U, PZ_IS_TEXT_(a) | PZ_IS_TEXT_(b) << 1 | PZ_IS_TEXT_(c) << 2 |               \
                            PZ_IS_TEXT_(d) << 3),                                                  \
         (const uint64_t[]){PZ_WORD_(a), PZ_WORD_(b), PZ_WORD_(c), PZ_WORD_(d)})
#define PZ_WORDS_5_(call, site, format, a, b, c, d, e)                                             \
    call(site, format,                                                                             \
         PZ_LAYOUT_(5U, PZ_IS_TEXT_(a) | PZ_IS_TEXT_(b) << 1 | PZ_IS_TEXT_(c) << 2 |               \
                            PZ_IS_TEXT_(d) << 3 | PZ_IS_TEXT_(e) << 4),                            \
         (const uint64_t[]){PZ_WORD_(a), PZ_WORD_(b), PZ_WORD_(c), PZ_WORD_(d), PZ_WORD_(e)})
#define PZ_WORDS_6_(call, site, format, a, b, c, d, e, f)                                          \
    call(site, format,                                                                             \
         PZ_LAYOUT_(6U, PZ_IS_TEXT_(a) | PZ_IS_TEXT_(b) << 1 | PZ_IS_TEXT_(c) << 2 |               \
                            PZ_IS_TEXT_(d) << 3 | PZ_IS_TEXT_(e) << 4 | PZ_IS_TEXT_(f) << 5),      \
         (const uint64_t[]){PZ_WORD_(a), PZ_WORD_(b), PZ_WORD_(c), PZ_WORD_(d), PZ_WORD_(e),       \
                            PZ_WORD_(f)})
#define PZ_WORDS_7_(call, site, format, a, b, c, d, e, f, g)                                       \
    call(site, format,                                                                             \
         PZ_LAYOUT_(7U, PZ_IS_TEXT_(a) | PZ_IS_TEXT_(b) << 1 | PZ_IS_TEXT_(c) << 2 |               \
                            PZ_IS_TEXT_(d) << 3 | PZ_IS_TEXT_(e) << 4 | PZ_IS_TEXT_(f) << 5 |      \
                            PZ_IS_TEXT_(g) << 6),                                                  \
         (const uint64_t[]){PZ_WORD_(a), PZ_WORD_(b), PZ_WORD_(c), PZ_WORD_(d), PZ_WORD_(e),       \
                            PZ_WORD_(f), PZ_WORD_(g)})
#define PZ_WORDS_8_(call, site, format, a, b, c, d, e, f, g, h)                                    \
    call(site, format,                                                                             \
         PZ_LAYOUT_(8U, PZ_IS_TEXT_(a) | PZ_IS_TEXT_(b) << 1 | PZ_IS_TEXT_(c) << 2 |               \
                            PZ_IS_TEXT_(d) << 3 | PZ_IS_TEXT_(e) << 4 | PZ_IS_TEXT_(f) << 5 |      \
                            PZ_IS_TEXT_(g) << 6 | PZ_IS_TEXT_(h) << 7),                            \
         (const uint64_t[]){PZ_WORD_(a), PZ_WORD_(b), PZ_WORD_(c), PZ_WORD_(d), PZ_WORD_(e),       \
                            PZ_WORD_(f), PZ_WORD_(g), PZ_WORD_(h)})

#define PZ_PICK_(format, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x,   \
                 chosen, ...)                                                                      \
    chosen
#define PZ_BY_COUNT_(many, ...)                                                                    \
    PZ_PICK_(__VA_ARGS__, many, many, many, many, many, many, many, many, many, many, many, many,  \
             many, many, many, many, PZ_WORDS_8_, PZ_WORDS_7_, PZ_WORDS_6_, PZ_WORDS_5_,           \
             PZ_WORDS_4_, PZ_WORDS_3_, PZ_WORDS_2_, PZ_WORDS_1_, PZ_WORDS_0_, 0)
#define PZ_CALLEE_(many, few, ...)                                                                 \
    PZ_PICK_(__VA_ARGS__, many, many, many, many, many, many, many, many, many, many, many, many,  \
             many, many, many, many, few, few, few, few, few, few, few, few, few, 0)
#define PZ_AS_THEY_ARE_(call, ...) call(__VA_ARGS__)

#define PZ_PASS_(few, many, site, ...)                                                             \
    ((void)(0 && pz_zone_beginf(NULL, __VA_ARGS__)),                                               \
     PZ_BY_COUNT_(PZ_AS_THEY_ARE_, __VA_ARGS__)(PZ_CALLEE_(many, few, __VA_ARGS__), site,          \
                                                __VA_ARGS__))

#endif
#endif
