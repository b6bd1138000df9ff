/* SPDX-License-Identifier: MIT */
/*
 * Sites that the library owns. They lie in a hash table that only grows, and that takes no lock, so
 * a fork may come at any moment. A site's arguments become a format, which is what streams hold.
 */
#include <perfzone/dynamic.h>
#include <stdlib.h>

#include "runtime/os/os.h"
#include "runtime/recording.h"
#include "wire/format.h"
#include "wire/record.h"
#include "wire/text.h"

#define BUCKETS 65536
#define MEMORY_MAX_BYTES (UINT64_C(64) << 20)
#define KINDS (PZ_SITE_VALUES + 1)
#define TEXTS 5
#define FORMAT_BYTES (PZ_SITE_ARGUMENTS_MAX * (PZ_FORMAT_NAME_BYTES + sizeof " =%lld"))

_Static_assert(PZ_SITE_ARGUMENTS_MAX == PZ_FORMAT_MAX_PARAMETERS, "a format can hold them all");

typedef struct made_site {
    pz_site site;
    struct made_site *next;
    uint64_t
        hash; /* of all its spec. Two of a million sites share one with a chance of 1 in 10^7 */
    char texts[];
} made_site;

static made_site *buckets[BUCKETS];
static uint64_t used_bytes;

#define STAND_INS(name)                                                                            \
    {                                                                                              \
        {name, .kind = 0}, {name, .kind = 1}, {name, .kind = 2}, {name, .kind = 3},                \
            {name, .kind = 4}, {name, .kind = 5},                                                  \
        {                                                                                          \
            "", .kind = PZ_SITE_VALUES                                                             \
        }                                                                                          \
    }

static pz_site invalid[KINDS] = STAND_INS("(invalid site)");
static pz_site too_many[KINDS] = STAND_INS("(too many sites)");

static pz_bytes bytes_of(pz_string string)
{
    return (pz_bytes){(const uint8_t *)(string.text ? string.text : ""),
                      string.text ? string.bytes : 0};
}

static char *put_argument_name(char *out, pz_bytes name)
{
    size_t bytes = pz_text_fit((uint8_t *)out, PZ_FORMAT_NAME_BYTES - 1, name);

    for (size_t i = 0; i < bytes; i++) {
        if (!pz_format_is_name_byte(out[i]) || (i == 0 && (out[i] == '.' || out[i] == '-')))
            out[i] = '_';
    }
    out[bytes] = '=';
    return out + bytes + (bytes > 0);
}

/* False if a type is unknown. */
static bool write_format(const pz_site_spec *spec, char format[FORMAT_BYTES])
{
    static const char *const conversions[] = {"%lld", "%llu", "%.15g", "%s", "%p"};
    char *at = format;

    for (size_t i = 0; i < spec->argument_count && i < PZ_SITE_ARGUMENTS_MAX; i++) {
        if (!spec->arguments || spec->arguments[i].type > PZ_TYPE_POINTER)
            return false;
        if (i > 0)
            *at++ = ' ';
        at = put_argument_name(at, bytes_of(spec->arguments[i].name));
        for (const char *text = conversions[spec->arguments[i].type]; *text;)
            *at++ = *text++;
    }
    *at = 0;
    return true;
}

static pz_site *find(made_site *first, uint64_t hash)
{
    while (first && first->hash != hash)
        first = first->next;
    return first ? &first->site : NULL;
}

/* With the allocator interposed, this is no memory of the program's. */
static made_site *allocate(size_t bytes)
{
    if (pz_peek(&used_bytes) + bytes > MEMORY_MAX_BYTES)
        return NULL;
    pz_add(&used_bytes, (uint64_t)bytes);

    pz_os_errors errors = pz_os_save_errors();
    pz_inside++;
    pz_compiler_barrier();
    made_site *made = calloc(1, bytes);
    pz_compiler_barrier();
    pz_inside--;
    pz_os_restore_errors(errors);
    return made;
}

static size_t room_for(pz_bytes text)
{
    return text.bytes < PZ_RECORD_MAX_STRING_BYTES ? text.bytes : PZ_RECORD_MAX_STRING_BYTES;
}

static made_site *copy(const pz_site_spec *spec, const pz_bytes texts[TEXTS])
{
    size_t bytes = sizeof(made_site);

    for (size_t i = 0; i < TEXTS; i++)
        bytes += room_for(texts[i]) + 1;

    made_site *made = allocate(bytes);
    if (!made)
        return NULL;

    pz_site *site = &made->site;
    const char **members[TEXTS] = {&site->name, &site->function, &site->file, &site->group,
                                   &site->format};
    char *at = made->texts;
    for (size_t i = 0; i < TEXTS; i++) {
        *members[i] = at;
        at += pz_text_fit((uint8_t *)at, room_for(texts[i]), texts[i]) + 1;
    }
    site->line = spec->line;
    site->kind = spec->kind;
    site->flags = spec->flags & ~(PZ_SITE_VARIES_ | PZ_SITE_SIGNATURE_);
    return made;
}

pz_site *pz_site_make(const pz_site_spec *spec)
{
    char format[FORMAT_BYTES];

    if (!spec || spec->struct_bytes < sizeof *spec || spec->kind >= KINDS)
        return &invalid[PZ_SITE_ZONE];
    if (!write_format(spec, format))
        return &invalid[spec->kind];

    const pz_bytes texts[TEXTS] = {bytes_of(spec->name),
                                   bytes_of(spec->function),
                                   bytes_of(spec->file),
                                   bytes_of(spec->group),
                                   {(const uint8_t *)format, strlen(format)}};
    const uint32_t numbers[] = {spec->kind, spec->flags, spec->line};
    uint64_t hash = pz_text_hash(0, (pz_bytes){(const uint8_t *)numbers, sizeof numbers});
    for (size_t i = 0; i < TEXTS; i++)
        hash = pz_text_hash(hash, texts[i]);

    made_site **bucket = &buckets[hash % BUCKETS];
    made_site *made = NULL;
    for (;;) {
        made_site *first = pz_load(bucket);
        pz_site *found = find(first, hash);

        if (found) {
            free(made);
            return found;
        }
        if (!made && !(made = copy(spec, texts)))
            return &too_many[spec->kind];
        made->hash = hash;
        made->next = first;
        if (pz_swap_if(bucket, first, made))
            return &made->site;
    }
}
