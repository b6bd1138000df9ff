/* SPDX-License-Identifier: MIT */
/* Event texts become the codes that perf gives them; libpfm4 is the oracle for generic names. */
#include <perfmon/pfmlib.h>

#include "counters/names/event_names.h"
#include "counters/perf/arm_pmu.h"
#include "counters/perf/event_spec.h"
#include "fake_sysfs.h"
#include "measuring.h"

static pz_counter_event event;
static pz_event_spec spec;

static bool parse(const char *text)
{
    pz_core_pmus cores;
    pz_core_pmus_find(&cores);
    assert_int_equal(pz_event_list_next(&text, &event), PZ_OK);
    return pz_event_spec_parse(&event, &cores, false, &spec);
}

static void assert_code(const char *text, uint32_t type, uint64_t config)
{
    if (!parse(text))
        fail_msg("%s: %s", text, event.reason);
    assert_int_equal(spec.codes[0].type, type);
    assert_int_equal(spec.codes[0].config[0], config);
}

static void assert_refused(const char *text, const char *reason)
{
    assert_false(parse(text));
    assert_contains(event.reason, reason);
}

static void generic_names_have_libpfms_codes(void **state)
{
    (void)state;
    pz_generic_event generic;
    unsigned compared = 0;

    fake_sysfs_one_core();
    assert_int_equal(pfm_initialize(), PFM_SUCCESS);
    for (size_t i = 0; pz_generic_event_at(i, &generic); i++) {
        assert_code(generic.name, generic.event_class, generic.config);

        /* pfm_perf_encode_arg_t; its own header clashes with the kernel's. */
        struct perf_event_attr attr = {.size = sizeof attr};
        struct {
            struct perf_event_attr *attr;
            char **text;
            size_t size;
            int index, cpu, flags, padding;
        } encoding = {.attr = &attr};
        g_autofree char *name = g_strconcat("perf::", generic.name, NULL);
        if (pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) != PFM_SUCCESS)
            continue;
        assert_int_equal(generic.event_class, attr.type);
        assert_int_equal(generic.config, attr.config);
        compared++;
    }
    pfm_terminate();
    if (compared == 0) {
        print_message("libpfm4 finds no perf_event here\n");
        skip();
    }
    assert_in_range(compared, 40, 100);
}

static void other_spellings_mean_the_same(void **state)
{
    (void)state;
    fake_sysfs_one_core();
    assert_code("CPU_Cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    assert_code("cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    assert_code("branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
    assert_code("branch-load-misses", PERF_TYPE_HW_CACHE, 0x10005);
    assert_code("L1D-store-miss", PERF_TYPE_HW_CACHE, 0x10100);
    assert_code("l1i-prefetch-access", PERF_TYPE_HW_CACHE, 0x201);
    assert_code("LLC-misses", PERF_TYPE_HW_CACHE, 0x10002);
    assert_code("r20d1", PERF_TYPE_RAW, 0x20d1);
    assert_code("r0xC0", PERF_TYPE_RAW, 0xc0);
}

static void modifiers_choose_the_modes(void **state)
{
    (void)state;
    fake_sysfs_one_core();
    assert_true(parse("cycles") && spec.codes[0].user && !spec.codes[0].kernel);
    assert_true(parse("cycles:k") && !spec.codes[0].user && spec.codes[0].kernel);
    assert_true(parse("cpu/config=1/uk") && spec.codes[0].user && spec.codes[0].kernel);
    assert_refused("cycles:pp", "unknown modifier 'pp'");
}

static void terms_and_aliases_follow_the_format_files(void **state)
{
    (void)state;
    fake_sysfs_one_core();
    fake_pmu_file("cpu", "format/event", "config:0-7,32-35"); /* as on AMD */
    fake_pmu_file("cpu", "format/umask", "config:8-15");
    fake_pmu_file("cpu", "format/edge", "config:18");
    fake_pmu_file("cpu", "format/ldlat", "config1:0-15");
    fake_pmu_file("cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    fake_pmu_file("msr", "type", "9");
    fake_pmu_file("msr", "format/event", "config:0-63");
    fake_pmu_file("msr", "events/smi", "event=0x04");

    assert_code("cpu/event=0x28f,umask=3,edge,name=op-cache/", 4, UINT64_C(0x20004038f));
    assert_string_equal(event.name, "op-cache");
    assert_code("MEM_LOADS", 4, 0x1cd);
    assert_int_equal(spec.codes[0].config[1], 3);
    assert_code("cpu/mem-loads,ldlat=010/", 4, 0x1cd);
    assert_int_equal(spec.codes[0].config[1], 10);
    assert_code("smi", 9, 4);
    assert_int_equal(spec.core_kinds, 0);

    assert_refused("cpu/umask=0x100/", "does not fit");
    assert_refused("cpu/umask=-1/", "needs a number");
    assert_refused("cpu/unmask=1/", "did you mean 'umask'?");
    assert_refused("mrs/smi/", "did you mean 'msr'?");
    assert_refused("mem-laods", "did you mean 'mem-loads'?");
}

static void a_hybrid_cpu_gets_a_code_for_each_kind_of_core(void **state)
{
    (void)state;
    fake_sysfs_hybrid();
    assert_code("instructions", PERF_TYPE_HARDWARE, UINT64_C(4) << 32 | 1);
    assert_int_equal(spec.core_kinds, 3);
    assert_int_equal(spec.codes[1].config[0], UINT64_C(10) << 32 | 1);
    assert_true(parse("cpu_atom/instructions/"));
    assert_int_equal(spec.core_kinds, 2);
}

static void an_arm_event_that_the_core_lacks_is_not_counted(void **state)
{
    (void)state;
    fake_sysfs_start();
    fake_pmu_file("armv8_pmuv3", "events/inst_retired", "event=0x0008");
    pz_pmu pmu = {"armv8_pmuv3", 8};

    assert_true(pz_arm_pmu_implements(&pmu, &(pz_perf_code){.type = 8, .config = {0x8}}));
    assert_false(pz_arm_pmu_implements(&pmu, &(pz_perf_code){.type = 8, .config = {0x3}}));
    assert_true(pz_arm_pmu_implements(&pmu, &(pz_perf_code){.type = 8, .config = {0xc0}}));
}

static void misspelt_names_get_suggestions(void **state)
{
    (void)state;
    fake_sysfs_start();
    assert_refused("instrucions", "did you mean 'instructions'?");
    assert_refused("L1-dcache-load-mises", "did you mean 'L1-dcache-load-misses'?");
    assert_refused("pagefaults", "did you mean 'page-faults'?");
    assert_refused("stalls", "'stalled-cycles-backend'");
    assert_refused("xyzzy", "pmu list");
    assert_refused("cpu/event=1/", "no hardware counters");
}

static void lists_split_at_commas_outside_slashes(void **state)
{
    (void)state;
    const char *list = " cycles ,,\tcpu/event=1,umask=2/u,\r\n";
    pz_counters *set;

    assert_int_equal(pz_event_list_next(&list, &event), PZ_OK);
    assert_string_equal(event.text, "cycles");
    assert_int_equal(pz_event_list_next(&list, &event), PZ_OK);
    assert_string_equal(event.text, "cpu/event=1,umask=2/u");
    assert_int_equal(pz_event_list_next(&list, &event), PZ_ERR_NOT_FOUND);

    g_autofree char *long_name = g_strnfill(100000, 'x');
    assert_int_equal(pz_counters_open(long_name, 0, &set), PZ_ERR_LIMIT);
    g_autoptr(GString) many = g_string_new("cs");
    for (int i = 0; i < PZ_COUNTERS_MAX; i++)
        g_string_append(many, ",cs");
    assert_int_equal(pz_counters_open(many->str, 0, &set), PZ_ERR_LIMIT);
    assert_contains(pz_counters_last_error(), "at most 24");
    assert_int_equal(pz_counters_open("cs", 1u << 30, &set), PZ_ERR_ARGUMENT);
    assert_int_equal(pz_counters_open(NULL, 0, &set), PZ_ERR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generic_names_have_libpfms_codes),
        cmocka_unit_test(other_spellings_mean_the_same),
        cmocka_unit_test(modifiers_choose_the_modes),
        cmocka_unit_test(terms_and_aliases_follow_the_format_files),
        cmocka_unit_test(a_hybrid_cpu_gets_a_code_for_each_kind_of_core),
        cmocka_unit_test(an_arm_event_that_the_core_lacks_is_not_counted),
        cmocka_unit_test(misspelt_names_get_suggestions),
        cmocka_unit_test(lists_split_at_commas_outside_slashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
