/* SPDX-License-Identifier: MIT */
/* Decides, for each kind of record, what outlives its frame and what that replaces. */
#include "runtime/ring/past.h"

#include "runtime/buffer/buffer.h"
#include "wire/text.h"

#define STACK_MAX_BYTES ((size_t)128 * 1024)
#define LOG_MAX_BYTES ((size_t)64 << 20)

static size_t share_of(size_t bytes, size_t parts, size_t most)
{
    return (bytes / parts < most ? bytes / parts : most) / PZ_CACHE_LINE * PZ_CACHE_LINE;
}

void pz_past_init(pz_past *past, uint8_t **at, size_t bytes)
{
    size_t definitions_bytes = share_of(bytes, 5, LOG_MAX_BYTES);
    size_t open_bytes = share_of(bytes, 16, LOG_MAX_BYTES);
    size_t backlog_bytes = share_of(bytes, 12, LOG_MAX_BYTES);
    size_t stack_bytes = share_of(bytes, 40, STACK_MAX_BYTES);

    *past = (pz_past){.backlog = {pz_carve(at, backlog_bytes), (uint32_t)backlog_bytes}};
    past->thread_stack = (pz_zone_stack){pz_carve(at, stack_bytes), (uint32_t)stack_bytes};
    past->fiber_stack = (pz_zone_stack){pz_carve(at, stack_bytes), (uint32_t)stack_bytes};
    pz_keyed_log_init(&past->definitions, pz_carve(at, definitions_bytes), definitions_bytes);
    pz_keyed_log_init(&past->open, pz_carve(at, open_bytes), open_bytes);
}

void pz_past_move(pz_past *past, const uint8_t *from, uint8_t *to)
{
    uint8_t **pointers[] = {&past->definitions.memory, &past->open.memory, &past->backlog.memory,
                            &past->thread_stack.steps, &past->fiber_stack.steps};

    for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++)
        *pointers[i] = to + (*pointers[i] - from);
}

static void keep(pz_past *past, const pz_record *record, uint64_t first, uint64_t second,
                 pz_priority priority)
{
    uint8_t *room = pz_keyed_log_put(&past->definitions, pz_log_key(record->kind, first, second),
                                     pz_record_bytes(record), priority);
    if (room)
        pz_record_encode(record, room);
    past->lost_names |= !room;
}

static void keep_for_good(pz_past *past, const pz_record *record, pz_priority priority)
{
    keep(past, record, ++past->serial, UINT64_MAX, priority);
}

static void forget(pz_past *past, pz_record_kind kind, uint64_t first, uint64_t second)
{
    pz_keyed_log_remove(&past->definitions, pz_log_key(kind, first, second));
}

void pz_past_forget_lock_name(pz_past *past, uint64_t lock, uint64_t ticks)
{
    pz_bytes encoded =
        pz_keyed_log_find(&past->definitions, pz_log_key(PZ_RECORD_LOCK_NAME, lock, 0));
    pz_record name;

    if (pz_record_next(&encoded, &name) && name.lock_name.ticks < ticks)
        forget(past, PZ_RECORD_LOCK_NAME, lock, 0);
}

static uint64_t hash_of(const char *text)
{
    return pz_text_hash(0, (pz_bytes){(const uint8_t *)text, strlen(text)});
}

/* As a reader sees it: the counter is far from where its rate so far puts it. */
static bool has_jumped(const pz_past *past, const pz_clock_record *next)
{
    const pz_clock_record *first = &past->first_clock, *last = &past->last_clock;
    if (last->monotonic_ns <= first->monotonic_ns)
        return false;

    double rate =
        (double)(last->ticks - first->ticks) / (double)(last->monotonic_ns - first->monotonic_ns);
    double expected = rate * (double)(next->monotonic_ns - last->monotonic_ns);
    double error = (double)(int64_t)(next->ticks - last->ticks) - expected;
    return (error < 0 ? -error : error) > rate * 20e6 + expected / 4;
}

/* One sample for each doubling of the time since the start is enough to place an old begin. */
static void absorb_clock(pz_past *past, const pz_record *record)
{
    uint64_t doublings = 0;

    if (has_jumped(past, &record->clock)) {
        keep_for_good(past, &(pz_record){PZ_RECORD_CLOCK, .clock = past->last_clock},
                      PZ_PRIORITY_NORMAL);
        keep_for_good(past, record, PZ_PRIORITY_NORMAL);
        pz_keyed_log_init(&past->open, past->open.memory, past->open.capacity);
        past->backlog.bytes = past->backlog.count = 0;
        past->forced_ticks = 0;
        past->first_clock = record->clock;
        past->lost_track = true;
    }
    past->last_clock = record->clock;
    for (uint64_t ns = record->clock.monotonic_ns - past->first_clock.monotonic_ns; ns; ns /= 2)
        doublings++;
    keep(past, record, doublings, 0, PZ_PRIORITY_HIGH);
}

/* A record may set the name, the group or both, and replaces one that set the same. */
static void absorb_thread_name(pz_past *past, const pz_record *record)
{
    const pz_thread_name_record *name = &record->thread_name;
    uint64_t parts = (uint64_t)(*name->name != 0) | (uint64_t)(*name->group != 0) << 1;
    bool is_by_tid = (name->id & ~(uint64_t)PZ_OBSERVED_THREAD) == 0;

    keep(past, record, name->id, (is_by_tid ? name->tid << 2 : 0) | parts,
         is_by_tid ? PZ_PRIORITY_LOW : PZ_PRIORITY_NORMAL);
}

static void absorb_thread_end(pz_past *past, const pz_ending_record *end)
{
    pz_bytes encoded =
        pz_keyed_log_find(&past->definitions, pz_log_key(PZ_RECORD_THREAD, end->id, 0));
    pz_record thread = {0};

    pz_record_next(&encoded, &thread);
    for (uint64_t parts = 0; parts < 4; parts++) {
        forget(past, PZ_RECORD_THREAD_NAME, end->id, parts);
        forget(past, PZ_RECORD_THREAD_NAME, 0, thread.thread.tid << 2 | parts);
        forget(past, PZ_RECORD_THREAD_NAME, PZ_OBSERVED_THREAD, thread.thread.tid << 2 | parts);
    }
    forget(past, PZ_RECORD_THREAD, end->id, 0);
    forget(past, PZ_RECORD_SWITCHES, end->id, 0);
    pz_past_end_thread(past, end);
}

/* The last entry says what state the thread is still in. */
static void absorb_switches(pz_past *past, pz_record record)
{
    pz_bytes *entries = &record.switches.entries;

    if (entries->bytes > sizeof(pz_switch_entry))
        *entries = (pz_bytes){entries->data + entries->bytes - sizeof(pz_switch_entry),
                              sizeof(pz_switch_entry)};
    if (pz_keyed_log_find(&past->definitions,
                          pz_log_key(PZ_RECORD_THREAD, record.switches.thread, 0))
            .data)
        keep(past, &record, record.switches.thread, 0, PZ_PRIORITY_HIGH);
}

/* With no default, the compiler asks for a decision on each new kind of record. */
static void absorb(pz_past *past, const pz_record *record)
{
    switch ((pz_record_kind)record->kind) {
    case PZ_RECORD_PROCESS:
        past->first_clock = past->last_clock =
            (pz_clock_record){record->process.start_ticks, record->process.start_monotonic_ns, 0};
        keep_for_good(past, record, PZ_PRIORITY_HIGH);
        break;
    case PZ_RECORD_APP:
    case PZ_RECORD_COUNTER:
    case PZ_RECORD_MISSING:
    case PZ_RECORD_MODULE:
    case PZ_RECORD_MODULE_END:
        keep_for_good(past, record, PZ_PRIORITY_NORMAL);
        break;
    case PZ_RECORD_CLOCK:
        absorb_clock(past, record);
        break;
    case PZ_RECORD_SITE:
        keep(past, record, record->site.id, 0, PZ_PRIORITY_NORMAL);
        break;
    case PZ_RECORD_THREAD:
        /* An observer can miss a thread's end, and such threads must not crowd out the sites. */
        keep(past, record, record->thread.id, 0,
             record->thread.id & PZ_OBSERVED_THREAD ? PZ_PRIORITY_LOW : PZ_PRIORITY_HIGH);
        break;
    case PZ_RECORD_THREAD_NAME:
        absorb_thread_name(past, record);
        break;
    case PZ_RECORD_THREAD_END:
        absorb_thread_end(past, &record->thread_end);
        break;
    case PZ_RECORD_EVENTS:
        past->has_events = true;
        pz_past_absorb_events(past, &record->events);
        break;
    case PZ_RECORD_PAUSE:
        if (record->pause.paused)
            keep(past, record, 0, 0, PZ_PRIORITY_HIGH);
        else
            forget(past, PZ_RECORD_PAUSE, 0, 0);
        break;
    case PZ_RECORD_LOCK_NAME:
        keep(past, record, record->lock_name.lock, 0, PZ_PRIORITY_LOW);
        break;
    case PZ_RECORD_SWITCHES:
        absorb_switches(past, *record);
        break;
    case PZ_RECORD_RESIDENT:
        keep(past, record, 0, 0, PZ_PRIORITY_HIGH);
        break;
    case PZ_RECORD_NOTICE:
        keep(past, record, hash_of(record->notice.text), 0, PZ_PRIORITY_LOW);
        break;
    case PZ_RECORD_SYMBOL:
        keep(past, record, record->symbol.module,
             pz_text_hash(record->symbol.start, record->symbol.name), PZ_PRIORITY_LOW);
        break;
    case PZ_RECORD_NAMED_FRAME:
        keep(past, record, record->named_frame.id, 0, PZ_PRIORITY_LOW);
        break;
    case PZ_RECORD_STYLE:
        keep(past, record, record->style.subject, hash_of(record->style.name), PZ_PRIORITY_LOW);
        break;
    case PZ_RECORD_WATERMARK:
        pz_past_settle(past, record->watermark.ticks);
        break;
    case PZ_RECORD_LOSS:
    case PZ_RECORD_LATE_COUNTERS:
    case PZ_RECORD_SELF:
    case PZ_RECORD_SAMPLE:
    case PZ_RECORD_WAIT:
    case PZ_RECORD_END:
    case PZ_RECORD_WINDOW:
    case PZ_RECORD_OPEN_ZONES:
    case PZ_RECORD_KIND_COUNT:
        break;
    }
}

void pz_past_absorb(pz_past *past, pz_bytes payload)
{
    for (pz_record record; pz_record_next(&payload, &record);) {
        absorb(past, &record);
        past->in_pass = record.kind != PZ_RECORD_WATERMARK || record.watermark.in_pass;
    }
}
