# SPDX-License-Identifier: MIT
# Each fuzz_NAME.c is a libFuzzer target. In other builds it replays the files it is given.

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
if(NOT PERFZONE_INTEL_PT)
  list(FILTER fuzzers EXCLUDE REGEX "fuzz_perf_data")
endif()
foreach(source IN LISTS fuzzers)
  get_filename_component(name ${source} NAME_WE)
  if(PERFZONE_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_executable(${name} ${source} replay.c)
  endif()
  target_link_libraries(${name} PRIVATE perfzone_test_support)
endforeach()
target_compile_definitions(fuzz_api PRIVATE RELEASE_DIR="${PROJECT_SOURCE_DIR}/tests/compat/v1")
