/* SPDX-License-Identifier: MIT */
/* Tracy's low-level GPU calls. The program numbers its contexts and queries; these map them. */
#include <perfzone/detail/tracy.h>
#include <stdlib.h>

#include "runtime/os/lock.h"
#include "runtime/recording.h"
#include "wire/text.h"

#define TIMEOUT_MS 100
#define OPEN_MAX 256

typedef struct open_zone {
    const void *thread;
    uint32_t query;
} open_zone;

typedef struct context {
    pz_gpu *gpu;
    uint32_t guard;
    uint32_t awaited; /* timestamps */
    bool has_news;
    uint32_t open_count;
    open_zone open[OPEN_MAX];
    uint32_t queries[UINT16_MAX + 1]; /* ours plus 1, by the program's; 0 for none */
} context;

/* Tracy has no call that ends one, so these last. */
static context *contexts[UINT8_MAX + 1];

void **pz_tracy_gl_context(void)
{
    static PZ_THREAD_LOCAL void *current;
    return &current;
}

void pz_tracy_gpu_name(pz_gpu *gpu, const char *name, size_t bytes)
{
    uint8_t copy[256];

    if (!name)
        return;
    copy[pz_text_fit(copy, sizeof copy - 1, (pz_bytes){(const uint8_t *)name, bytes})] = 0;
    pz_gpu_name(gpu, (const char *)copy);
}

pz_gpu *pz_tracy_gpu(uint8_t id)
{
    const context *found = pz_load(&contexts[id]);
    return found ? found->gpu : NULL;
}

void pz_tracy_gpu_sync(uint8_t id, int64_t ticks)
{
    pz_gpu_calibrate(pz_tracy_gpu(id), (uint64_t)ticks, pz_gpu_cpu_ns());
}

void pz_tracy_gpu_create(uint8_t id, int64_t ticks, double ns_per_tick)
{
    uint64_t now = pz_gpu_cpu_ns();
    context *made = calloc(1, sizeof *made);

    if (!made)
        return;
    made->gpu =
        pz_gpu_create(&(pz_gpu_options){sizeof(pz_gpu_options), .ns_per_tick = ns_per_tick});
    pz_gpu_calibrate(made->gpu, (uint64_t)ticks, now);
    pz_store(&contexts[id], made);
}

static context *take(uint8_t id)
{
    context *found = pz_load(&contexts[id]);
    return found && pz_lock_take(&found->guard, TIMEOUT_MS) ? found : NULL;
}

static void expect(context *queue, uint16_t theirs, uint32_t ours)
{
    queue->awaited += (ours != PZ_GPU_NO_QUERY) - (queue->queries[theirs] != 0);
    queue->queries[theirs] = ours + 1;
}

/* Timestamps come in bursts, and nothing marks the end of one but what follows it. */
static void give_and_collect(context *queue, bool burst_is_over)
{
    bool collects = burst_is_over && queue->has_news;

    queue->has_news &= !collects;
    pz_lock_give(&queue->guard);
    if (collects)
        pz_gpu_collect(queue->gpu, NULL, NULL, NULL);
}

void pz_tracy_gpu_begin(uint8_t id, uint16_t query, pz_site *site)
{
    uint32_t ours = pz_gpu_zone_begin(pz_tracy_gpu(id), site);
    context *queue = take(id);

    if (!queue)
        return;
    if (queue->open_count == OPEN_MAX)
        memmove(queue->open, queue->open + 1, --queue->open_count * sizeof *queue->open);
    queue->open[queue->open_count++] = (open_zone){&pz_inside, ours};
    expect(queue, query, ours);
    give_and_collect(queue, true);
}

/* An end names no zone: it is for the last that this thread began. */
void pz_tracy_gpu_end(uint8_t id, uint16_t query)
{
    context *queue = take(id);
    uint32_t begin = PZ_GPU_NO_QUERY;

    if (!queue)
        return;
    for (uint32_t i = queue->open_count; i-- > 0;) {
        if (queue->open[i].thread == &pz_inside) {
            begin = queue->open[i].query;
            memmove(queue->open + i, queue->open + i + 1,
                    (--queue->open_count - i) * sizeof *queue->open);
            break;
        }
    }
    expect(queue, query, pz_gpu_zone_end(queue->gpu, begin));
    pz_lock_give(&queue->guard);
}

void pz_tracy_gpu_time(uint8_t id, uint16_t query, int64_t ticks)
{
    context *queue = take(id);

    if (!queue)
        return;
    pz_gpu_timestamp(queue->gpu, queue->queries[query] - 1, (uint64_t)ticks);
    expect(queue, query, PZ_GPU_NO_QUERY);
    queue->has_news = true;
    give_and_collect(queue, queue->awaited == 0);
}
