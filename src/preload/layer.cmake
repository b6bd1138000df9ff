# SPDX-License-Identifier: MIT
# The library that `perfzone record --locks --memory` preloads.

perfzone_sources(preload_sources preload)
add_library(perfzone_preload MODULE ${preload_sources} $<TARGET_OBJECTS:perfzone_objects>)
set(preload_exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(
  perfzone_preload
  PROPERTIES OUTPUT_NAME perfzone-preload
             C_VISIBILITY_PRESET hidden
             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/perfzone
             LINK_DEPENDS ${preload_exports})
target_include_directories(perfzone_preload PRIVATE include src)
# With built-ins, the compiler may turn a call inside malloc into a call of malloc.
target_compile_options(perfzone_preload PRIVATE -fno-builtin)
target_link_options(perfzone_preload PRIVATE "LINKER:--version-script=${preload_exports}"
                                             "LINKER:-z,now")
target_link_libraries(perfzone_preload PRIVATE perfzone::lz4 Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS perfzone_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/perfzone)
add_dependencies(perfzone perfzone_preload)

file(RELATIVE_PATH preload_from_command ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR}/perfzone/libperfzone-preload.so)
set_property(SOURCE src/cli/record_preload.c APPEND
             PROPERTY COMPILE_DEFINITIONS PZ_PRELOAD_FROM_COMMAND="${preload_from_command}")
