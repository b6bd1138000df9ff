# SPDX-License-Identifier: MIT
perfzone_program(bench_patched_calls patch/calls.c hot_path/batches.c LINK Threads::Threads
                 OPTIONS -g -I${CMAKE_CURRENT_SOURCE_DIR})
