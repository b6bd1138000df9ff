/* SPDX-License-Identifier: MIT */
/*
 * A GPU queue's zones, from their recording until both their timestamps have come.
 *
 * Each zone has a slot, whose number gives its two queries. `order` is a ring of all the slots'
 * numbers: those from `tail` to `head` are in use, oldest first, and the rest are given out in
 * turn. So a query is used again as late as can be. Threads that record zones share only
 * `head_guard`, so one that collects never holds them up. No guard is held across a call to the
 * GPU's API.
 */
#include <perfzone/gpu.h>
#include <stdlib.h>

#include "runtime/gpu/clock.h"
#include "runtime/markup/sites.h"
#include "runtime/markup/stacks.h"
#include "runtime/os/lock.h"
#include "wire/gpu.h"
#include "wire/text.h"

#define TIMEOUT_MS 100
#define CALIBRATION_NS 100000000
#define PARENT_PATIENCE_NS                                                                         \
    INT64_C(2000000000) /* how long zones wait for one around them to end                          \
                         */
#define QUERY_PATIENCE_NS                                                                          \
    INT64_C(10000000000) /* how long a zone is safe when queries run short                         \
                          */
#define SEAM_MAX_NS 1000000
#define FLOW_MARK (UINT64_C(0xe5c7) << 48) /* keeps these flows' ids from the program's */

enum {
    HAS_START = 1 << 0,
    HAS_END = 1 << 1,
    IS_SPOILED = 1 << 2
};

typedef struct slot {
    uint64_t ticks[2]; /* unwrapped */
    uint64_t raw[2];   /* kept for the slot's next zone, which may read these before their reset */
    int64_t recorded_ns, read_ns;
    uint64_t flow;
    uint32_t site_id;
    uint32_t state;
    uint32_t is_ended; /* on the CPU, so the end's query will be written */
} slot;

typedef struct finished_zone {
    uint64_t flow;
    int64_t start_ns, end_ns;
    uint32_t slot;
    uint32_t site_id; /* 0 if the zone is lost */
} finished_zone;

struct pz_gpu {
    uint32_t guard; /* for the clock, the name and the timestamps */
    uint32_t head_guard, is_collecting;
    uint32_t id, capacity;
    uint64_t head, tail;
    uint64_t lost;
    pz_gpu_clock clock;
    int64_t calibrated_ns;
    uint64_t last_end; /* of the zones that have been recorded, in ticks and as it was written */
    int64_t last_end_ns;
    char name[64];
    finished_zone *finished; /* the collector's */
    uint32_t *order;
    slot slots[];
};

static uint32_t last_queue;
static uint64_t last_flow;

uint64_t pz_gpu_cpu_ns(void)
{
    return pz_os_monotonic_ns();
}

static int64_t now_ns(void)
{
    return (int64_t)pz_os_monotonic_ns();
}

static bool take(pz_gpu *gpu)
{
    return gpu && pz_lock_take(&gpu->guard, TIMEOUT_MS);
}

static uint32_t *order_at(pz_gpu *gpu, uint64_t position)
{
    return &gpu->order[position % gpu->capacity];
}

pz_gpu *pz_gpu_create(const pz_gpu_options *options)
{
    if (!options || options->struct_bytes < sizeof *options || options->valid_bits > 64 ||
        !(options->ns_per_tick >= 0 && options->ns_per_tick < 1e9) || options->queries % 2 != 0 ||
        options->queries > PZ_GPU_QUERIES_MAX)
        return NULL;

    uint32_t capacity = (options->queries ? options->queries : PZ_GPU_QUERIES_MAX) / 2;
    pz_inside++;
    pz_compiler_barrier();
    pz_gpu *gpu = calloc(
        1, sizeof *gpu + capacity * (sizeof(slot) + sizeof(finished_zone) + sizeof(uint32_t)));
    pz_compiler_barrier();
    pz_inside--;
    if (!gpu)
        return NULL;

    gpu->id = pz_add(&last_queue, 1U) + 1;
    gpu->capacity = capacity;
    gpu->finished = (finished_zone *)(gpu->slots + capacity);
    gpu->order = (uint32_t *)(gpu->finished + capacity);
    for (uint32_t i = 0; i < capacity; i++)
        gpu->order[i] = i;
    gpu->clock = (pz_gpu_clock){options->valid_bits ? options->valid_bits : 64,
                                options->ns_per_tick > 0 ? options->ns_per_tick : 1};
    pz_gpu_name(gpu, options->name);
    return gpu;
}

void pz_gpu_name(pz_gpu *gpu, const char *name)
{
    if (!take(gpu))
        return;
    pz_text_copy(gpu->name, sizeof gpu->name, name && *name ? name : "GPU");
    pz_lock_give(&gpu->guard);
}

void pz_gpu_calibrate(pz_gpu *gpu, uint64_t ticks, uint64_t since_ns)
{
    uint64_t now = pz_gpu_cpu_ns();

    if (!take(gpu))
        return;
    pz_gpu_clock_calibrate(&gpu->clock, ticks, (int64_t)(since_ns < now ? since_ns : now),
                           (int64_t)now);
    pz_poke(&gpu->calibrated_ns, (int64_t)now);
    pz_lock_give(&gpu->guard);
}

int pz_gpu_wants_calibration(pz_gpu *gpu)
{
    return gpu && pz_peek(&pz_gate) && now_ns() - pz_peek(&gpu->calibrated_ns) >= CALIBRATION_NS;
}

/* The id outlasts the site, whose plug-in may be gone by the time that the timestamps come. */
static uint32_t id_of(pz_site *site)
{
    pz_lease lease = pz_lease_take(PZ_LOSS_ZONE);
    if (!lease.writer)
        return 0;

    uint32_t id = pz_site_id(site, NULL);
    if (id == 0)
        pz_count_loss(lease.writer, PZ_LOSS_ZONE);
    pz_lease_drop(lease);
    return id;
}

uint32_t pz_gpu_zone_begin(pz_gpu *gpu, pz_site *site)
{
    uint32_t id = gpu && site && pz_peek(&pz_gate) ? id_of(site) : 0;
    uint32_t query = PZ_GPU_NO_QUERY;

    if (id == 0)
        return query;

    uint64_t flow = FLOW_MARK + pz_add(&last_flow, UINT64_C(1));
    int64_t now = now_ns();
    if (pz_lock_take(&gpu->head_guard, TIMEOUT_MS)) {
        if (gpu->head - pz_load(&gpu->tail) < gpu->capacity) {
            uint32_t number = *order_at(gpu, gpu->head);
            slot *zone = &gpu->slots[number];

            *zone = (slot){.raw = {zone->raw[0], zone->raw[1]},
                           .recorded_ns = now,
                           .flow = flow,
                           .site_id = id};
            query = 2 * number;
            pz_store(&gpu->head, gpu->head + 1);
        }
        pz_lock_give(&gpu->head_guard);
    }
    if (query == PZ_GPU_NO_QUERY)
        pz_add(&gpu->lost, UINT64_C(1));
    else
        pz_flow_out(flow);
    return query;
}

uint32_t pz_gpu_zone_end(pz_gpu *gpu, uint32_t query)
{
    if (!gpu || query / 2 >= gpu->capacity)
        return PZ_GPU_NO_QUERY;

    slot *zone = &gpu->slots[query / 2];
    return pz_peek(&zone->site_id) != 0 && !pz_swap(&zone->is_ended, 1U) ? query | 1
                                                                         : PZ_GPU_NO_QUERY;
}

static void stamp(pz_gpu *gpu, uint32_t query, uint64_t raw, bool may_be_stale)
{
    int64_t now = now_ns();

    if (!gpu || query / 2 >= gpu->capacity || !take(gpu))
        return;

    slot *zone = &gpu->slots[query / 2];
    uint32_t side = query % 2;
    if (zone->site_id != 0 && !(may_be_stale && raw == zone->raw[side])) {
        zone->ticks[side] = zone->raw[side] = raw;
        zone->read_ns = now;

        bool is_clear =
            pz_gpu_clock_unwrap(&gpu->clock, &zone->ticks[side], zone->recorded_ns, now);
        pz_poke(&zone->state, zone->state | HAS_START << side | (is_clear ? 0 : IS_SPOILED));
    }
    pz_lock_give(&gpu->guard);
}

void pz_gpu_timestamp(pz_gpu *gpu, uint32_t query, uint64_t ticks)
{
    stamp(gpu, query, ticks, false);
}

/*
 * The GPU goes on meanwhile. In this order, a parent's end is not seen without its children's, and
 * a child's not without its parent's start.
 */
static void read_due(pz_gpu *gpu, uint64_t head, pz_gpu_read_query *read, void *context)
{
    uint64_t ticks;

    for (uint64_t at = gpu->tail; at < head; at++) {
        uint32_t number = *order_at(gpu, at);
        if (pz_load(&gpu->slots[number].is_ended) &&
            !(pz_peek(&gpu->slots[number].state) & HAS_END) &&
            read(context, 2 * number + 1, &ticks))
            stamp(gpu, 2 * number + 1, ticks, true);
    }
    for (uint64_t at = gpu->tail; at < head; at++) {
        uint32_t number = *order_at(gpu, at);
        if (!(pz_peek(&gpu->slots[number].state) & HAS_START) && read(context, 2 * number, &ticks))
            stamp(gpu, 2 * number, ticks, true);
    }
}

static bool is_before(uint64_t ticks, uint64_t other_ticks)
{
    return (int64_t)(ticks - other_ticks) < 0;
}

/* The earliest zone that the GPU is in, or NULL. Zones that start after it may be its children. */
static const slot *running_zone(pz_gpu *gpu, uint64_t head, int64_t now)
{
    const slot *first = NULL;

    for (uint64_t at = gpu->tail; at < head; at++) {
        const slot *zone = &gpu->slots[*order_at(gpu, at)];
        if (zone->state == HAS_START && now - zone->read_ns < PARENT_PATIENCE_NS &&
            (!first || is_before(zone->ticks[0], first->ticks[0])))
            first = zone;
    }
    return first;
}

/* Moves the zones that are done with to the front of the ring, and lists them. Gives how many. */
static uint32_t sift(pz_gpu *gpu, uint64_t head, bool is_last)
{
    int64_t now = now_ns();
    bool is_short = head - gpu->tail > gpu->capacity / 2;
    const slot *running = is_last || is_short ? NULL : running_zone(gpu, head, now);
    uint64_t kept = head;
    uint32_t count = 0;

    for (uint64_t at = head; at-- > gpu->tail;) {
        uint32_t number = *order_at(gpu, at);
        slot *zone = &gpu->slots[number];
        bool is_whole = (zone->state & (HAS_START | HAS_END)) == (HAS_START | HAS_END);

        if (is_whole ? running && !is_before(zone->ticks[0], running->ticks[0])
                     : !is_last && !(is_short && now - zone->recorded_ns > QUERY_PATIENCE_NS)) {
            *order_at(gpu, --kept) = number;
            continue;
        }
        bool is_good = is_whole && !(zone->state & IS_SPOILED) &&
                       pz_gpu_clock_admit(&gpu->clock, zone->ticks[0], zone->ticks[1],
                                          zone->recorded_ns, zone->read_ns);
        gpu->finished[count++] =
            (finished_zone){zone->flow, .slot = number, .site_id = is_good ? zone->site_id : 0};
        if (!is_good)
            pz_add(&gpu->lost, UINT64_C(1));
        pz_poke(&zone->site_id, 0U);
    }
    for (uint32_t i = 0; i < count; i++)
        *order_at(gpu, --kept) = gpu->finished[i].slot;
    return count;
}

/* The line may have moved back since the last batch. That must not make zones overlap. */
static void put_on_timeline(pz_gpu *gpu, uint32_t count)
{
    uint64_t seam = gpu->last_end;
    int64_t shift = gpu->last_end_ns - pz_gpu_clock_ns(&gpu->clock, seam);
    int64_t first_ns = INT64_MAX;

    for (finished_zone *zone = gpu->finished; zone < gpu->finished + count; zone++) {
        const uint64_t *ticks = gpu->slots[zone->slot].ticks;
        zone->start_ns = pz_gpu_clock_ns(&gpu->clock, ticks[0]);
        zone->end_ns = pz_gpu_clock_ns(&gpu->clock, ticks[1]);
        if (zone->site_id != 0 && !is_before(ticks[0], seam) && zone->start_ns < first_ns)
            first_ns = zone->start_ns;
    }
    shift = shift <= SEAM_MAX_NS && first_ns < gpu->last_end_ns ? gpu->last_end_ns - first_ns : 0;
    for (finished_zone *zone = gpu->finished; zone < gpu->finished + count; zone++) {
        zone->start_ns += shift;
        zone->end_ns += shift;
        if (zone->site_id != 0 && zone->end_ns > gpu->last_end_ns) {
            gpu->last_end = gpu->slots[zone->slot].ticks[1];
            gpu->last_end_ns = zone->end_ns;
        }
    }
}

/* Parents first, and the lost last. */
static int compare_zones(const void *left, const void *right)
{
    const finished_zone *a = left, *b = right;

    if ((a->site_id == 0) != (b->site_id == 0))
        return a->site_id == 0 ? 1 : -1;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->end_ns != b->end_ns)
        return a->end_ns > b->end_ns ? -1 : 1;
    return a->flow < b->flow ? -1 : 1;
}

/* With `site_id` 0, `data` is a count of lost zones. */
static void put_event(pz_site *name, uint32_t site_id, pz_gpu_zone_data data)
{
    if (!pz_peek(&pz_now.open) || pz_peek(&pz_now.halted))
        return;

    pz_lease lease = pz_lease_take(PZ_LOSS_ZONE);
    if (!lease.writer)
        return;
    /* A lower id is of an earlier recording. */
    if (site_id == 0 || site_id >= pz_now.first_site_id) {
        uint32_t name_id = pz_site_id(name, NULL);

        data.site = site_id ? pz_site_number(site_id) : 0;
        data.name_site = name_id ? pz_site_number(name_id) : 0;
        pz_write_from(lease.writer, 0, PZ_OP_GPU_ZONE, &data, sizeof data);
    }
    pz_lease_drop(lease);
}

static void record(pz_gpu *gpu, uint32_t count, const char *name, uint64_t lost)
{
    pz_site name_site = {.name = name, .flags = PZ_SITE_VARIES_};
    const finished_zone *zones = gpu->finished;

    qsort(gpu->finished, count, sizeof *zones, compare_zones);
    while (count > 0 && zones[count - 1].site_id == 0)
        count--;
    for (uint32_t i = 0; i < count; i++)
        put_event(&name_site, zones[i].site_id,
                  (pz_gpu_zone_data){.queue = gpu->id,
                                     .ends_batch = i + 1 == count,
                                     .start_ns = (uint64_t)zones[i].start_ns,
                                     .end_ns = (uint64_t)zones[i].end_ns,
                                     .flow = zones[i].flow});
    if (lost > 0)
        put_event(&name_site, 0, (pz_gpu_zone_data){.queue = gpu->id, .flow = lost});
}

/* Neighbours go in one call. */
static void reset_front(pz_gpu *gpu, uint32_t count, pz_gpu_reset_queries *reset, void *context)
{
    for (uint32_t at = 0, run; at < count; at += run) {
        uint32_t first = *order_at(gpu, gpu->tail + at);

        for (run = 1; at + run < count && *order_at(gpu, gpu->tail + at + run) == first + run;)
            run++;
        reset(context, 2 * first, 2 * run);
    }
}

static void settle(pz_gpu *gpu, uint64_t head, bool is_last, pz_gpu_reset_queries *reset,
                   void *context)
{
    char name[sizeof gpu->name];

    if (!take(gpu))
        return;

    uint32_t count = sift(gpu, head, is_last);
    uint64_t lost = pz_swap(&gpu->lost, UINT64_C(0));
    put_on_timeline(gpu, count);
    memcpy(name, gpu->name, sizeof name);
    pz_lock_give(&gpu->guard);

    record(gpu, count, name, lost);
    if (reset)
        reset_front(gpu, count, reset, context);
    pz_store(&gpu->tail, gpu->tail + count);
}

void pz_gpu_collect(pz_gpu *gpu, pz_gpu_read_query *read, pz_gpu_reset_queries *reset,
                    void *context)
{
    if (!gpu || pz_swap(&gpu->is_collecting, 1U))
        return;

    uint64_t head = pz_load(&gpu->head);
    pz_os_errors errors = pz_os_save_errors();
    if (read)
        read_due(gpu, head, read, context);
    settle(gpu, head, false, reset, context);
    pz_os_restore_errors(errors);
    pz_store(&gpu->is_collecting, 0U);
}

void pz_gpu_destroy(pz_gpu *gpu)
{
    if (!gpu)
        return;
    settle(gpu, gpu->head, true, NULL, NULL);
    free(gpu);
}
