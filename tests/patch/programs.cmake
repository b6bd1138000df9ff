# SPDX-License-Identifier: MIT
# Ordinary programs, which know nothing of perfzone; and one that is linked with it but idle.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(ordinary LINK Threads::Threads ${CMAKE_DL_LIBS} OPTIONS -g -O2)
  perfzone_program(patch_subject patch/subject.c patch/shapes.c ${ordinary})
  target_link_options(patch_subject PRIVATE "LINKER:--enable-new-dtags,-rpath,${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  perfzone_program(patch_classes patch/classes.cpp ${ordinary})
  perfzone_program(patch_service patch/service.c patch/shapes.c ${ordinary})
  perfzone_program(patch_marked patch/marked.c OPTIONS -g -O2)
  add_library(patch_plugin MODULE patch/plugin.c)
  target_compile_options(patch_plugin PRIVATE -g -O2)
  set_target_properties(patch_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
