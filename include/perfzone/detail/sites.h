/* SPDX-License-Identifier: MIT */
/*
 * How a macro gets its pz_site. Include perfzone.h, not this file.
 *
 * A place whose name, group and format are constants is "fixed". It keeps one site, which starts
 * as zeros and is filled in at its first use. Any other place fills in a site on the stack at each
 * call, and the library finds its id by the text.
 */
#ifndef PERFZONE_DETAIL_SITES_H
#define PERFZONE_DETAIL_SITES_H

/* The macros' own bits of pz_site.flags. */
#define PZ_SITE_VARIES_ 0x80U    /* the site lasts for one call */
#define PZ_SITE_SIGNATURE_ 0x40U /* the name is a C++ function's whole signature */

#ifdef __cplusplus
extern "C" {
#endif

/* `numbers` is the line, the kind and the flags, from pz_inline_numbers(). */
PZ_API void pz_site_describe(pz_site *site, const char *name, const char *function,
                             const char *file, const char *group, uint64_t numbers);

#ifdef __cplusplus
}
#endif

PZ_INLINE_ uint64_t pz_inline_numbers(int fixed, long line, int kind, unsigned flags)
{
    uint64_t all_flags = flags | (fixed ? 0U : PZ_SITE_VARIES_);
    return PZ_CAST_(uint64_t, line) | PZ_CAST_(uint64_t, kind) << 28 | all_flags << 32;
}

PZ_INLINE_ pz_site *pz_inline_site(pz_site *site, const char *name, const char *function,
                                   const char *file, const char *group, uint64_t numbers)
{
#ifdef PZ_HAS_INLINE_PATH_
    if (__builtin_expect(!__atomic_load_n(&site->file, __ATOMIC_ACQUIRE), 0))
#endif
        pz_site_describe(site, name, function, file, group, numbers);
    return site;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `place` is a name being declared. */

#if !defined(__GNUC__) && !defined(__clang__)
#define PZ_IS_CONSTANT_(text) (#text[0] == '"' && #text[sizeof(#text) - 2] == '"')
#define PZ_IS_FIXED_(flags, group, name) (PZ_IS_CONSTANT_(group) & PZ_IS_CONSTANT_(name))
#else
/* The first test accepts a literal, and the second an array whose text the compiler knows. */
#ifdef __cplusplus
#define PZ_IS_CONSTANT_(text)                                                                      \
    (__builtin_constant_p(text) | __builtin_constant_p(*(1 ? (text) : "")))
#else
#define PZ_IS_CONSTANT_(text)                                                                      \
    (__builtin_constant_p(text) |                                                                  \
     (PZ_IS_ARRAY_(text) & __builtin_constant_p(__builtin_strlen(                                  \
                               __builtin_choose_expr(PZ_IS_ARRAY_(text), text, "")))))
#define PZ_IS_ARRAY_(text) __builtin_types_compatible_p(__typeof__(text), const char[])
#endif
#define PZ_IS_FIXED_(flags, group, name)                                                           \
    (__builtin_constant_p(flags) & PZ_IS_CONSTANT_(group) & PZ_IS_CONSTANT_(name))
#endif

/* `place##_pz_fixed` is settled before inlining, which can make a parameter look constant. */
#ifdef __cplusplus

/*
 * A static variable in an inline function would be shared by the whole process under its mangled
 * name, and would keep a plug-in from unloading. This one belongs to its source file alone.
 */
template <class Tag> PZ_INLINE_ pz_site *pz_inline_kept_site(Tag)
{
    static pz_site site;
    return &site;
}

PZ_INLINE_ pz_site *pz_inline_passing_site(pz_site &&site)
{
    return &site;
}

#define PZ_DECLARE_(place, fixed) constexpr int place##_pz_fixed = (fixed)
#define PZ_STORAGE_(place)                                                                         \
    (place##_pz_fixed != 0 ? pz_inline_kept_site([] {}) : pz_inline_passing_site(pz_site()))

#else

#define PZ_DECLARE_(place, fixed)                                                                  \
    static pz_site place##_pz_site;                                                                \
    static const int place##_pz_fixed = (fixed)
#define PZ_STORAGE_(place) (place##_pz_fixed != 0 ? &place##_pz_site : &(pz_site){.line = 0})

#endif

/* The arguments of pz_inline_site(), for a place that PZ_DECLARE_ has declared. */
#define PZ_PLACE_(place, kind, flags, group, name)                                                 \
    PZ_STORAGE_(place), name, __func__, __FILE__, group,                                           \
        pz_inline_numbers(place##_pz_fixed, __LINE__, kind, flags)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
