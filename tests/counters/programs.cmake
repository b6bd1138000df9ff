# SPDX-License-Identifier: MIT
target_sources(test_counters_pmu_model PRIVATE counters/fake_pmu.c)
perfzone_program(hardware_checks counters/hardware_checks.c)
perfzone_program(refuse_perf counters/refuse_perf.c)
perfzone_program(counted_zones counters/counted_zones.c)
target_sources(test_counters_etw_account PRIVATE ${CMAKE_CURRENT_LIST_DIR}/simulator.c)
