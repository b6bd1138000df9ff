# SPDX-License-Identifier: MIT
perfzone_program(bench_etw_account ${CMAKE_CURRENT_LIST_DIR}/etw_account.c
                 ${PROJECT_SOURCE_DIR}/tests/counters/simulator.c LINK perfzone_test_support)
