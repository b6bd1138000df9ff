# SPDX-License-Identifier: MIT
target_sources(test_counters_pmu_model PRIVATE counters/fake_pmu.c)
