/* SPDX-License-Identifier: MIT */
/* Programs that crash, fork, exec and otherwise mistreat their process. */
#include <perfzone/perfzone.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.h"

static atomic_bool stopping;
static atomic_int busy_threads;

static void work(int count)
{
    for (int i = 0; i < count; i++) {
        PZ_ZONEF("work", "i=%d", i);
    }
}

static void plain(void)
{
    work(100);
}

static void silent(void)
{
    CHECK(pz_thread_id() > 0);
}

static void exits_with_7(void)
{
    work(1);
    exit(7);
}

static void dies(void)
{
    PZ_ZONE("outer");
    work(50000);
    PZ_ZONE("inner");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (strcmp(argument, "_exit") == 0)
        _exit(5);
    signal(SIGSEGV, SIG_DFL); /* a sanitizer has a handler */
    raise(strcmp(argument, "kill") == 0 ? SIGKILL : SIGSEGV);
}

static void *stay_busy(void *count)
{
    for (long *made = count; !stopping; ++*made) {
        PZ_ZONE("busy");
        if (*made == 100)
            busy_threads++;
        if (*made % 64 == 0)
            usleep(50);
    }
    return NULL;
}

static void reap(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void forks(void)
{
    long made[2] = {0, 0};
    pthread_t threads[] = {start_thread(stay_busy, &made[0]), start_thread(stay_busy, &made[1])};

    /* ASan's own locks are not safe across a fork while threads are starting. */
    while (busy_threads < 2)
        usleep(1000);
    for (int i = 0; i < 8; i++) {
        PZ_BEGIN(zone, "forking");
        work(10);
        pid_t child = fork();
        if (child == 0) {
            for (int j = 0; j < 1000; j++) {
                PZ_ZONE("child");
            }
            PZ_END(zone);
            CHECK(pz_stop() == PZ_OK);
            _exit(0);
        }
        reap(child);
        PZ_END(zone);
    }
    stopping = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    printf("%ld\n", made[0] + made[1]);
}

/* No fork handlers run, so the child cannot record; it must not crash or write either. */
static void forks_raw(void)
{
    PZ_BEGIN(zone, "forking");
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        work(1000);
        PZ_END(zone);
        _exit(0);
    }
    reap(child);
    work(5);
    PZ_END(zone);
}

static void execs(void)
{
    work(10);
    PZ_ZONE("replaced");
    CHECK(pz_flush(60000) == PZ_OK);
    CHECK(chdir("/") == 0);
    execl(program, program, "plain", (char *)NULL);
    CHECK(!"exec");
}

static void closes_descriptors(void)
{
    work(10);
    CHECK(pz_flush(60000) == PZ_OK);
    for (int descriptor = 3; descriptor < 64; descriptor++)
        close(descriptor);

    FILE *own = fopen("own.txt", "w");
    work(10);
    CHECK(pz_flush(60000) == PZ_OK && pz_stop() == PZ_OK);
    CHECK(own && fputs("mine", own) >= 0 && fclose(own) == 0);
}

/* The library reads /proc all the while. */
static void reopens_descriptors(void)
{
    work(10);
    for (int round = 0; round < 1500; round++) {
        for (int descriptor = 3; descriptor < 8; descriptor++)
            close(descriptor);
        CHECK(dup(STDERR_FILENO) == 3);
        usleep(100);
        CHECK(close(3) == 0);
    }
}

static void *outlive_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    work(10);
    return NULL;
}

static void main_thread_exits(void)
{
    static pthread_t self;

    work(10);
    self = pthread_self();
    pthread_detach(start_thread(outlive_main, &self));
    pthread_exit(NULL);
}

static void daemonises(void)
{
    pid_t parent = getpid();

    work(10);
    if (fork() != 0)
        return;
    while (getppid() == parent)
        usleep(1000);
    work(5);
    announce("orphaned");
    await_test();
    work(5);
    _exit(0);
}

static void idles(void)
{
    work(1);
    announce("idle");
    await_test();
}

static void on_interrupt(int number)
{
    (void)number;
    stopping = true;
}

static void handles_interrupt(void)
{
    signal(SIGINT, on_interrupt);
    announce("ready");
    while (!stopping)
        usleep(1000);
    work(3);
    exit(42);
}

static long resident_kb(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");

    CHECK(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    return strtol(strchr(text, ' '), NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

/* Makes far more than the buffer holds, with values that do not compress. */
static void floods(void)
{
    uint64_t noise = 1;

    work(1);
    announce("ready");
    await_test();

    long before = resident_kb();
    for (int i = 0; i < 400000; i++) {
        PZ_ZONEF("flood", "noise=%llu",
                 (unsigned long long)(noise = noise * 0x5851f42d4c957f2d + 1));
    }
    printf("%ld\n", resident_kb() - before);
    fflush(stdout);
    await_test();
}

static void leaves_signals_alone(void)
{
    sigset_t wanted;
    int number;

    work(1);
    for (number = 1; number < 32 && !argument[0]; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    /* If the sender could take it, this would end the process. */
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGTERM);
    CHECK(pz_flush(60000) == PZ_OK);
    CHECK(sigwait(&wanted, &number) == 0);
}

static void reports_failure(void)
{
    char reason[200];

    announce("ready");
    await_test();
    while (pz_connection_state() == PZ_CONNECTION_CONNECTED) {
        work(1000);
        pz_flush(60000);
    }
    CHECK(pz_connection_state() == PZ_CONNECTION_FAILED && !pz_is_recording());
    announce(pz_last_error(reason, sizeof reason));
    CHECK(pz_stop() == PZ_ERR_IO);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {SCENARIO(plain),
                                         SCENARIO(silent),
                                         SCENARIO(exits_with_7),
                                         SCENARIO(dies),
                                         SCENARIO(forks),
                                         SCENARIO(forks_raw),
                                         SCENARIO(execs),
                                         SCENARIO(closes_descriptors),
                                         SCENARIO(reopens_descriptors),
                                         SCENARIO(main_thread_exits),
                                         SCENARIO(daemonises),
                                         SCENARIO(idles),
                                         SCENARIO(handles_interrupt),
                                         SCENARIO(floods),
                                         SCENARIO(leaves_signals_alone),
                                         SCENARIO(reports_failure),
                                         {0}};
    return run_scenario(argc, argv, scenarios);
}
