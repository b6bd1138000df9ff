# SPDX-License-Identifier: MIT
add_library(bench_batches OBJECT hot_path/batches.c)
add_library(bench_hooked_calls OBJECT hot_path/calls.c)
target_compile_options(bench_hooked_calls PRIVATE -finstrument-functions)
perfzone_program(bench_hot_path hot_path/perfzone.c
                 LINK bench_batches bench_hooked_calls perfzone_static)
perfzone_program(bench_drop_in hot_path/drop_in.cpp LINK bench_batches perfzone_tracy)

perfzone_program(bench_hot_path_shared hot_path/perfzone.c
                 LINK bench_batches bench_hooked_calls perfzone_shared)
find_path(CALLGRIND_INCLUDE_DIR valgrind/callgrind.h)
if(CALLGRIND_INCLUDE_DIR)
  perfzone_program(bench_hot_path_counted hot_path/perfzone.c hot_path/counted_batches.c
                   LINK bench_hooked_calls perfzone_static)
endif()

add_library(bench_profiled_calls OBJECT hot_path/calls.c)
target_compile_options(bench_profiled_calls PRIVATE -pg)
perfzone_program(bench_uftrace hot_path/uftrace.c LINK bench_batches bench_profiled_calls)

pkg_check_modules(LTTNG QUIET IMPORTED_TARGET lttng-ust>=2.13)
if(LTTNG_FOUND)
  perfzone_program(bench_lttng hot_path/lttng.c LINK bench_batches PkgConfig::LTTNG ${CMAKE_DL_LIBS})
  target_include_directories(bench_lttng PRIVATE hot_path)
endif()

find_package(Tracy CONFIG QUIET)
if(TARGET Tracy::TracyClient)
  perfzone_program(bench_tracy hot_path/tracy.cpp hot_path/tracy_collector.cpp
                   LINK bench_batches Tracy::TracyClient)
endif()
