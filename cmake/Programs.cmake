# SPDX-License-Identifier: MIT
# Rules for what is built but not installed: examples, benchmarks, tests and their programs.

if(PERFZONE_SANITIZE MATCHES address)
  add_library(perfzone_leak_check OBJECT tests/support/sanitized/leak_check.c)
endif()

# perfzone_program(NAME SOURCE... [LINK LIBRARY...] [OPTIONS FLAG...])
# Builds BUILD/bin/NAME, with the static library unless LINK says otherwise.
function(perfzone_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK;OPTIONS")
  if(NOT arg_LINK)
    set(arg_LINK perfzone_static)
  endif()
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_LINK} Threads::Threads m)
  if(TARGET perfzone_leak_check AND NOT "-fno-sanitize=all" IN_LIST arg_OPTIONS)
    target_link_libraries(${name} PRIVATE perfzone_leak_check)
  endif()
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
endfunction()

# Reads the programs.cmake of this folder's subfolders, and any *.cmake of its own.
macro(perfzone_include_rules)
  file(GLOB rule_files CONFIGURE_DEPENDS *.cmake */programs.cmake)
  foreach(rule_file IN LISTS rule_files)
    include(${rule_file})
  endforeach()
endmacro()
