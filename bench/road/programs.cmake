# SPDX-License-Identifier: MIT
perfzone_program(bench_workload road/workload.c LINK bench_batches perfzone_static)
target_include_directories(bench_workload PRIVATE ${PROJECT_SOURCE_DIR}/lib)
