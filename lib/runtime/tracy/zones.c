/* SPDX-License-Identifier: MIT */
/* Tracy's source locations as sites, and what its markup adds to an open zone. */
#include <perfzone/detail/tracy.h>

#include "runtime/markup/zones.h"
#include "wire/text.h"

#define RECENT_BITS 14
#define STYLES_MAX 4096 /* names, and as many colours */
#define STYLE_PLACES (4 * STYLES_MAX)

/* By the address of the name. A hit is checked by its texts, since programs reuse such memory. */
static pz_site *recent[1 << RECENT_BITS];

/* Programs put counters in names and hashes in colours, so only this many become sites. */
static pz_site *styles[STYLE_PLACES];
static uint32_t name_count, colour_count;

static pz_string whole(const char *text)
{
    return (pz_string){text, text ? strlen(text) : 0};
}

/* Some callers count the NUL, or give a whole array. */
static pz_string up_to_nul(const char *text, size_t bytes)
{
    const char *nul = text ? memchr(text, 0, bytes) : NULL;
    return (pz_string){text, nul ? (size_t)(nul - text) : text ? bytes : 0};
}

static bool is_same(const char *kept, pz_string given)
{
    return (given.bytes == 0 || strncmp(kept, given.text, given.bytes) == 0) &&
           kept[given.bytes] == 0;
}

/* Making a site allocates, and the program's allocator may have markup. */
static pz_site *make(const pz_site_spec *spec)
{
    return pz_inside ? NULL : pz_site_make(spec);
}

static pz_site **recent_place(const char *name, const char *function, uint32_t line, uint32_t flags)
{
    uint64_t key = (uintptr_t)(name ? name : function) + ((uint64_t)(line ^ flags << 16) << 32);
    return &recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
}

static pz_site *find_or_make(pz_site **place, pz_string name, pz_string function, pz_string file,
                             uint32_t line, uint32_t flags)
{
    pz_site *site = pz_load(place);

    if (name.bytes == 0)
        name = function;
    if (site && site->line == line && site->flags == flags && is_same(site->name, name) &&
        is_same(site->function, function) && is_same(site->file, file))
        return site;
    site = make(
        &(pz_site_spec){sizeof(pz_site_spec), PZ_SITE_ZONE, flags, line, name, function, file});
    if (site && site->file) /* the stand-in past the limit has none */
        pz_store(place, site);
    return site;
}

pz_site *pz_tracy_sized_site(const char *name, size_t name_bytes, const char *function,
                             size_t function_bytes, const char *file, size_t file_bytes,
                             uint32_t line, uint32_t flags)
{
    return find_or_make(recent_place(name, function, line, flags), up_to_nul(name, name_bytes),
                        up_to_nul(function, function_bytes), up_to_nul(file, file_bytes), line,
                        flags);
}

pz_site *pz_tracy_site(const char *name, const char *function, const char *file, uint32_t line,
                       uint32_t flags)
{
    pz_site **place = recent_place(name, function, line, flags);
    pz_site *site = pz_load(place);

    if (site && function && file && site->line == line && site->flags == flags &&
        strcmp(site->name, name ? name : function) == 0 && strcmp(site->function, function) == 0 &&
        strcmp(site->file, file) == 0)
        return site;
    return find_or_make(place, whole(name), whole(function), whole(file), line, flags);
}

pz_zone pz_tracy_open_zone(uint32_t id)
{
    pz_lease lease = pz_lease_pin();
    uint32_t depth = pz_inline_depth(id);
    pz_zone zone = 0;

    if (!lease.writer)
        return 0;
    if (depth > 0 && depth <= pz_inline_depth(lease.top))
        zone = pz_peek(pz_zone_entry(lease.writer, depth)) & ~PZ_ENTRY_MARKS;
    pz_lease_drop(lease);
    return (uint32_t)zone == id ? zone : 0;
}

void pz_tracy_zone_text(pz_zone zone, const char *text, size_t bytes)
{
    static pz_site site = {.kind = PZ_SITE_VALUES, .format = "%s"};
    pz_zone_add(zone, &site, &(pz_datum){.string = up_to_nul(text, bytes)});
}

void pz_tracy_zone_value(pz_zone zone, uint64_t value)
{
    static pz_site site = {.kind = PZ_SITE_VALUES, .format = "%llu"};
    pz_zone_add(zone, &site, &(pz_datum){.uint = value});
}

/* The site that gives a zone this name or colour, or NULL past the limit. */
static pz_site *style_site(pz_string name, uint32_t flags, uint32_t *count)
{
    uint64_t hash = pz_text_hash(flags, (pz_bytes){(const uint8_t *)name.text, name.bytes});

    for (uint32_t step = 0; step < STYLE_PLACES; step++) {
        pz_site **place = &styles[(hash + step) % STYLE_PLACES];
        pz_site *site = pz_load(place);

        if (!site) {
            if (pz_peek(count) >= STYLES_MAX)
                return NULL;
            site = make(&(pz_site_spec){sizeof(pz_site_spec), PZ_SITE_VALUES, flags, .name = name});
            if (site && pz_swap_if(place, NULL, site))
                pz_add(count, 1U);
            return site;
        }
        if (site->flags == flags && is_same(site->name, name))
            return site;
    }
    return NULL;
}

void pz_tracy_zone_name(pz_zone zone, const char *name, size_t bytes)
{
    static pz_site as_argument = {.kind = PZ_SITE_VALUES, .format = "name=%s"};
    pz_string text = up_to_nul(name, bytes);

    if (zone == 0 || text.bytes == 0)
        return;

    pz_site *site =
        text.bytes < PZ_RECORD_MAX_STRING_BYTES ? style_site(text, 0, &name_count) : NULL;
    pz_zone_add(zone, site ? site : &as_argument, &(pz_datum){.string = text});
}

void pz_tracy_zone_colour(pz_zone zone, uint32_t rgb)
{
    if (zone != 0 && PZ_COLOUR(rgb) != 0)
        pz_zone_add(zone, style_site(whole(""), PZ_COLOUR(rgb), &colour_count), NULL);
}

void pz_tracy_message(const char *text, size_t bytes, uint32_t rgb, const char *group)
{
    if (pz_peek(&pz_gate))
        pz_message_with(&(pz_site){.group = group,
                                   .kind = PZ_SITE_MESSAGE,
                                   .flags = PZ_SITE_VARIES_ | PZ_COLOUR(rgb),
                                   .format = "%s"},
                        &(pz_datum){.string = up_to_nul(text, bytes)});
}

int pz_tracy_started(int started)
{
    static uint32_t is_started;

    if (started >= 0)
        pz_poke(&is_started, (uint32_t)started);
    return (int)pz_peek(&is_started);
}
