/* SPDX-License-Identifier: MIT */
/* The table of loaded modules. The loader's lock is always taken before that of the definitions. */
#include "runtime/sources/modules.h"

#include <string.h>

#include "runtime/buffer/definitions.h"
#include "runtime/markup/sites.h"
#include "runtime/sources/symbol_table.h"
#include "wire/frame.h"

typedef struct module {
    uint64_t start;
    uint64_t end;
    uint32_t id; /* 0 if the place is empty */
    uint32_t identity;
    uint32_t seen; /* the newest scan that had begun when it was last seen */
    bool permanent;
} module;

#define CAPACITY (PZ_BUFFER_MODULES_BYTES / sizeof(module))

typedef struct scan {
    uint32_t visited;
    bool incomplete;
} scan;

static uint32_t permanent_count;
static uint32_t last_id;
static uint32_t used;
static uint32_t last_scan;
static uint64_t known_changes;
static uint64_t earlier_changes; /* in the stream before this one, such as a fork parent's */

static uint32_t code_is_named; /* an address of code has been recorded */
static uint64_t defined_until; /* where the last module lies in the ring of definitions */
static uint64_t taken_until, opened_by_step;

static module *table(void)
{
    return pz_now.buffer.modules;
}

static void count_one(const pz_module_record *record, void *context)
{
    (void)record;
    ++*(uint32_t *)context;
}

void pz_modules_count_permanent(void)
{
    pz_os_each_module(count_one, &permanent_count);
}

void pz_modules_reset(void)
{
    last_id = used = 0;
    earlier_changes = known_changes;
    known_changes = 0;
    code_is_named = 0;
    defined_until = taken_until = opened_by_step = 0;
}

/* End one module that is older than `scan_number` or overlaps [start, end). */
static bool end_one(uint32_t scan_number, uint64_t start, uint64_t end, uint32_t identity)
{
    pz_record record = {PZ_RECORD_MODULE_END, .module_end = {UINT32_MAX, pz_ticks()}};
    module *gone = NULL;

    if (!pz_definitions_lock(&record))
        return false;
    for (module *m = table(); !gone && m < table() + used; m++) {
        bool replaced = m->start < end && start < m->end &&
                        (m->start != start || m->end != end || m->identity != identity);
        if (m->id != 0 && (m->seen < scan_number || replaced))
            gone = m;
    }
    if (gone) {
        record.module_end.id = gone->id;
        pz_definitions_put(&record);
        pz_keyed_sites_unload(gone->start, gone->end);
        gone->id = 0;
    }
    pz_definitions_unlock();
    return gone != NULL;
}

static void visit(const pz_module_record *found, void *context)
{
    scan *state = context;
    pz_record record = {PZ_RECORD_MODULE, .module = *found};
    uint32_t identity = pz_frame_checksum(found->build_id.data, found->build_id.bytes) ^
                        pz_frame_checksum(found->path, strlen(found->path));
    bool permanent = state->visited++ < permanent_count;

    while (end_one(0, found->start, found->end, identity))
        continue;
    record.module.id = UINT32_MAX;
    record.module.ticks = pz_ticks();
    record.module.file_stamp = pz_module_file_stamp(found);
    if (!pz_definitions_lock(&record)) {
        state->incomplete = true;
        return;
    }

    module *same = NULL;
    module *empty = used < CAPACITY ? table() + used : NULL;
    for (module *m = table(); !same && m < table() + used; m++) {
        if (m->id == 0)
            empty = m;
        else if (m->start == found->start)
            same = m;
    }
    if (!same && empty) {
        same = empty;
        used += empty == table() + used;
        pz_poke(&same->start, found->start);
        pz_poke(&same->end, found->end);
        same->identity = identity;
        same->permanent = permanent;
        record.module.id = same->id = ++last_id;
        pz_definitions_put(&record);
    }
    if (same)
        same->seen = pz_peek(&last_scan);
    pz_definitions_unlock();
}

void pz_modules_refresh(void)
{
    pz_os_errors errors = pz_os_save_errors();

    pz_inside++;
    uint64_t changes = pz_os_module_changes();
    if (changes == 0 || changes != pz_load(&known_changes)) {
        uint32_t number = pz_add(&last_scan, 1U) + 1;
        int cancel = pz_os_block_cancel();
        scan state = {0};

        pz_os_each_module(visit, &state);
        if (!state.incomplete && state.visited > 0) {
            while (end_one(number, 0, 0, 0))
                continue;
            pz_store(&known_changes, changes);
        }
        if (changes != earlier_changes)
            pz_store(&defined_until, pz_load(&pz_now.buffer.header->definitions_head));
        pz_os_restore_cancel(cancel);
    }
    pz_inside--;
    pz_os_restore_errors(errors);
}

void pz_modules_note_use(void)
{
    if (!pz_peek(&code_is_named))
        pz_poke(&code_is_named, 1U);
}

bool pz_modules_await_collector(void)
{
    pz_buffer_header *header = pz_now.buffer.header;
    uint64_t until = pz_load(&defined_until);

    /* The step that took them may not be counted yet, and they are dealt with before the next. */
    if (until != taken_until && pz_load(&header->freed[PZ_SPACE_DEFINITIONS]) >= until) {
        taken_until = until;
        opened_by_step = pz_peek(&header->steps) + 2;
    }
    return pz_peek(&code_is_named) && !pz_peek(&header->abandoned) &&
           (until != taken_until || pz_peek(&header->steps) < opened_by_step);
}

uint32_t pz_modules_find(uint64_t address, uint16_t *place)
{
    pz_modules_note_use();
    for (uint32_t i = 1; i <= used; i++) {
        const module *m = &table()[i - 1];

        if (m->id != 0 && pz_module_holds((uint16_t)i, address)) {
            *place = m->permanent ? 0 : (uint16_t)i;
            return m->id;
        }
    }
    return 0;
}

bool pz_module_holds(uint16_t place, uint64_t address)
{
    module *m = &table()[place - 1];
    return address >= pz_peek(&m->start) && address < pz_peek(&m->end);
}
