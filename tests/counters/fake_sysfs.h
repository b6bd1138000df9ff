/* SPDX-License-Identifier: MIT */
/* Made-up /sys trees, for CPUs that the machine does not have. */
#ifndef PZ_TESTS_COUNTERS_FAKE_SYSFS_H
#define PZ_TESTS_COUNTERS_FAKE_SYSFS_H

#include <glib.h>

#include "counters/sysfs.h"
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

#endif
