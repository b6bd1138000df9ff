/* SPDX-License-Identifier: MIT */
/*
 * A program written against version 0.2, which made the streams and traces beside it.
 * It must build and run unchanged against every later version, so never edit it.
 */
#define _POSIX_C_SOURCE 200809L
#include <perfzone/counters.h>
#include <perfzone/gpu.h>
#include <perfzone/perfzone.h>
#include <perfzone/pthread_locks.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t prices = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t ready;
static char memory[1 << 20], crates[300];

static void *customer(void *unused)
{
    pz_thread_name("customer %d", 1);
    pz_thread_group("Customers");
    PZ_FUNCTION();
    pthread_barrier_wait(&ready);
    pz_pthread_mutex_lock(&stock);
    pz_pthread_mutex_unlock(&stock);
    pz_pthread_rwlock_rdlock(&prices);
    pz_pthread_rwlock_unlock(&prices);
    PZ_FLOW_IN(9);
    PZ_ASYNC_END("order", 7);
    PZ_FREE_IN("crates", crates);
    return unused;
}

static void restock(int shelves)
{
    PZ_FUNCTIONF("shelves=%d", shelves);
    pthread_t other;
    pthread_barrier_init(&ready, NULL, 2);
    pz_lock_name(&stock, "stock");
    pz_pthread_mutex_lock(&stock);
    PZ_ASYNC_BEGINF("order", 7, "item=%s", "tea");
    PZ_ALLOC_IN("crates", crates, 100);
    PZ_ALLOC(crates + 100, 200);
    PZ_FLOW_OUT(9);
    pthread_create(&other, NULL, customer, NULL);
    pthread_barrier_wait(&ready);
    nanosleep(&(struct timespec){0, 50000000}, NULL);
    pz_pthread_mutex_unlock(&stock);
    pthread_join(other, NULL);
}

static void frames(void)
{
    for (int frame = 0; frame < 4; frame++) {
        PZ_FRAME();
        PZ_ZONE_IN("shop/till", "frame");
        PZ_ZONEF("sale", "id=%d big=%llu price=%.2f name=%s at=%p", -frame, 1ULL << 63, 2.5, "café",
                 (void *)0x1234);
        PZ_PLOT("queue", frame);
        PZ_MESSAGE("sold %*d", 3, frame);
    }
    PZ_BEGIN(outer, "explicit");
    PZ_BEGINF(inner, "never ended", "%c", 'x');
    (void)inner;
    PZ_END(outer);

    pz_pause();
    {
        PZ_ZONE("paused");
    }
    pz_resume();
    PZ_ZONE_WITH(PZ_SITE_STACK, NULL, "with stack");
}

/* Long enough to be sampled. */
static void count_coins(void)
{
    PZ_ZONE_WITH(PZ_COLOUR(0xffd700), "", "coins");
    pz_trace_context("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01");
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 25;)
        for (volatile int coin = 0; coin < 100000; coin++) {
        }
    PZ_VALUES("coins=%d", 12);
    /* Enough for a dense frame in the stream. */
    for (int coin = 0; coin < 300; coin++) {
        PZ_ZONE("coin");
    }
}

static void deliver(void)
{
    PZ_FRAME_BUDGET("delivery", 1000);
    PZ_FRAME_BEGIN("delivery");
    pz_fiber_enter(5, "van");
    PZ_BEGIN(trip, "trip");
    pz_fiber_leave();
    nanosleep(&(struct timespec){0, 2000000}, NULL);
    pz_fiber_enter(5, "van");
    PZ_END(trip);
    pz_fiber_leave();
    pz_fiber_destroyed(5);
    PZ_FRAME_END("delivery");
}

static void draw_sign(void)
{
    static pz_site site = {.name = "sign"};
    PZ_FUNCTION();
    pz_gpu *gpu = pz_gpu_create(&(pz_gpu_options){sizeof(pz_gpu_options), .valid_bits = 64,
                                                  .ns_per_tick = 1, .queries = 16});
    uint64_t since = pz_gpu_cpu_ns();
    pz_gpu_calibrate(gpu, pz_gpu_cpu_ns(), since);
    uint32_t begin = pz_gpu_zone_begin(gpu, &site);
    uint64_t began = pz_gpu_cpu_ns();
    uint32_t end = pz_gpu_zone_end(gpu, begin);
    pz_gpu_timestamp(gpu, begin, began);
    pz_gpu_timestamp(gpu, end, pz_gpu_cpu_ns());
    pz_gpu_collect(gpu, NULL, NULL, NULL);
    pz_gpu_destroy(gpu);
}

static void count_region(void)
{
    pz_counters *set;
    if (pz_counters_open("page-faults", 0, &set) < PZ_OK)
        return;
    pz_region region;
    pz_region_result result;
    pz_region_begin(set, &region);
    pz_region_end(set, &region);
    if (pz_region_ready(set, &region) || pz_region_wait(set, &region, 100, &result) == PZ_OK)
        PZ_PLOT("regions", 1);
    pz_counters_close(set);
}

static int halve(int price)
{
    return price / 2;
}

/* For single-stepping: two paths, and a callee. */
static int discount(int price)
{
    return price > 10 ? halve(price) : price;
}

int main(int argc, char **argv)
{
    pz_options options = {.struct_bytes = sizeof options,
                          .app = "shop",
                          .build = "0.2",
                          .output = argc > 1 ? argv[1] : NULL,
                          .buffer = memory,
                          .buffer_bytes = sizeof memory,
                          .counters = "page-faults"};
    if (pz_start(&options) != PZ_OK)
        return 1;
    pz_thread_name("main");
    pz_plot_style("takings", "coins", 0x008000);
    PZ_BEGIN(open, "still open");
    (void)open;
    restock(3);
    frames();
    count_coins();
    deliver();
    draw_sign();
    count_region();
    PZ_PLOT("takings", discount(4) + discount(30) + discount(50));
    if (argc > 2 && pz_flush(60000) == PZ_OK) {
        puts("waiting to be killed");
        fflush(stdout);
        pause();
    }
    return pz_stop() != PZ_OK;
}
