/* SPDX-License-Identifier: MIT */
/*
 * A small game server with a rare stall, for trying perfzone on.
 *
 * A listener queues players' requests to sell items, workers serve them, and the simulation ticks
 * 60 times a second. Workers and simulation share the market's lock. Selling a relic rebuilds the
 * whole price index under that lock, so everyone else waits and a frame is late. That work has no
 * zone, and `perfzone why` names it all the same. With --fixed, a relic updates one price like any
 * other item.
 *
 * usage: game_server [--fixed] [--seconds N]
 */
#include <perfzone/perfzone.h>
#include <perfzone/pthread_locks.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    WORKERS = 3,
    TICKS_PER_SECOND = 60,
    QUEUE_ROOM = 1024,
    REPLAY_ROOM = 512,
    REQUESTS_PER_RELIC = 450
};

typedef struct request {
    int id, player;
    const char *item;
    size_t bytes;
} request;

static bool fixed;
static atomic_bool stopping;
static pthread_mutex_t market = PTHREAD_MUTEX_INITIALIZER;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    request *waiting[QUEUE_ROOM];
    unsigned head, tail;
    bool closed;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER};

static _Thread_local uint64_t random_state = 1;

static int random_below(int limit)
{
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (int)((random_state >> 33) % (unsigned)limit);
}

/* Stands in for real work: about a microsecond a unit, give or take a tenth. */
static void work(int units)
{
    static _Thread_local volatile uint64_t result;
    uint64_t hash = result;
    for (int rounds = units * (270 + random_below(60)); rounds > 0; rounds--)
        hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9u + 1;
    result = hash;
}

static void sleep_us(long microseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

/* Nobody thought to mark this. */
static void rebuild_price_index(void)
{
    for (int region = 0; region < 6; region++)
        work(4500);
}

static void trade(const request *order)
{
    PZ_ZONEF_IN("market", "trade", "item=%s", order->item);
    pz_pthread_mutex_lock(&market);
    if (!fixed && strcmp(order->item, "relic") == 0) {
        rebuild_price_index();
    } else {
        PZ_ZONE_IN("market", "update_price");
        work(45);
    }
    pz_pthread_mutex_unlock(&market);
    if (strcmp(order->item, "relic") == 0)
        PZ_MESSAGE("player %d sold a relic", order->player);
}

static void handle_request(const request *order)
{
    PZ_ZONEF("handle_request", "item=%s player=%d id=%d", order->item, order->player, order->id);
    {
        PZ_ZONEF_IN("net/decode", "parse_packet", "bytes=%zu", order->bytes);
        work(15 + (int)order->bytes / 40);
    }
    {
        PZ_ZONE_IN("storage", "load_inventory");
        work(70);
    }
    trade(order);
    PZ_ZONE_IN("net/encode", "send_reply");
    work(35);
}

static request *next_request(void)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.head == queue.tail && !queue.closed)
        pthread_cond_wait(&queue.filled, &queue.lock);
    request *order = queue.head == queue.tail ? NULL : queue.waiting[queue.head++ % QUEUE_ROOM];
    pthread_mutex_unlock(&queue.lock);
    return order;
}

static void *run_worker(void *number)
{
    pz_thread_name("worker %d", *(int *)number);
    pz_thread_group("Workers");
    random_state = (uint64_t)(*(int *)number);
    for (request *order; (order = next_request());) {
        handle_request(order);
        PZ_ASYNC_END("request", order->id);
        PZ_FREE_IN("packets", order);
        free(order);
    }
    return NULL;
}

static void accept_request(int id)
{
    static const char *const items[] = {"potion", "arrow", "ore", "bread", "sword", "map"};
    size_t bytes = 200 + (size_t)random_below(1200);
    request *order = malloc(sizeof *order + bytes);
    if (!order)
        return;

    PZ_ZONEF_IN("net/decode", "accept_request", "bytes=%zu", bytes);
    PZ_ALLOC_IN("packets", order, sizeof *order + bytes);
    bool relic = id % REQUESTS_PER_RELIC == REQUESTS_PER_RELIC / 2;
    *order = (request){.id = id, .player = 1 + random_below(200), .bytes = bytes};
    order->item = relic ? "relic" : items[random_below(6)];
    PZ_ASYNC_BEGINF("request", id, "id=%d", id);
    work(20);

    pthread_mutex_lock(&queue.lock);
    queue.waiting[queue.tail++ % QUEUE_ROOM] = order;
    pthread_cond_signal(&queue.filled);
    pthread_mutex_unlock(&queue.lock);
}

static unsigned queue_depth(void)
{
    pthread_mutex_lock(&queue.lock);
    unsigned depth = queue.tail - queue.head;
    pthread_mutex_unlock(&queue.lock);
    return depth;
}

static void *run_listener(void *unused)
{
    pz_thread_name("listener");
    pz_thread_group("I/O");
    for (int id = 1; !stopping; sleep_us(600 + random_below(1400))) {
        unsigned depth = queue_depth();
        PZ_PLOT("queue depth", depth);
        if (depth < QUEUE_ROOM)
            accept_request(id++);
    }
    pthread_mutex_lock(&queue.lock);
    queue.closed = true;
    pthread_cond_broadcast(&queue.filled);
    pthread_mutex_unlock(&queue.lock);
    return unused;
}

static void *run_autosave(void *unused)
{
    pz_thread_name("autosave");
    pz_thread_group("I/O");
    for (int slot = 1; !stopping; slot++) {
        sleep_us(330000);
        PZ_ZONEF_IN("storage", "save_world", "slot=%d", slot);
        {
            PZ_ZONE_IN("storage", "compress");
            work(3000);
        }
        PZ_ZONE_IN("storage", "wait_for_disk");
        sleep_us(6000);
        PZ_MESSAGE("saved the world to slot %d", slot);
    }
    return unused;
}

static void step_physics(int bodies)
{
    PZ_ZONEF_IN("world/physics", "physics", "bodies=%d", bodies);
    {
        PZ_ZONE_IN("world/physics", "broad_phase");
        work(bodies);
    }
    for (int island = 0; island < 4; island++) {
        PZ_ZONEF_IN("world/physics", "solve_island", "island=%d", island);
        work(bodies / 3 + random_below(150));
    }
}

static void step_monsters(void)
{
    PZ_ZONE_IN("world/ai", "monsters");
    for (int left = 4 + random_below(5); left > 0; left--) {
        int distance = 10 + random_below(90);
        PZ_ZONEF_IN("world/ai", "find_path", "distance=%d", distance);
        work(distance * 4);
    }
}

/* Keeps the latest snapshots, as a replay feature would. */
static void broadcast_snapshot(int number, int bodies)
{
    static void *replay[REPLAY_ROOM];
    void **slot = &replay[number % REPLAY_ROOM];

    PZ_ZONE_IN("net/encode", "broadcast_snapshot");
    if (*slot)
        PZ_FREE_IN("replay", *slot);
    free(*slot);
    *slot = calloc((size_t)bodies, 24);
    if (*slot)
        PZ_ALLOC_IN("replay", *slot, (size_t)bodies * 24);
    work(700);
}

static void tick(int number, int players)
{
    PZ_ZONEF("tick", "number=%d", number);
    PZ_PLOT("players online", players);
    step_physics(players * 4);
    step_monsters();
    {
        PZ_ZONE_IN("market", "pay_wages");
        pz_pthread_mutex_lock(&market);
        work(250);
        pz_pthread_mutex_unlock(&market);
    }
    broadcast_snapshot(number, players * 4);
}

static void simulate(int ticks)
{
    struct timespec due;
    int players = 120;

    pz_thread_name("main loop");
    pz_thread_group("Simulation");
    for (int number = 0; number < ticks; number++) {
        clock_gettime(CLOCK_MONOTONIC, &due);
        PZ_FRAME();
        players += random_below(7) - (players < 180 ? 2 : 4);
        tick(number, players);
        due.tv_nsec += 1000000000 / TICKS_PER_SECOND;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    PZ_FRAME();
}

int main(int argc, char **argv)
{
    long seconds = 4;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--fixed") == 0)
            fixed = true;
        else if (strcmp(argv[i], "--seconds") == 0 && i + 1 < argc)
            seconds = strtol(argv[++i], NULL, 10);
        else
            seconds = 0;
    }
    if (seconds < 1 || seconds > 1000000) {
        fputs("usage: game_server [--fixed] [--seconds N]\n", stderr);
        return 2;
    }

    pthread_t threads[WORKERS + 2];
    int numbers[WORKERS], failed = 0;
    pz_lock_name(&market, "market");
    for (int i = 0; i < WORKERS; i++) {
        numbers[i] = i + 1;
        failed |= pthread_create(&threads[i], NULL, run_worker, &numbers[i]);
    }
    failed |= pthread_create(&threads[WORKERS], NULL, run_listener, NULL);
    failed |= pthread_create(&threads[WORKERS + 1], NULL, run_autosave, NULL);
    if (failed) {
        fputs("game_server: cannot start its threads\n", stderr);
        return 1;
    }

    simulate((int)seconds * TICKS_PER_SECOND);
    stopping = true;
    for (int i = 0; i < WORKERS + 2; i++)
        pthread_join(threads[i], NULL);
    printf("game_server: served %u requests in %ld s\n", queue.head, seconds);
    return 0;
}
