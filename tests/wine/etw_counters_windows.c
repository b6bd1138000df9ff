/* SPDX-License-Identifier: MIT */
/* counters.h on Windows, with all of its own code and only the kernel's ETW replaced. */
#include <perfzone/counters.h>

#include "check.h"
#include "fake_etw.h"

static const fake_machine healthy = {.counters = 4};

static pz_counters *open_on(fake_machine machine, const char *events, pz_status expected)
{
    pz_counters *set;
    fake_etw_install(machine);
    if (pz_counters_open(events, PZ_COUNTERS_ALLOW_NONE, &set) != expected)
        FAIL("opening %s: %s", events, pz_counters_last_error());
    return set;
}

static pz_region_result result_of(pz_counters *set, pz_region *region)
{
    pz_region_result result;
    CHECK_EQUAL(pz_region_wait(set, region, PZ_WAIT_FOREVER, &result), PZ_OK);
    return result;
}

static pz_region_result measure(pz_counters *set, uint64_t units)
{
    pz_region region;
    pz_region_begin(set, &region);
    fake_work(units);
    pz_region_end(set, &region);
    return result_of(set, &region);
}

static void check_lost(pz_region_result result)
{
    CHECK_EQUAL(result.status[0], PZ_COUNT_LOST);
    CHECK(result.values[0] == PZ_COUNT_NONE && result.context_switches == PZ_COUNT_NONE);
    CHECK(result.elapsed_ticks > 0);
}

/* A loss spoils what is near it in time, so a clean region may take a second try or a third. */
static void check_recovers(pz_counters *set)
{
    pz_region_result result = measure(set, 7);
    for (int tries = 0; tries < 5 && result.status[0] != PZ_COUNT_EXACT; tries++)
        result = measure(set, 7);
    CHECK_EQUAL(result.values[0], 7 * FAKE_ISSUES);
}

static void both_kinds_of_names_count_in_the_order_asked(void)
{
    pz_counters *set =
        open_on(healthy, "branch-misses,totalissues,cpu-cycles,instructions,cs,task-clock", PZ_OK);
    pz_region_result result = measure(set, 1000);
    CHECK_EQUAL(result.values[0], 1000 * FAKE_MISSES);
    CHECK_EQUAL(result.values[1], 1000 * FAKE_ISSUES);
    CHECK_EQUAL(result.values[2], 1000 * FAKE_CYCLES);
    CHECK_EQUAL(result.values[3], 1000 * FAKE_ISSUES);
    CHECK_EQUAL(result.values[4], 0);
    CHECK(result.status[5] == PZ_COUNT_EXACT && result.values[5] >= result.elapsed_ns);
    CHECK_EQUAL(pz_counters_overhead(set, &result), PZ_OK);
    CHECK_EQUAL(result.values[1], 0);
    pz_counters_close(set);
    CHECK(!*fake_session_name());
}

static DWORD WINAPI run_overlapping_regions(void *set)
{
    pz_region regions[20][2];
    for (uint64_t i = 0; i < 20; i++) {
        pz_region_begin(set, &regions[i][0]);
        fake_work(i);
        pz_region_begin(set, &regions[i][1]);
        fake_preempt();
        fake_work(GetCurrentThreadId());
        pz_region_end(set, &regions[i][0]);
        fake_preempt();
        fake_work(3);
        pz_region_end(set, &regions[i][1]);
    }
    for (uint64_t i = 0; i < 20; i++) {
        uint64_t shared_units = FAKE_MARKER_UNITS + GetCurrentThreadId();
        pz_region_result first = result_of(set, &regions[i][0]);
        pz_region_result second = result_of(set, &regions[i][1]);
        CHECK_EQUAL(first.values[0], (i + shared_units) * FAKE_ISSUES);
        CHECK_EQUAL(second.values[1], (shared_units + 3) * FAKE_BRANCHES);
        CHECK(first.context_switches == 1 && second.context_switches == 2);
    }
    return 0;
}

static void counts_follow_many_threads_across_320_cpus(void)
{
    for (USHORT switch_bytes = 24; switch_bytes <= 28; switch_bytes += 4) {
        pz_counters *set = open_on((fake_machine){.counters = 2, .switch_bytes = switch_bytes},
                                   "instructions,branches", PZ_OK);
        HANDLE threads[16];
        for (int i = 0; i < 16; i++)
            threads[i] = CreateThread(NULL, 0, run_overlapping_regions, set, 0, NULL);
        CHECK_EQUAL(WaitForMultipleObjects(16, threads, TRUE, INFINITE), WAIT_OBJECT_0);
        pz_counters_close(set);
    }
}

static void preemption_next_to_a_marker_changes_nothing(void)
{
    pz_counters *set =
        open_on((fake_machine){.counters = 1, .bare_events = 4}, "TotalIssues", PZ_OK);
    fake_preempt_around_markers(true);
    pz_region_result result = measure(set, 50);
    CHECK(result.values[0] == 50 * FAKE_ISSUES && result.context_switches == 0);
    pz_counters_close(set);
}

static void a_loss_spoils_the_region_it_falls_in_and_not_those_around_it(void)
{
    pz_counters *set = open_on(healthy, "instructions", PZ_OK);
    for (int kind = 0; kind < 3; kind++) {
        pz_region region;
        check_recovers(set);
        pz_region_begin(set, &region);
        if (kind == 2)
            fake_send_lost_notice();
        else
            fake_lose_switch(kind == 1);
        pz_region_end(set, &region);
        check_lost(result_of(set, &region));
    }
    check_recovers(set);
    pz_counters_close(set);
}

static void a_failed_marker_spoils_only_its_region(void)
{
    pz_counters *set = open_on(healthy, "instructions", PZ_OK);
    pz_region outer, unopened, unclosed;
    pz_region_begin(set, &outer);
    fake_fail_next_marker();
    pz_region_begin(set, &unopened);
    pz_region_end(set, &unopened);
    pz_region_begin(set, &unclosed);
    fake_fail_next_marker();
    pz_region_end(set, &unclosed);
    pz_region_end(set, &outer);
    CHECK(pz_region_ready(set, &unopened) && pz_region_ready(set, &unclosed));
    check_lost(result_of(set, &unopened));
    check_lost(result_of(set, &unclosed));
    CHECK_EQUAL(result_of(set, &outer).values[0], 3 * FAKE_MARKER_UNITS * FAKE_ISSUES);
    pz_counters_close(set);
}

static void a_wait_always_ends(void)
{
    pz_counters *set = open_on(healthy, "instructions", PZ_OK);
    pz_region region;
    pz_region_result result;
    fake_stall_delivery(true);
    pz_region_begin(set, &region);
    pz_region_end(set, &region);
    CHECK(!pz_region_ready(set, &region));
    CHECK_EQUAL(pz_region_wait(set, &region, 5, &result), PZ_ERR_TIMEOUT);
    check_lost(result_of(set, &region));
    fake_stall_delivery(false);
    check_recovers(set);

    pz_region_begin(set, &region);
    fake_stop_from_outside();
    pz_region_end(set, &region);
    check_lost(result_of(set, &region));
    check_lost(measure(set, 1));
    pz_counters_close(set);
}

static void a_region_may_be_copied_or_unmapped_before_its_result_comes(void)
{
    pz_counters *set = open_on(healthy, "instructions", PZ_OK);
    pz_region *region = VirtualAlloc(NULL, sizeof *region, MEM_COMMIT, PAGE_READWRITE);
    fake_stall_delivery(true);
    pz_region_begin(set, region);
    fake_work(9);
    pz_region_end(set, region);
    pz_region copies[] = {*region, *region};
    CHECK(VirtualFree(region, 0, MEM_RELEASE));
    fake_stall_delivery(false);
    while (!pz_region_ready(set, &copies[0]))
        Sleep(1);
    CHECK_EQUAL(result_of(set, &copies[0]).values[0], 9 * FAKE_ISSUES);
    CHECK_EQUAL(result_of(set, &copies[1]).values[0], 9 * FAKE_ISSUES);
    pz_counters_close(set);
}

static void check_refusal(fake_machine machine, const char *event, pz_count_status status,
                          const char *words)
{
    pz_counters *set = open_on(machine, event, PZ_PARTIAL);
    CHECK_EQUAL(pz_counters_status(set, 0), status);
    CHECK_HOLDS(pz_counters_reason(set, 0), words);
    CHECK(!*fake_session_name());
    pz_region_result result = measure(set, 1);
    CHECK(result.values[0] == PZ_COUNT_NONE && result.elapsed_ticks > 0);
    pz_counters_close(set);
}

static void each_refusal_has_its_own_message(void)
{
    static const fake_source only_timer[] = {{0, L"Timer"}, {0}};
    check_refusal((fake_machine){.start_error = ERROR_ACCESS_DENIED}, "cycles", PZ_COUNT_DENIED,
                  "run as administrator");
    check_refusal((fake_machine){.start_error = ERROR_NO_SYSTEM_RESOURCES}, "cycles", PZ_COUNT_BUSY,
                  "no ETW session is free");
    check_refusal((fake_machine){.counters = 0}, "cycles", PZ_COUNT_BUSY, "stop other profilers");
    check_refusal((fake_machine){.sources = only_timer}, "cycles", PZ_COUNT_UNSUPPORTED,
                  "virtual machine");
    check_refusal((fake_machine){.counters = 1, .reads_zero = true}, "cycles", PZ_COUNT_UNSUPPORTED,
                  "carry no counts");
    check_refusal((fake_machine){.counters = 1, .bare_events = ~0u}, "cycles", PZ_COUNT_UNSUPPORTED,
                  "carry no counts");
    check_refusal(healthy, "TotalIsues", PZ_COUNT_UNKNOWN_EVENT, "TotalIssues");
    check_refusal(healthy, "L1D_CACHE_REFILL", PZ_COUNT_UNSUPPORTED, "perfzone pmu reg");
    check_refusal(healthy, "page-faults", PZ_COUNT_UNSUPPORTED, "only Linux");
    check_refusal(healthy, "cycles:u", PZ_COUNT_UNSUPPORTED, "user and kernel mode together");
}

static void amd_is_offered_the_thread_cycle_time(void)
{
    static const fake_source zen2[] = {
        {0, L"Timer"}, {2, L"TotalIssues"}, {8, L"DcacheMisses"}, {0}};
    const fake_machine amd = {.sources = zen2, .counters = 4};
    check_refusal(amd, "cycles", PZ_COUNT_UNSUPPORTED, "thread-cycles");
    pz_counters *set = open_on(amd, "thread-cycles", PZ_OK);
    CHECK_EQUAL(measure(set, 10).values[0], 10 * FAKE_CYCLES);
    CHECK_EQUAL(fake_start_count(), 0);
    pz_counters_close(set);
}

static void registry_sources_answer_to_arms_names_and_the_portable_ones(void)
{
    static const fake_source arm[] = {{40, L"INST_RETIRED"}, {41, L"L1D_CACHE_REFILL"}, {0}};
    pz_counters *set = open_on((fake_machine){.sources = arm, .counters = 6},
                               "l1d_cache_refill,instructions", PZ_OK);
    pz_region_result result = measure(set, 1);
    CHECK(result.values[0] == 41 && result.values[1] == 40);
    pz_counters_close(set);
}

static void what_does_not_fit_is_refused_and_the_rest_counts(void)
{
    pz_counters *set =
        open_on((fake_machine){.counters = 2}, "cycles,branches,instructions", PZ_PARTIAL);
    pz_region_result result = measure(set, 1);
    CHECK(result.values[1] == FAKE_BRANCHES && result.status[2] == PZ_COUNT_NO_ROOM);
    pz_counters_close(set);

    set = open_on((fake_machine){.counters = 0}, "cycles,context-switches", PZ_PARTIAL);
    result = measure(set, 1);
    CHECK(result.status[0] == PZ_COUNT_BUSY && result.status[1] == PZ_COUNT_EXACT);
    pz_counters_close(set);
}

static void two_sets_share_a_session(void)
{
    pz_counters *first = open_on(healthy, "cycles,instructions", PZ_OK);
    pz_counters *second;
    CHECK_EQUAL(pz_counters_open("instructions", 0, &second), PZ_OK);
    CHECK_EQUAL(fake_start_count(), 1);
    pz_counters_close(first);
    CHECK_EQUAL(measure(second, 4).values[0], 4 * FAKE_ISSUES);
    pz_counters_close(second);
    CHECK(!*fake_session_name());
}

static void a_leftover_session_is_stopped(void)
{
    pz_counters_close(
        open_on((fake_machine){.counters = 1, .has_leftover = true}, "cycles", PZ_OK));
}

static HANDLE other_is_counting(void)
{
    return CreateEventW(NULL, TRUE, FALSE, L"perfzone-test-other-is-counting");
}

static void another_programs_session_is_left_alone_until_it_dies(void)
{
    WCHAR path[MAX_PATH], command[] = L"other --keep-counting";
    STARTUPINFOW startup = {sizeof startup};
    PROCESS_INFORMATION other;
    HANDLE counting = other_is_counting();
    GetModuleFileNameW(NULL, path, MAX_PATH);
    CHECK(CreateProcessW(path, command, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &other));
    CHECK_EQUAL(WaitForMultipleObjects(2, (HANDLE[]){counting, other.hProcess}, FALSE, INFINITE),
                0);

    pz_counters *set = open_on(healthy, "cycles", PZ_OK);
    CHECK(wcscmp(fake_session_name(), L"perfzone-counters-1") == 0);
    pz_counters_close(set);
    CHECK(!fake_was_stopped(L"perfzone-counters-0"));
    check_refusal((fake_machine){.counters = 0}, "cycles", PZ_COUNT_BUSY, "another perfzone");

    CHECK(TerminateProcess(other.hProcess, 0));
    WaitForSingleObject(other.hProcess, INFINITE);
    pz_counters_close(open_on(healthy, "cycles", PZ_OK));
    CHECK(fake_was_stopped(L"perfzone-counters-0"));
}

static void check_stopped_at_exit(void)
{
    if (*fake_session_name()) {
        puts("the session was left running at exit");
        fflush(stdout);
        ExitProcess(1);
    }
}

#define RUN(test) (puts(#test), fflush(stdout), test())

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--keep-counting") == 0) {
        open_on(healthy, "instructions", PZ_OK);
        SetEvent(other_is_counting());
        Sleep(120000);
        return 1;
    }
    atexit(check_stopped_at_exit); /* first, so that it runs after the library's handler */
    RUN(both_kinds_of_names_count_in_the_order_asked);
    RUN(counts_follow_many_threads_across_320_cpus);
    RUN(preemption_next_to_a_marker_changes_nothing);
    RUN(a_loss_spoils_the_region_it_falls_in_and_not_those_around_it);
    RUN(a_failed_marker_spoils_only_its_region);
    RUN(a_wait_always_ends);
    RUN(a_region_may_be_copied_or_unmapped_before_its_result_comes);
    RUN(each_refusal_has_its_own_message);
    RUN(amd_is_offered_the_thread_cycle_time);
    RUN(registry_sources_answer_to_arms_names_and_the_portable_ones);
    RUN(what_does_not_fit_is_refused_and_the_rest_counts);
    RUN(two_sets_share_a_session);
    RUN(a_leftover_session_is_stopped);
    RUN(another_programs_session_is_left_alone_until_it_dies);
    open_on(healthy, "cycles", PZ_OK); /* and never closed */
    return 0;
}
