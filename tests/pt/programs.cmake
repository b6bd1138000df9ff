# SPDX-License-Identifier: MIT
if(NOT PERFZONE_INTEL_PT)
  return()
endif()

perfzone_program(pt_encode pt/encode.c LINK perfzone_tools)
perfzone_program(pt_libipt pt/libipt.c LINK perfzone_tools)

# These are stepped or decoded, so they are the same in every build.
set(pt_plain -O2 -g -fno-sanitize=all -fomit-frame-pointer -fno-stack-protector)
perfzone_program(pt_maze pt/maze.c LINK m OPTIONS ${pt_plain})
perfzone_program(pt_subject pt/subject.c LINK ${CMAKE_DL_LIBS} OPTIONS ${pt_plain})
perfzone_program(pt_thrower pt/thrower.cpp LINK m OPTIONS ${pt_plain})
add_library(pt_plugin MODULE pt/plugin.c)
target_compile_options(pt_plugin PRIVATE ${pt_plain})
set_target_properties(pt_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_options(pt_maze PRIVATE -nostdlib -static -no-pie)
foreach(program pt_maze pt_subject pt_thrower pt_plugin)
  target_link_options(${program} PRIVATE -fno-sanitize=all)
endforeach()
