/* SPDX-License-Identifier: MIT */
/* Tracy's C markup, and the calls that bindings make. The argument picks a part. */
#include <pthread.h>
#include <string.h>
#include <tracy/TracyC.h>

#ifdef TRACY_ENABLE

_Static_assert(sizeof(TracyCZoneCtx) == 8, "bindings keep it in a 64-bit word");

static TracyCZoneCtx handed;
static TracyCLockCtx lock;
static pthread_barrier_t step;
static const char fiber[] = "job";

static void on_another_thread(void *(*work)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

static void *end_in_fiber(void *unused)
{
    TracyCFiberEnter(fiber);
    TracyCZoneEnd(handed);
    TracyCFiberLeave;
    return unused;
}

static void calls(void)
{
    static const struct ___tracy_source_location_data place = {"by id", "f", "f.c", 1, 0};

    ___tracy_startup_profiler();
    TracyCZoneCtx by_id = {___tracy_emit_zone_begin(&place, 1).id, 1};
    ___tracy_emit_zone_value(by_id, 7);
    ___tracy_emit_zone_end(by_id);
    TracyCZoneEnd(___tracy_emit_zone_begin_alloc(___tracy_alloc_srcloc(2, "a.py", 4, "old", 3), 1));
    TracyCZoneEnd(___tracy_emit_zone_begin_alloc_callstack(
        ___tracy_alloc_srcloc_name(3, "a.py", 4, "f", 1, "new", 3, 0xabcdef), 4, 1));

    TracyCFiberEnter(fiber);
    TracyCZoneN(moved, "moved", 1);
    handed = moved;
    TracyCFiberLeave;
    on_another_thread(end_in_fiber);
    ___tracy_shutdown_profiler();
}

static void *overtake(void *unused)
{
    TracyCZoneN(zone, "second", 1);
    TracyCLockBeforeLock(lock);
    TracyCLockAfterLock(lock);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    TracyCMessageL("still held");
    TracyCLockAfterUnlock(lock);
    TracyCZoneEnd(zone);
    return unused;
}

/* The second holder reports its start before the first reports its end. */
static void locks(void)
{
    pthread_t thread;

    TracyCLockAnnounce(lock);
    TracyCLockCustomName(lock, "queue", 5);
    pthread_barrier_init(&step, NULL, 2);
    TracyCZoneN(zone, "first", 1);
    TracyCLockBeforeLock(lock);
    TracyCLockAfterLock(lock);
    pthread_create(&thread, NULL, overtake, NULL);
    pthread_barrier_wait(&step);
    TracyCLockAfterUnlock(lock);
    pthread_barrier_wait(&step);
    pthread_join(thread, NULL);
    TracyCLockBeforeLock(lock);
    TracyCLockAfterTryLock(lock, 1);
    TracyCLockAfterUnlock(lock);
    TracyCZoneEnd(zone);
    TracyCLockTerminate(lock);
}

#endif

static void macros(void)
{
    /* clang-format off */
    TracyCSetThreadName("c main")
    TracyCZone(zone, 1)
    TracyCZoneText(zone, "text", 5)
    TracyCZoneNC(off, "off", 0xff, 0);
    TracyCZoneEnd(off);
    TracyCFrameMark;
    TracyCPlotI("n", 3);
    TracyCAllocN(&zone, 8, "stack");
    TracyCFreeN(&zone, "stack");
    TracyCFrameMark;
    TracyCZoneEnd(zone)
    /* clang-format on */
}

int main(int count, char **words)
{
    const char *part = count > 1 ? words[1] : "";
    if (strcmp(part, "macros") == 0)
        macros();
#ifdef TRACY_ENABLE
    if (strcmp(part, "calls") == 0)
        calls();
    if (strcmp(part, "locks") == 0)
        locks();
#endif
    return 0;
}
