/* SPDX-License-Identifier: MIT */
/*
 * Sites made at run time, for scripts and for bindings to other languages. Nothing here is
 * variadic, and strings have a length, so they need not end in NUL. perfzone.h's rules hold here
 * too.
 */
#ifndef PERFZONE_DYNAMIC_H
#define PERFZONE_DYNAMIC_H

#include "perfzone.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PZ_SITE_ARGUMENTS_MAX 16

typedef struct pz_string {
    const char *text; /* may be NULL */
    size_t bytes;
} pz_string;

typedef enum pz_type {
    PZ_TYPE_INT = 0,
    PZ_TYPE_UINT = 1,
    PZ_TYPE_DOUBLE = 2,
    PZ_TYPE_STRING = 3,
    PZ_TYPE_POINTER = 4 /* given as `uint` */
} pz_type;

/** The value of one argument. Its site says which member holds. */
typedef union pz_datum {
    int64_t integer;
    uint64_t uint;
    double real;
    pz_string string;
} pz_datum;

typedef struct pz_argument_spec {
    /* 47 bytes are kept, and ASCII other than letters, digits, `_`, `.` and `-` becomes `_`.
     * With no name, it is arg0, arg1... and its text is the value alone. */
    pz_string name;
    uint32_t type; /* a pz_type */
} pz_argument_spec;

typedef struct pz_site_spec {
    uint32_t struct_bytes; /* sizeof(pz_site_spec); new fields go last, zero means default */
    uint32_t kind;         /* a pz_site_kind */
    uint32_t flags;        /* as in pz_site */
    uint32_t line;
    pz_string name, function, file, group;
    const pz_argument_spec *arguments;
    size_t argument_count; /* those past PZ_SITE_ARGUMENTS_MAX are left out */
} pz_site_spec;

#ifndef PERFZONE_DISABLE

/**
 * The site that `spec` describes. It belongs to the library and lasts as long as the process,
 * through any number of recordings. Equal specs give the same site. Use it with any call that takes
 * a site of its kind. It works while nothing records, but not in a signal handler.
 *
 * It never gives NULL. An invalid spec gives a site named "(invalid site)", and once sites fill
 * 64 MiB, new ones share the name "(too many sites)". Those two record no arguments.
 */
PZ_API pz_site *pz_site_make(const pz_site_spec *spec);

/* In these, `values` has one for each of the site's arguments. */

PZ_API pz_zone pz_zone_begin_with(pz_site *site, const pz_datum *values);
/**
 * Add arguments to `zone`, which is open on this thread or fiber, or is PZ_INNERMOST_ZONE. The
 * site's kind is PZ_SITE_VALUES. If the site has a name or a colour, the zone takes those too.
 */
PZ_API void pz_zone_add(pz_zone zone, pz_site *site, const pz_datum *values);
PZ_API void pz_message_with(pz_site *site, const pz_datum *values);
PZ_API void pz_async_begin_with(pz_site *site, uint64_t id, const pz_datum *values);

#else

PZ_INLINE_ pz_site *pz_site_make(const pz_site_spec *spec)
{
    static pz_site unused;
    (void)spec;
    return &unused;
}

PZ_INLINE_ pz_zone pz_zone_begin_with(pz_site *site, const pz_datum *values)
{
    (void)site, (void)values;
    return 0;
}

PZ_INLINE_ void pz_zone_add(pz_zone zone, pz_site *site, const pz_datum *values)
{
    (void)zone, (void)site, (void)values;
}

PZ_INLINE_ void pz_message_with(pz_site *site, const pz_datum *values)
{
    (void)site, (void)values;
}

PZ_INLINE_ void pz_async_begin_with(pz_site *site, uint64_t id, const pz_datum *values)
{
    (void)site, (void)id, (void)values;
}

#endif

#ifdef __cplusplus
}
#endif

/** A zone of a site from pz_site_make(), with no values, to the end of the scope. */
#define PZ_ZONE_AT(site) PZ_UNIQUE_(PZ_SCOPED_AT_, site)

#endif
