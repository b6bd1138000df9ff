# SPDX-License-Identifier: MIT
# The libraries that `perfzone record` preloads: one for --locks alone, and one for --memory too.

perfzone_sources(preload_memory_sources lib/preload)
set(preload_sources ${preload_memory_sources})
list(FILTER preload_sources EXCLUDE REGEX "/preload/memory/")
add_library(perfzone_preload MODULE ${preload_sources} $<TARGET_OBJECTS:perfzone_objects>)
add_library(perfzone_preload_memory MODULE ${preload_memory_sources}
                                           $<TARGET_OBJECTS:perfzone_objects>)
set(preload_exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
foreach(library perfzone_preload perfzone_preload_memory)
  string(REPLACE _ - file_name ${library})
  set_target_properties(
    ${library}
    PROPERTIES OUTPUT_NAME ${file_name}
               C_VISIBILITY_PRESET hidden
               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/perfzone
               LINK_DEPENDS ${preload_exports})
  target_include_directories(${library} PRIVATE include lib)
  # With built-ins, the compiler may turn a call inside malloc into a call of malloc. Exceptions
  # pass through by the unwind tables, and a sanitizer's stacks by the frame pointers.
  target_compile_options(${library} PRIVATE -fno-builtin -funwind-tables -fno-omit-frame-pointer)
  target_link_options(${library} PRIVATE "LINKER:--version-script=${preload_exports}"
                                         "LINKER:-z,now")
  target_link_libraries(${library} PRIVATE perfzone::lz4 Threads::Threads ${CMAKE_DL_LIBS})
  install(TARGETS ${library} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/perfzone)
  add_dependencies(perfzone ${library})
endforeach()

file(RELATIVE_PATH preload_from_command ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR}/perfzone)
set_property(SOURCE src/cli/record/preload.c APPEND
             PROPERTY COMPILE_DEFINITIONS PZ_PRELOAD_FROM_COMMAND="${preload_from_command}")
