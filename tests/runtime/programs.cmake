# SPDX-License-Identifier: MIT
perfzone_program(runtime_processes runtime/processes.c)
perfzone_program(runtime_hardship runtime/hardship.c)
perfzone_program(runtime_threads runtime/threads.c)
perfzone_program(runtime_handover runtime/handover.c)
perfzone_program(runtime_every_macro runtime/every_macro.c)
perfzone_program(runtime_scripted_zones runtime/scripted_zones.c)
perfzone_program(runtime_markup runtime/markup.c)
perfzone_program(runtime_markup_shared runtime/markup.c LINK perfzone_shared ${CMAKE_DL_LIBS})
perfzone_program(runtime_functions runtime/functions.cpp OPTIONS -finstrument-functions)

# a and b are linked with the shared library, c with none, and d with a static copy.
set(plugin_library_a perfzone_shared)
set(plugin_library_b perfzone_shared)
set(plugin_library_d perfzone_static)
foreach(letter a b c d)
  add_library(runtime_plugin_${letter} MODULE runtime/plugin.c)
  target_include_directories(runtime_plugin_${letter} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(runtime_plugin_${letter} PRIVATE ${plugin_library_${letter}})
  target_compile_options(runtime_plugin_${letter} PRIVATE -finstrument-functions)
  target_compile_definitions(runtime_plugin_${letter} PRIVATE PLUGIN_FUNCTION=function_${letter}
                                                              PLUGIN_ZONE="zone_${letter}")
endforeach()
target_compile_definitions(runtime_plugin_c PRIVATE PERFZONE_DISABLE)
