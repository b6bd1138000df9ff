/* SPDX-License-Identifier: MIT */
/* A site's strings go into the stream at its first use, so nothing needs them after a dlclose. */
#include "runtime/sites.h"

#include "runtime/definitions.h"
#include "runtime/modules.h"
#include "runtime/probes.h"
#include "runtime/values.h"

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

static uint16_t extras_of(const char *name, uint32_t flags)
{
    bool stack = (flags & PZ_SITE_STACK) || (pz_peek(&pz_now.flags) & PZ_START_ZONE_STACKS);
    return (stack ? PZ_EXTRA_STACK : 0) | (pz_probes_choose(name, flags) ? PZ_EXTRA_PROBE : 0);
}

static uint32_t put_site(pz_record *record)
{
    if (last_id == PZ_TAG_DATA - 1)
        return 0;
    record->site.id = pz_site_number(++last_id);
    pz_definitions_put(record);
    return last_id;
}

uint32_t pz_site_register(pz_site *site, const char *format)
{
    pz_record record = {PZ_RECORD_SITE, .site = {.id = UINT32_MAX,
                                                 .kind = site->kind,
                                                 .line = site->line,
                                                 .name = site->name,
                                                 .function = site->function,
                                                 .file = site->file,
                                                 .group = site->group,
                                                 .format = format}};

    if (!site->name)
        record.site.name = site->kind == PZ_SITE_MESSAGE ? format : "(null)";
    if (pz_record_bytes(&record) > PZ_DEFINITION_MAX_BYTES)
        record.site.function = record.site.file = record.site.group = NULL;
    if (!pz_definitions_lock(&record))
        return 0;

    uint32_t id = pz_peek(&site->id);
    if (id < pz_now.first_site_id && (id = put_site(&record)) != 0) {
        uint32_t extras = site->kind == PZ_SITE_ZONE ? extras_of(site->name, site->flags) : 0;
        uint32_t count;
        uint32_t strings;

        site->signature = pz_signature_of(format);
        bool quick = pz_signature_is_quick(site->signature, &count, &strings);
        site->reserved = PZ_PLAN(extras, count, strings, pz_site_number(id));
        pz_store(&site->id, id);
        if (extras == 0 && quick)
            pz_store(&site->inline_id, id);
    }
    pz_definitions_unlock();
    return id;
}

pz_keyed_site *pz_keyed_site_register(uint64_t key, const char *name)
{
    pz_record record = {
        PZ_RECORD_SITE,
        .site = {.id = UINT32_MAX, .address = name ? 0 : key, .module = UINT32_MAX, .name = name}};

    if (pz_peek(&keyed_are_full))
        return NULL;
    if (!name)
        pz_modules_refresh();
    if (!pz_definitions_lock(&record))
        return NULL;

    pz_keyed_site *site = pz_keyed_site_find(key);
    bool full = site->key == 0 && keyed_count >= pz_now.buffer.keyed_site_count / 8 * 7;
    if (!full && site->id == 0) {
        uint16_t place = 0;

        record.site.module = name ? 0 : pz_modules_find(key, &place);
        pz_poke(&site->module, place);
        pz_poke(&site->extras, extras_of(name, 0));
        pz_store(&site->id, put_site(&record));
        keyed_count += site->key == 0;
        pz_store(&site->key, key);
    }
    pz_definitions_unlock();
    if (full && !pz_swap(&keyed_are_full, 1U))
        pz_define_notice("too many distinct functions and run-time zone names for the buffer; "
                         "calls of further ones are counted as lost. Use a larger buffer.");
    return full ? NULL : site;
}

void pz_keyed_sites_unload(uint64_t start, uint64_t end)
{
    pz_keyed_site *table = pz_now.buffer.keyed_sites;

    for (uint32_t i = 0; keyed_count > 0 && i < pz_now.buffer.keyed_site_count; i++) {
        if (table[i].key >= start && table[i].key < end)
            pz_store(&table[i].id, 0U);
    }
}
