# SPDX-License-Identifier: MIT
# Each fuzz_NAME.c is a libFuzzer target. Other builds compile it too, so that it cannot rot.

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS fuzzers)
  get_filename_component(name ${source} NAME_WE)
  if(PERFZONE_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE perfzone_test_support)
  list(APPEND fuzz_targets ${name})
endforeach()
add_custom_target(fuzzers DEPENDS ${fuzz_targets})
