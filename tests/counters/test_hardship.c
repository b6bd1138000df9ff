/* SPDX-License-Identifier: MIT */
/* With no privilege, no descriptors or no locked memory, a value is right or says why it is not. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "fake_sysfs.h"
#include "filter_calls.h"
#include "measuring.h"

enum {
    NOBODY = 65534,
    SKIPPED = 77
};

/* Limits, users and filters cannot be undone, so each scene is played in a child. */
static void play(void **scene)
{
    skip_if_perf_is_refused();
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        ((void (*)(void))(uintptr_t)*scene)();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
        skip();
    assert_int_equal(status, 0);
}

static void need(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "needs %s\n", what);
    _exit(SKIPPED);
}

static void become_ordinary_user(void)
{
    need(geteuid() != 0 || setuid(NOBODY) == 0, "to change user");
    need(pz_sysfs_number(0, PZ_SYSCTL_DIRECTORY "/perf_event_paranoid") == 2, "paranoid level 2");
}

static pz_region_result measure_naps(pz_counters *set, unsigned naps)
{
    pz_region region;
    pz_region_begin(set, &region);
    nap(naps);
    pz_region_end(set, &region);
    return result_of(set, &region);
}

static void an_ordinary_user_counts_faults_switches_and_migrations(void)
{
    become_ordinary_user();
    pz_counters *set = open_set("page-faults,context-switches", 0, PZ_OK);
    pz_region_result result = measure_faults(set, 1000);
    assert_faults(result, 0, 1000);
    result = measure_naps(set, 20);
    assert_int_equal(result.status[1], PZ_COUNT_EXACT);
    assert_in_range(result.values[1], 20, 1000);

    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    need(move_to_cpu(&allowed, 1) && access("/proc/thread-self/sched", R_OK) == 0,
         "two CPUs and /proc/thread-self/sched");
    set = open_set("cpu-migrations", 0, PZ_OK);
    pz_region region;
    pz_region_begin(set, &region);
    for (int i = 0; i < 3; i++)
        move_to_cpu(&allowed, i % 2);
    pz_region_end(set, &region);
    assert_count(result_of(set, &region), 0, 3);
}

static void an_ordinary_user_may_not_count_the_kernel(void)
{
    become_ordinary_user();
    open_set("page-faults", PZ_COUNTERS_KERNEL, PZ_ERR_PERMISSION);
    assert_contains(pz_counters_last_error(), "sysctl kernel.perf_event_paranoid=1");
    /* The kernel would let this one open for user mode, and it would read 0. */
    open_set("software/config=11/", 0, PZ_ERR_PERMISSION);
}

static void kernel_faults_count_only_when_asked_for(void)
{
    need(geteuid() == 0, "root");
    pz_counters *set = open_set("faults,faults:k,faults:uk", 0, PZ_OK);
    size_t page = (size_t)getpagesize();
    char *pages = fresh_pages(150);
    int zeros = open("/dev/zero", O_RDONLY);
    pz_region region;

    measure_faults(set, 1);
    syscall(SYS_read, zeros, pages, 0);
    pz_region_begin(set, &region);
    syscall(SYS_read, zeros, pages, 100 * page);
    touch_pages(pages + 100 * page, 50);
    pz_region_end(set, &region);
    assert_faults(result_of(set, &region), 0, 50);
    assert_faults(result_of(set, &region), 1, 100);
    assert_faults(result_of(set, &region), 2, 150);
}

static void tracepoints_count_for_root_and_are_denied_to_others(void)
{
    need(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
             (pz_tracefs_find() || mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, "") == 0),
         "root, to mount tracefs in a namespace of its own");
    pz_region_result result = measure_naps(open_set("sched:sched_switch", 0, PZ_OK), 10);
    assert_in_range(result.values[0], 10, result.context_switches);

    open_set("sched:sched_swtich", 0, PZ_ERR_NOT_FOUND);
    assert_contains(pz_counters_last_error(), "did you mean 'sched:sched_switch'?");
    become_ordinary_user();
    open_set("sched:sched_switch", 0, PZ_ERR_PERMISSION);
}

static void a_container_that_refuses_perf_still_gives_time_and_switches(void)
{
    pz_counters *set;
    need(filter_call(SYS_perf_event_open, SECCOMP_RET_ERRNO | EPERM), "seccomp");
    assert_int_equal(pz_counters_open("page-faults,cs", 0, &set), PZ_PARTIAL);
    assert_contains(pz_counters_reason(set, 0), "seccomp");

    pz_region_result result = measure_naps(set, 5);
    assert_not_measured(result, 0, PZ_COUNT_DENIED);
    assert_in_range(result.values[1], 5, 1000);
    assert_true(result.elapsed_ns > 0);
}

static volatile sig_atomic_t trapped_calls;

static void count_call(int signal)
{
    (void)signal;
    trapped_calls++;
}

static void faults_and_switches_need_no_system_call(void)
{
    pz_counters *quick = open_set("page-faults,cs", 0, PZ_OK);
    pz_counters *slow = open_set("cs", PZ_COUNTERS_SYSCALL_READS, PZ_OK);
    pz_counters *sets[] = {quick, slow};
    int calls[2];

    signal(SIGSYS, count_call);
    need(filter_call(SYS_read, SECCOMP_RET_TRAP) && filter_call(SYS_getrusage, SECCOMP_RET_TRAP),
         "seccomp");
    for (int which = 0; which < 2; which++) {
        trapped_calls = 0;
        for (int i = 0; i < 1000; i++) {
            pz_region region;
            pz_region_begin(sets[which], &region);
            pz_region_end(sets[which], &region);
        }
        calls[which] = trapped_calls;
    }
    /* Each pre-emption costs one. */
    assert_in_range(calls[0], 0, 100);
    assert_int_equal(calls[1], 2000);
}

typedef struct worker {
    pz_counters *set;
    pthread_barrier_t *all_measured;
    pz_region_result result;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    self->result = measure_faults(self->set, 10);
    pthread_barrier_wait(self->all_measured);
    return NULL;
}

/* Gives how many of the threads, which are all alive at once, had the first event measured. */
static unsigned run_threads(pz_counters *set, unsigned count)
{
    worker workers[64];
    pthread_t threads[64];
    pthread_barrier_t all_measured;
    unsigned measured = 0;

    pthread_barrier_init(&all_measured, NULL, count);
    for (unsigned i = 0; i < count; i++) {
        workers[i] = (worker){.set = set, .all_measured = &all_measured};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (unsigned i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        if (workers[i].result.status[0] == PZ_COUNT_EXACT) {
            assert_faults(workers[i].result, 0, 10);
            measured++;
        } else {
            assert_not_measured(workers[i].result, 0, PZ_COUNT_NO_RESOURCES);
        }
    }
    return measured;
}

static void threads_take_a_quarter_of_the_descriptors_and_give_them_back(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128});
    pz_counters *set = open_set("page-faults", PZ_COUNTERS_NO_FAULT_RING, PZ_OK);
    /* This thread has one of the 32. */
    assert_int_equal(run_threads(set, 64), 31);
    assert_int_equal(run_threads(set, 31), 31);
    pz_counters_close(set);
    /* A ring needs no descriptor. */
    assert_int_equal(run_threads(open_set("page-faults", 0, PZ_OK), 48), 48);
}

static void opening_with_no_descriptor_left_says_so(void)
{
    pz_counters *set;
    while (dup(0) >= 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32});
    assert_int_equal(pz_counters_open("page-faults", 0, &set), PZ_ERR_LIMIT);
    assert_contains(pz_counters_last_error(), "ulimit -n");
}

static void with_no_locked_memory_the_kernel_is_asked(void)
{
    /* A user of its own, since the allowance is per user and other tests are running. */
    need(geteuid() == 0 && setuid(60000 + (uid_t)getpid() % 5000) == 0, "root, to change user");
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0});
    skip_if_perf_is_refused();
    for (size_t pages = 64;; pages /= 2) {
        for (bool mapped = true; mapped;) {
            struct perf_event_attr attr = pz_perf_dummy_attr();
            int fd = pz_perf_sys_open(&attr, -1);
            mapped = pz_perf_map(fd, pages, false) != NULL;
            close(fd);
        }
        if (pages == 0)
            break;
    }

    pz_counters *set = open_set("page-faults,cs", 0, PZ_OK);
    pz_region_result result = measure_faults(set, 1000);
    assert_faults(result, 0, 1000);
    assert_in_range(measure_naps(set, 5).values[1], 5, 1000);
}

static void a_forked_child_counts_itself(void)
{
    pz_counters *set = open_set("page-faults,task-clock", 0, PZ_OK);
    pz_region across;
    int status;

    pz_region_begin(set, &across);
    pid_t child = fork();
    assert_int_equal(pz_region_end(set, &across), PZ_OK);
    pz_region_result result = measure_faults(set, child ? 100 : 300);
    assert_faults(result, 0, child ? 100 : 300);
    if (child == 0) {
        assert_not_measured(result_of(set, &across), 0, PZ_COUNT_LOST);
        pz_counters_close(set);
        _exit(0);
    }
    assert_int_equal(result_of(set, &across).status[0], PZ_COUNT_EXACT);
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static void a_host_that_closes_every_descriptor_keeps_its_own_files(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    pz_counters *set = open_set("task-clock,page-faults", 0, PZ_OK);
    for (int fd = 3; fd < 64; fd++)
        close(fd);
    while (open("/dev/null", O_WRONLY) >= 0) {
    }

    pz_region_result result = measure_faults(set, 10);
    assert_not_measured(result, 0, PZ_COUNT_LOST);
    assert_faults(result, 1, 10);
    pz_counters_close(set);
    for (int fd = 3; fd < 64; fd++)
        assert_int_not_equal(fcntl(fd, F_GETFD), -1);
}

static void prctl_stops_the_hosts_events_and_not_ours(void)
{
    static const uint32_t ways[] = {0, PZ_COUNTERS_NO_FAULT_RING};
    struct perf_event_attr attr = pz_perf_attr(
        &(pz_perf_code){PERF_TYPE_SOFTWARE, .user = true, .config = {PERF_COUNT_SW_PAGE_FAULTS}});
    int own = pz_perf_sys_open(&attr, -1);

    become_ordinary_user();
    for (size_t i = 0; i < 2; i++) {
        pz_counters *set = open_set("page-faults,minor-faults,cs,task-clock", ways[i], PZ_OK);
        uint64_t before, after;

        assert_int_equal(prctl(PR_TASK_PERF_EVENTS_DISABLE), 0);
        assert_int_equal(read(own, &before, sizeof before), sizeof before);
        pz_region_result result = measure_faults(set, 100);
        assert_faults(result, 0, 100);
        assert_faults(result, 1, 100);
        assert_in_range(result.values[3], 1, INT64_MAX);
        assert_in_range(measure_naps(set, 5).values[2], 5, 1000);
        assert_int_equal(read(own, &after, sizeof after), sizeof after);
        assert_int_equal(after, before);
        assert_int_equal(prctl(PR_TASK_PERF_EVENTS_ENABLE), 0);
    }
}

static void opening_leaves_no_thread_and_no_blocked_signal(void)
{
    /* This changes nothing, and fails if the process has a second thread. */
    need(unshare(CLONE_THREAD) == 0, "unshare(), in a process of one thread");
    for (int i = 0; i < 20; i++) {
        sigset_t blocked;
        pz_counters *set = open_set("page-faults", 0, PZ_OK);
        assert_int_equal(unshare(CLONE_THREAD), 0);
        sigprocmask(SIG_BLOCK, NULL, &blocked);
        assert_false(sigismember(&blocked, SIGTERM));
        pz_counters_close(set);
    }
}

static void a_process_that_may_start_no_thread_still_counts(void)
{
    need(filter_call(SYS_clone, SECCOMP_RET_ERRNO | EAGAIN), "seccomp");
    pz_region_result result = measure_faults(open_set("page-faults", 0, PZ_OK), 100);
    assert_faults(result, 0, 100);
}

static void the_advice_fits_the_paranoid_level(void **state)
{
    (void)state;
    static const struct {
        const char *level;
        int error;
        bool kernel;
        const char *advice;
    } refusals[] = {
        {"2", EACCES, true, "paranoid=1` or CAP_PERFMON"},
        {"3", EACCES, false, "paranoid=2` or CAP_SYS_ADMIN"},
        {"4", EACCES, false, "paranoid=2` or CAP_SYS_ADMIN"},
        {"4", EACCES, true, "paranoid=1` or CAP_SYS_ADMIN"},
        {"2", EACCES, false, "SELinux"},
        {"2", EPERM, false, "`--cap-add PERFMON` allows it"},
        {"4", EPERM, false,
         "both `--cap-add PERFMON` there and `sysctl kernel.perf_event_paranoid=2`"},
    };

    fake_sysfs_start();
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        char reason[PZ_EVENT_REASON_BYTES];
        fake_sysfs_file(PZ_SYSCTL_DIRECTORY "/perf_event_paranoid", refusals[i].level);
        pz_perf_explain(refusals[i].error, &(pz_perf_code){.kernel = refusals[i].kernel}, reason,
                        sizeof reason);
        assert_contains(reason, refusals[i].advice);
    }
    pz_sysfs_set_root(NULL);
}

#define SCENE(function)                                                                            \
    {                                                                                              \
#function, play, NULL, NULL, (void *)(uintptr_t)(function)                                 \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(an_ordinary_user_counts_faults_switches_and_migrations),
        SCENE(an_ordinary_user_may_not_count_the_kernel),
        SCENE(kernel_faults_count_only_when_asked_for),
        SCENE(tracepoints_count_for_root_and_are_denied_to_others),
        SCENE(a_container_that_refuses_perf_still_gives_time_and_switches),
        SCENE(faults_and_switches_need_no_system_call),
        SCENE(threads_take_a_quarter_of_the_descriptors_and_give_them_back),
        SCENE(opening_with_no_descriptor_left_says_so),
        SCENE(with_no_locked_memory_the_kernel_is_asked),
        SCENE(a_forked_child_counts_itself),
        SCENE(a_host_that_closes_every_descriptor_keeps_its_own_files),
        SCENE(prctl_stops_the_hosts_events_and_not_ours),
        SCENE(opening_leaves_no_thread_and_no_blocked_signal),
        SCENE(a_process_that_may_start_no_thread_still_counts),
        cmocka_unit_test(the_advice_fits_the_paranoid_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
