# SPDX-License-Identifier: MIT
add_library(bench_batches OBJECT hot_path/batches.c)
add_library(bench_hooked_calls OBJECT hot_path/calls.c)
target_compile_options(bench_hooked_calls PRIVATE -finstrument-functions)
perfzone_program(bench_hot_path hot_path/perfzone.c
                 LINK bench_batches bench_hooked_calls perfzone_static)

add_library(bench_profiled_calls OBJECT hot_path/calls.c)
target_compile_options(bench_profiled_calls PRIVATE -pg)
perfzone_program(bench_uftrace hot_path/uftrace.c LINK bench_batches bench_profiled_calls)

pkg_check_modules(LTTNG QUIET IMPORTED_TARGET lttng-ust>=2.13)
if(LTTNG_FOUND)
  perfzone_program(bench_lttng hot_path/lttng.c LINK bench_batches PkgConfig::LTTNG ${CMAKE_DL_LIBS})
  target_include_directories(bench_lttng PRIVATE hot_path)
endif()

# Only a client that keeps off the network is measured.
find_package(Tracy CONFIG QUIET)
if(TARGET Tracy::TracyClient)
  get_target_property(tracy_options Tracy::TracyClient INTERFACE_COMPILE_DEFINITIONS)
  if(TRACY_NO_BROADCAST IN_LIST tracy_options AND TRACY_ONLY_LOCALHOST IN_LIST tracy_options)
    perfzone_program(bench_tracy hot_path/tracy.cpp LINK bench_batches Tracy::TracyClient)
  endif()
endif()
