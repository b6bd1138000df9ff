# SPDX-License-Identifier: MIT
# The agent: the library that `perfzone record` loads into a process to patch it, or to attach.

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

perfzone_sources(agent_sources lib/patch)
add_library(perfzone_agent MODULE ${agent_sources} $<TARGET_OBJECTS:perfzone_objects>)
set(agent_exports ${PROJECT_SOURCE_DIR}/lib/preload/exports.map)
set_target_properties(
  perfzone_agent
  PROPERTIES OUTPUT_NAME perfzone-agent
             C_VISIBILITY_PRESET hidden
             INTERPROCEDURAL_OPTIMIZATION OFF
             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/perfzone
             LINK_DEPENDS ${agent_exports})
target_include_directories(perfzone_agent PRIVATE include lib)
target_compile_options(perfzone_agent PRIVATE -fasynchronous-unwind-tables -fno-sanitize=all -fno-lto)
# These run between a caller and its callee, whose vector registers they must not touch.
set_property(SOURCE lib/patch/calls.c lib/patch/values.c APPEND
             PROPERTY COMPILE_OPTIONS -O2 -mgeneral-regs-only -ffreestanding -fno-stack-protector
                      $<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
target_link_options(perfzone_agent PRIVATE "LINKER:--version-script=${agent_exports}"
                                           "LINKER:-z,now,-z,nodelete")
target_link_libraries(perfzone_agent PRIVATE perfzone::lz4 Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS perfzone_agent LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/perfzone)
add_dependencies(perfzone perfzone_agent)
