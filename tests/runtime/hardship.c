/* SPDX-License-Identifier: MIT */
/* Programs whose children lose what recording needs: descriptors, privileges, threads, memory. */
#include <perfzone/perfzone.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.h"

enum {
    NOBODY = 65534,
    WORKER_ZONES = 200000 /* more than the least buffer holds */
};

static void master(void)
{
    PZ_ZONE("master");
}

static void worker(void)
{
    for (int i = 0; i < WORKER_ZONES; i++) {
        PZ_ZONE("worker");
    }
}

static void in_child(void (*run)(void))
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        run();
        exit(0);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void limit(int resource, rlim_t most)
{
    CHECK(setrlimit(resource, &(struct rlimit){most, most}) == 0);
}

static void limit_memory(size_t spare_kb)
{
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");

    CHECK(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    limit(RLIMIT_AS, strtoul(text, NULL, 10) * (size_t)getpagesize() + spare_kb * 1024);
}

/* One letter for each thing to do, in order. Those after `f` are done by a child. */
static void steps(void)
{
    for (char step; (step = *argument++);) {
        switch (step) {
        case 'f':
            in_child(steps);
            return;
        case 'x':
            execl("/proc/self/exe", program, "steps", argument, (char *)NULL);
            CHECK(!"exec");
            break;
        case 'w':
            worker();
            break;
        case '_':
            _exit(0);
        case 'c':
            for (int descriptor = 3; descriptor < 1024; descriptor++)
                close(descriptor);
            break;
        case 'u':
            CHECK(getuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0));
            break;
        case 'r':
            CHECK(chroot(".") == 0);
            break;
        case 'N':
            CHECK(unshare(CLONE_NEWNET) == 0);
            break;
        case 'n':
            limit(RLIMIT_NOFILE, 0);
            break;
        case '1':
            limit(RLIMIT_NOFILE, 4); /* one is free, which the loader needs */
            break;
        case 'p':
            limit(RLIMIT_NPROC, 0);
            break;
        case 's':
            limit(RLIMIT_FSIZE, 0);
            break;
        case 'v':
            limit_memory(3000);
            break;
        case 'V':
            limit_memory(100);
            break;
        case 'm':
            CHECK(malloc(1000000) != NULL);
            break;
        default:
            CHECK(!"step");
        }
    }
}

static void master_then_steps(void)
{
    master();
    steps();
}

static void children_then_waits(void)
{
    master();
    for (int i = 0; i < strtol(argument, NULL, 10); i++)
        in_child(master);
    announce("reaped");
    await_test();
    CHECK(pz_connection_wait(60000) == PZ_OK);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {SCENARIO(master),
                                         SCENARIO(steps),
                                         SCENARIO(master_then_steps),
                                         SCENARIO(children_then_waits),
                                         {0}};
    return run_scenario(argc, argv, scenarios);
}
