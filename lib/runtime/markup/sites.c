/* SPDX-License-Identifier: MIT */
/* A site's strings go into the stream at its first use, so nothing needs them after a dlclose. */
#include "runtime/markup/sites.h"

#include "runtime/buffer/definitions.h"
#include "runtime/markup/function_names.h"
#include "runtime/markup/values.h"
#include "runtime/sources/modules.h"
#include "runtime/sources/sources.h"
#include "wire/text.h"

_Static_assert(sizeof(pz_keyed_site) == PZ_KEYED_SITE_BYTES, "the buffer's layout counts on it");

/* Under the lock of the definitions. */
static uint32_t last_id;
static uint32_t keyed_count;
static uint32_t keyed_are_full;

void pz_sites_reset(void)
{
    pz_poke(&pz_now.first_site_id, last_id + 1);
    keyed_count = keyed_are_full = 0;
}

/* Threads that get here together store the same values. */
static PZ_RACES_HARMLESSLY void fill_in(pz_site *site, const char *name, const char *function,
                                        const char *group, uint64_t numbers)
{
    site->name = name;
    site->function = function;
    site->group = group;
    site->line = (uint32_t)numbers << 4 >> 4;
    site->kind = (uint32_t)numbers >> 28;
    site->flags = (uint32_t)(numbers >> 32);
}

void pz_site_describe(pz_site *site, const char *name, const char *function, const char *file,
                      const char *group, uint64_t numbers)
{
    if (pz_load(&site->file))
        return;
    fill_in(site, name, function, group, numbers);
    pz_store(&site->file, file);
}

static pz_record record_of(const pz_site *site, const char *format)
{
    pz_record record = {PZ_RECORD_SITE, .site = {.id = UINT32_MAX,
                                                 .kind = site->kind,
                                                 .line = site->line,
                                                 .name = site->name,
                                                 .function = site->function,
                                                 .file = site->file,
                                                 .group = site->group,
                                                 .format = format ? format : site->format,
                                                 .colour = site->flags / PZ_COLOUR(1)}};

    if (!site->name && site->kind != PZ_SITE_MESSAGE && site->kind != PZ_SITE_VALUES)
        record.site.name = "(null)";
    if (pz_record_bytes(&record) > PZ_DEFINITION_MAX_BYTES)
        record.site.function = record.site.file = record.site.group = NULL;
    return record;
}

/* With the definitions locked. Gives the site's id, or 0, and its extras. */
static uint32_t put_site(pz_record record, uint32_t flags, uint16_t *extras)
{
    static char name[PZ_RECORD_MAX_STRING_BYTES + 1];

    if (last_id == PZ_TAG_DATA - 1)
        return 0;
    if (record.site.name) {
        pz_bytes text = {(const uint8_t *)record.site.name, strlen(record.site.name)};
        if (flags & PZ_SITE_SIGNATURE_)
            text = pz_function_name(record.site.name, record.site.function);
        name[pz_text_fit((uint8_t *)name, sizeof name - 1, text)] = 0;
        record.site.name = name;
    }
    *extras = 0;
    if (record.site.kind == PZ_SITE_ZONE) {
        bool stack = (flags & PZ_SITE_STACK) || (pz_peek(&pz_now.flags) & PZ_START_ZONE_STACKS);
        *extras = stack ? PZ_EXTRA_STACK : 0;
        if (pz_sources_choose(record.site.name, flags))
            *extras |= PZ_EXTRA_COUNTERS | (pz_sources_are_cheap() ? PZ_EXTRA_CHEAP : 0);
    }
    record.site.id = pz_site_number(++last_id);
    pz_definitions_put(&record);
    return last_id;
}

static void adopt_id(pz_site *site, uint32_t id, uint32_t extras, const char *format)
{
    site->signature = pz_signature_of(format ? format : site->format);
    site->layout = pz_signature_site_layout(site->signature);
    site->number = pz_site_number(id);
    pz_poke(&site->extras, extras);
    pz_store(&site->id, id);
    /* With a format, the site must first show its layout: see zone_values.c. */
    if (extras == 0 && !format)
        pz_store(&site->inline_id, id);
}

static pz_keyed_site *register_keyed(uint64_t key, pz_record record, uint32_t flags)
{
    if (pz_peek(&keyed_are_full) || !pz_definitions_lock(&record))
        return NULL;

    pz_keyed_site *site = pz_keyed_site_find(key);
    bool full = site->key == 0 && keyed_count >= pz_now.buffer.keyed_site_count / 8 * 7;
    if (!full && site->id == 0) {
        uint16_t place = 0;
        uint16_t extras = 0;

        if (record.site.address)
            record.site.module = pz_modules_find(key, &place);
        uint32_t id = put_site(record, flags, &extras);
        pz_poke(&site->module, place);
        pz_poke(&site->extras, extras);
        pz_store(&site->id, id);
        keyed_count += site->key == 0;
        pz_store(&site->key, key);
    }
    pz_definitions_unlock();
    if (full && !pz_swap(&keyed_are_full, 1U))
        pz_define_notice("too many distinct functions and run-time names for the buffer; "
                         "calls of further ones are counted as lost. Use a larger buffer.");
    return full ? NULL : site;
}

pz_keyed_site *pz_function_register(uintptr_t address)
{
    if (pz_peek(&keyed_are_full))
        return NULL;
    pz_modules_refresh();
    return register_keyed(
        address,
        (pz_record){PZ_RECORD_SITE,
                    .site = {.id = UINT32_MAX, .address = address, .module = UINT32_MAX}},
        0);
}

PZ_HOT uint64_t hash_in(uint64_t hash, const char *text)
{
    return text ? pz_text_hash(hash, (pz_bytes){(const uint8_t *)text, strlen(text)}) : hash + 1;
}

static uint32_t register_by_text(pz_site *site, const char *format)
{
    uint64_t key = site->line | (uint64_t)site->kind << 28 | (uint64_t)site->flags << 32;
    key = hash_in(hash_in(hash_in(hash_in(key, site->name), site->group), site->file), format);
    key |= UINT64_C(1) << 63; /* which no function's address has */

    pz_keyed_site *keyed = pz_keyed_site_find(key);
    if (pz_load(&keyed->key) != key &&
        !(keyed = register_keyed(key, record_of(site, format), site->flags)))
        return 0;

    uint32_t id = pz_load(&keyed->id);
    adopt_id(site, id, pz_peek(&keyed->extras), format);
    return id;
}

static uint32_t register_lasting(pz_site *site, const char *format)
{
    pz_record record = record_of(site, format);
    uint16_t extras;

    if (!pz_definitions_lock(&record))
        return 0;

    uint32_t id = pz_peek(&site->id);
    if (id < pz_now.first_site_id && (id = put_site(record, site->flags, &extras)) != 0)
        adopt_id(site, id, extras, format);
    pz_definitions_unlock();
    return id;
}

uint32_t pz_site_register(pz_site *site, const char *format)
{
    return site->flags & PZ_SITE_VARIES_ ? register_by_text(site, format)
                                         : register_lasting(site, format);
}

void pz_keyed_sites_unload(uint64_t start, uint64_t end)
{
    pz_keyed_site *table = pz_now.buffer.keyed_sites;

    for (uint32_t i = 0; keyed_count > 0 && i < pz_now.buffer.keyed_site_count; i++) {
        if (table[i].key >= start && table[i].key < end)
            pz_store(&table[i].id, 0U);
    }
}
