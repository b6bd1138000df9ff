/* SPDX-License-Identifier: MIT */
/* Made-up /sys trees, for CPUs that the machine does not have. */
#ifndef PZ_TESTS_COUNTERS_FAKE_SYSFS_H
#define PZ_TESTS_COUNTERS_FAKE_SYSFS_H

#include <glib.h>

#include "counters/perf/sysfs.h"
#include "support/testing.h"

static inline void fake_sysfs_start(void)
{
    pz_sysfs_set_root(scratch_path("root"));
}

static inline void fake_sysfs_file(const char *path, const char *text)
{
    g_autofree char *file = g_build_filename(pz_sysfs_root(), path, NULL);
    g_autofree char *directory = g_path_get_dirname(file);
    g_autofree char *line = g_strconcat(text, "\n", NULL);

    assert_int_equal(g_mkdir_with_parents(directory, 0755), 0);
    assert_true(g_file_set_contents_full(file, line, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

/** `path` is under the PMU's own directory. */
static inline void fake_pmu_file(const char *name, const char *path, const char *text)
{
    g_autofree char *file = g_build_filename(PZ_PMU_DIRECTORY, name, path, NULL);

    fake_sysfs_file(file, text);
}

static inline void fake_sysfs_one_core(void)
{
    fake_sysfs_start();
    fake_pmu_file("cpu", "type", "4");
}

static inline void fake_sysfs_hybrid(void)
{
    fake_sysfs_start();
    fake_pmu_file("cpu_core", "type", "4");
    fake_pmu_file("cpu_core", "cpus", "0-7");
    fake_pmu_file("cpu_atom", "type", "10");
    fake_pmu_file("cpu_atom", "cpus", "8-15");
}

/** The aliases of a recent Intel P core that need more than opening. */
static inline void fake_sysfs_intel_events(const char *name)
{
    fake_pmu_file(name, "format/event", "config:0-7");
    fake_pmu_file(name, "format/umask", "config:8-15");
    fake_pmu_file(name, "format/ldlat", "config1:0-15");
    fake_pmu_file(name, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    fake_pmu_file(name, "events/mem-loads-aux", "event=0x03,umask=0x82");
    fake_pmu_file(name, "events/mem-stores", "event=0xd0,umask=0x82");
    fake_pmu_file(name, "events/slots", "event=0x00,umask=0x4");
    fake_pmu_file(name, "events/topdown-retiring", "event=0x00,umask=0x80");
    fake_pmu_file(name, "events/topdown-bad-spec", "event=0x00,umask=0x81");
}

static inline void fake_sysfs_arm_pmu(const char *name, const char *type, const char *cpu)
{
    fake_pmu_file(name, "type", type);
    fake_pmu_file(name, "cpus", cpu);
    fake_pmu_file(name, "format/event", "config:0-15");
}

/** As in an RK3399. Only the big cores count branches. */
static inline void fake_sysfs_big_little(void)
{
    static const char *const names[] = {"armv8_cortex_a72", "armv8_cortex_a53"};

    fake_sysfs_start();
    fake_sysfs_arm_pmu(names[0], "4", "4-5");
    fake_sysfs_arm_pmu(names[1], "10", "0-3");
    fake_sysfs_file("sys/devices/system/cpu/cpu4/regs/identification/midr_el1", "0x410fd082");
    fake_sysfs_file("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x410fd034");
    for (size_t i = 0; i < 2; i++) {
        fake_pmu_file(names[i], "events/l1d_cache_refill", "event=0x0003");
        fake_pmu_file(names[i], "events/inst_retired", "event=0x0008");
        fake_pmu_file(names[i], "events/cpu_cycles", "event=0x0011");
    }
    fake_pmu_file(names[0], "events/br_retired", "event=0x0021");
}

static inline void fake_sysfs_apple(void)
{
    static const char *const names[] = {"apple_firestorm_pmu", "apple_icestorm_pmu"};

    fake_sysfs_start();
    fake_sysfs_arm_pmu(names[0], "4", "4-7");
    fake_sysfs_arm_pmu(names[1], "10", "0-3");
    for (size_t i = 0; i < 2; i++) {
        fake_pmu_file(names[i], "events/cycles", "event=0x0002");
        fake_pmu_file(names[i], "events/instructions", "event=0x008c");
    }
}

#endif
