/* SPDX-License-Identifier: MIT */
/*
 * Records zones, locks and plots to PERFZONE_OUTPUT, and leaves the stop to exit.
 * With --exit-thread, main ends only its own thread, which must still end the process.
 */
#include <perfzone/perfzone.h>

#include <windows.h>

#include "check.h"

enum {
    WAVES = 10,
    THREADS = 4,
    JOBS = 500
};

static SRWLOCK queue_lock = SRWLOCK_INIT;

static void run_job(int number)
{
    SetLastError(4242);
    PZ_BEGINF(job, "job", "number=%d size=%zu scale=%.1f kind=%s", number, (size_t)1 << 40, 0.5,
              "größe");
    pz_lock_waiting(&queue_lock, PZ_LOCK_EXCLUSIVE);
    AcquireSRWLockExclusive(&queue_lock);
    pz_lock_acquired(&queue_lock, PZ_LOCK_EXCLUSIVE);
    PZ_PLOT("depth", number);
    pz_lock_releasing(&queue_lock, PZ_LOCK_EXCLUSIVE);
    ReleaseSRWLockExclusive(&queue_lock);
    PZ_END(job);
    CHECK_EQUAL(GetLastError(), 4242);
}

static DWORD WINAPI run_worker(void *number)
{
    pz_thread_name("worker %d", (int)(INT_PTR)number);
    for (int i = 0; i < JOBS; i++)
        run_job(i);
    return 0;
}

static void CALLBACK run_fiber(void *home)
{
    PZ_BEGIN(zone, "in a fiber");
    PZ_END(zone);
    SwitchToFiber(home);
}

int main(int argc, char **argv)
{
    char reason[256];
    if (!pz_is_recording())
        FAIL("not recording: %s", pz_last_error(reason, sizeof reason));
    while (pz_connection_wait(100) == PZ_ERR_TIMEOUT) {
        if (*pz_last_error(reason, sizeof reason))
            puts(reason);
        fflush(stdout);
    }
    pz_lock_name(&queue_lock, "queue");

    /* Deleting a fiber is not the end of the thread that it ran on. */
    void *fiber = CreateFiber(0, run_fiber, ConvertThreadToFiber(NULL));
    SwitchToFiber(fiber);
    DeleteFiber(fiber);
    ConvertFiberToThread();

    for (int wave = 0; wave < WAVES; wave++) {
        PZ_BEGIN(zone, "wave");
        HANDLE threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            threads[i] = CreateThread(NULL, 0, run_worker, (void *)(INT_PTR)i, 0, NULL);
        WaitForMultipleObjects(THREADS, threads, TRUE, INFINITE);
        PZ_END(zone);
    }
    PZ_BEGIN(zone, "sleep");
    Sleep(50);
    PZ_END(zone);

    if (argc > 1 && strcmp(argv[1], "--exit-thread") == 0)
        ExitThread(0);
    return 0;
}
