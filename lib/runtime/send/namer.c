/* SPDX-License-Identifier: MIT */
/* Finds a payload's new addresses, and answers them with one pass over each module's symbols. */
#include "runtime/send/namer.h"

#include <string.h>

#include "wire/events.h"

/* A module is remembered after it is unloaded, until its last events have passed. */
typedef struct module_head {
    uint64_t id, start, end;
    uint64_t unloaded_ticks;
    size_t bytes; /* of this and the record that follows */
} module_head;

void pz_namer_init(pz_namer *namer, const pz_buffer *buffer, size_t spare_bytes, uint8_t **at)
{
    size_t seen_bytes = buffer->payload_bytes;

    while (seen_bytes * 2 <= spare_bytes)
        seen_bytes *= 2;
    *namer = (pz_namer){.payload_bytes = buffer->payload_bytes,
                        .seen_capacity = seen_bytes / sizeof *namer->seen};
    namer->payload = pz_carve(at, buffer->payload_bytes);
    namer->wanted = pz_carve(at, buffer->payload_bytes);
    namer->modules = pz_carve(at, buffer->payload_bytes);
    namer->seen = pz_carve(at, seen_bytes);
}

void pz_namer_close(pz_namer *namer)
{
    for (size_t i = 0; i <= PZ_NAMER_OPEN_TABLES; i++)
        pz_os_symbol_file_close(&namer->open[i].table.file);
    memset(namer, 0, sizeof *namer);
}

/* Modules */

static module_head *module_at(const pz_namer *namer, size_t offset)
{
    return offset < namer->modules_bytes ? (module_head *)(namer->modules + offset) : NULL;
}

static module_head *module_after(const pz_namer *namer, const module_head *module)
{
    return module_at(namer, (size_t)((const uint8_t *)module - namer->modules) + module->bytes);
}

static void forget_seen(pz_namer *namer)
{
    if (namer->seen_count > 0)
        memset(namer->seen, 0, namer->seen_capacity * sizeof *namer->seen);
    namer->seen_count = 0;
}

static void add_module(pz_namer *namer, const pz_module_record *record, pz_bytes encoded)
{
    module_head head = {record->id, record->start, record->end, UINT64_MAX,
                        sizeof head + (encoded.bytes + 7) / 8 * 8};
    uint8_t *at = namer->modules + namer->modules_bytes;

    if (head.bytes > namer->payload_bytes - namer->modules_bytes)
        return;
    memcpy(at, &head, sizeof head);
    memcpy(at + sizeof head, encoded.data, encoded.bytes);
    namer->modules_bytes += head.bytes;
    /* It may lie where another did. */
    forget_seen(namer);
}

static void drop_unloaded_modules(pz_namer *namer)
{
    size_t offset = 0;

    for (module_head *module; (module = module_at(namer, offset));) {
        size_t bytes = module->bytes;

        if (module->unloaded_ticks >= namer->watermark_ticks) {
            offset += bytes;
            continue;
        }
        for (size_t i = 0; i < PZ_NAMER_OPEN_TABLES; i++) {
            if (namer->open[i].module == module->id)
                pz_os_symbol_file_close(&namer->open[i].table.file);
        }
        namer->modules_bytes -= bytes;
        memmove(module, (uint8_t *)module + bytes, namer->modules_bytes - offset);
    }
}

/* Addresses */

/* How many of the wanted addresses are below `address`. */
static size_t wanted_below(const pz_namer *namer, uint64_t address)
{
    size_t low = 0;

    for (size_t high = namer->wanted_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (namer->wanted[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool wants_within(const pz_namer *namer, uint64_t start, uint64_t bytes)
{
    size_t place = wanted_below(namer, start);
    return place < namer->wanted_count && namer->wanted[place] - start < bytes;
}

/* An address takes 8 bytes or more of a payload, so there is room for all of one payload's. */
static void want(pz_namer *namer, uint64_t address)
{
    const module_head *module = module_at(namer, 0);

    while (module && (address < module->start || address >= module->end))
        module = module_after(namer, module);
    if (!module || wants_within(namer, address, 1) ||
        namer->wanted_count == namer->payload_bytes / sizeof address)
        return;

    size_t place = wanted_below(namer, address);
    memmove(namer->wanted + place + 1, namer->wanted + place,
            (namer->wanted_count++ - place) * sizeof address);
    namer->wanted[place] = address;
}

/* A set that fills starts again, which only sends some symbols twice. */
static void want_if_new(pz_namer *namer, uint64_t address)
{
    size_t mask = namer->seen_capacity - 1;
    size_t place = (size_t)(address * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;

    for (; namer->seen[place] != address; place = (place + 1) & mask) {
        if (namer->seen[place] != 0)
            continue;
        namer->seen[place] = address;
        if (++namer->seen_count > namer->seen_capacity / 4 * 3)
            forget_seen(namer);
        want(namer, address);
        return;
    }
}

/* A return address may lie past the end of the function that made the call. */
static void read_stack(pz_namer *namer, pz_bytes frames)
{
    for (uint64_t address; pz_bytes_take(&frames, &address, sizeof address);)
        want_if_new(namer, address - 1);
}

static void read_events(pz_namer *namer, const pz_events_record *record)
{
    pz_event_decoder decoder = pz_event_decoder_of(record);
    pz_wire_event event = {0};
    uint64_t address;

    while (decoder.data < decoder.data_end && pz_event_next(&decoder, &event)) {
        if (event.op == PZ_OP_STACK) {
            read_stack(namer, event.data);
        } else if (event.op >= PZ_OP_LOCK_WAIT && event.op <= PZ_OP_LOCK_DESTROY &&
                   pz_bytes_take(&event.data, &address, sizeof address)) {
            want_if_new(namer, address);
        }
    }
}

static void read_record(pz_namer *namer, const pz_record *record, pz_bytes encoded)
{
    if (record->kind == PZ_RECORD_EVENTS) {
        read_events(namer, &record->events);
    } else if (record->kind == PZ_RECORD_SAMPLE) {
        read_stack(namer, record->sample.frames);
    } else if (record->kind == PZ_RECORD_WAIT) {
        read_stack(namer, record->wait.frames);
        if (record->wait.variable)
            want_if_new(namer, record->wait.variable);
    } else if (record->kind == PZ_RECORD_SITE && record->site.address != 0) {
        want(namer, record->site.address);
    } else if (record->kind == PZ_RECORD_WATERMARK) {
        namer->watermark_ticks = record->watermark.ticks;
    } else if (record->kind == PZ_RECORD_MODULE && record->module.format == PZ_MODULE_ELF) {
        add_module(namer, &record->module, encoded);
    } else if (record->kind == PZ_RECORD_MODULE_END) {
        for (module_head *m = module_at(namer, 0); m; m = module_after(namer, m)) {
            if (m->id == record->module_end.id)
                m->unloaded_ticks = record->module_end.ticks;
        }
    }
}

/* Gives the records that need no new symbol. Those after them wait, up to the next module. */
static pz_bytes read_on(pz_namer *namer)
{
    const uint8_t *first = namer->unread.data;
    size_t ready_bytes = 0, read_bytes = 0;
    pz_record record;

    drop_unloaded_modules(namer);
    for (pz_bytes rest = namer->unread; rest.bytes > 0;) {
        if (!pz_record_next(&rest, &record))
            rest.bytes = record.kind = 0;
        if (record.kind == PZ_RECORD_MODULE && namer->wanted_count > 0)
            break;

        size_t end = namer->unread.bytes - rest.bytes;
        read_record(namer, &record, (pz_bytes){first + read_bytes, end - read_bytes});
        read_bytes = end;
        ready_bytes = namer->wanted_count > 0 ? ready_bytes : end;
    }
    namer->waiting = (pz_bytes){first + ready_bytes, read_bytes - ready_bytes};
    namer->unread = (pz_bytes){first + read_bytes, namer->unread.bytes - read_bytes};
    return (pz_bytes){first, ready_bytes};
}

/* Symbols */

static pz_symbol_table *table_of(pz_namer *namer, uint64_t module)
{
    size_t place = PZ_NAMER_OPEN_TABLES;

    for (size_t i = 0; i <= PZ_NAMER_OPEN_TABLES; i++) {
        if (namer->open[i].table.file.is_open && namer->open[i].module == module)
            return &namer->open[i].table;
        if (!namer->open[i].table.file.is_open && i < place)
            place = i;
    }
    namer->open[place].module = module;
    return &namer->open[place].table;
}

/*
 * False if the payload is too full. The name is read into the payload's last quarter, which also
 * bounds its length: a longer one is left out, since part of a mangled name would mislead.
 */
static bool put_symbol(pz_namer *namer, uint64_t module, pz_symbol_table *table,
                       const pz_table_symbol *symbol, uint8_t **end)
{
    size_t most = namer->payload_bytes / 4;
    uint8_t *name = namer->payload + namer->payload_bytes - most;
    size_t length = pz_symbol_table_name(table, symbol, name, most);
    pz_record record = {
        PZ_RECORD_SYMBOL,
        .symbol = {module, symbol->start, symbol->bytes, symbol->info, {name, length}}};

    if (pz_record_bytes(&record) > (size_t)(name - *end))
        return false;
    if (length > 0)
        *end = pz_record_encode(&record, *end);
    return true;
}

/* False if the payload filled first. */
static bool put_symbols_of(pz_namer *namer, const module_head *head, uint8_t **end)
{
    pz_table_symbol symbols[PZ_SYMBOLS_PER_READ];
    pz_symbol_table *table = table_of(namer, head->id);
    pz_record record;

    if (!pz_record_next(&(pz_bytes){(const uint8_t *)(head + 1), head->bytes - sizeof *head},
                        &record) ||
        !pz_symbol_table_open(&record.module, table))
        return true;
    while (namer->next_symbol < table->symbol_count) {
        uint64_t next = namer->next_symbol;
        size_t count = pz_symbol_table_read(table, &next, symbols);

        for (; namer->symbols_sent < count; namer->symbols_sent++) {
            const pz_table_symbol *symbol = &symbols[namer->symbols_sent];
            if (wants_within(namer, symbol->start + record.module.bias,
                             symbol->bytes ? symbol->bytes : 1) &&
                !put_symbol(namer, head->id, table, symbol, end))
                return false;
        }
        namer->next_symbol = next;
        namer->symbols_sent = 0;
    }
    /* A stripped library is the system's, and is seldom replaced. */
    if (!table->is_full || table == &namer->open[PZ_NAMER_OPEN_TABLES].table)
        pz_os_symbol_file_close(&table->file);
    return true;
}

static pz_bytes look_up(pz_namer *namer)
{
    uint8_t *end = namer->payload;

    for (const module_head *module; (module = module_at(namer, namer->module_offset));) {
        if (wants_within(namer, module->start, module->end - module->start) &&
            !put_symbols_of(namer, module, &end))
            return (pz_bytes){namer->payload, (size_t)(end - namer->payload)};
        namer->module_offset += module->bytes;
        namer->next_symbol = namer->symbols_sent = 0;
    }
    namer->wanted_count = namer->module_offset = 0;
    return (pz_bytes){namer->payload, (size_t)(end - namer->payload)};
}

void pz_namer_take(pz_namer *namer, pz_bytes payload)
{
    *(namer->payload ? &namer->unread : &namer->waiting) = payload;
}

pz_bytes pz_namer_next(pz_namer *namer)
{
    pz_bytes waiting = namer->waiting;

    if (namer->wanted_count > 0)
        return look_up(namer);
    namer->waiting.bytes = 0;
    return waiting.bytes > 0 || namer->unread.bytes == 0 ? waiting : read_on(namer);
}
