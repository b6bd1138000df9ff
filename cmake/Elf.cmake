# SPDX-License-Identifier: MIT
# How the libraries are named and linked on Linux.
#
# Linking either one also links perfzone/hooks.o; lib/runtime/link/hooks_linux.c says why. So, like
# glibc's libc.so and libm.a, libperfzone.so and libperfzone.a are linker scripts.

# Raise this in a release that changes the ABI.
set(soversion 1)
set(export_map ${PROJECT_SOURCE_DIR}/cmake/perfzone.map)
set_target_properties(perfzone_static PROPERTIES OUTPUT_NAME perfzone-static)
set_target_properties(perfzone_shared PROPERTIES SUFFIX .so.${soversion} LINK_DEPENDS ${export_map})
# nodelete: threads keep pointers into the library after a plug-in that used it is unloaded.
target_link_options(perfzone_shared PRIVATE "LINKER:--version-script=${export_map}"
                                            "LINKER:-z,nodelete")

target_compile_definitions(perfzone_objects PRIVATE __cyg_profile_func_enter=pz_function_enter
                                                    __cyg_profile_func_exit=pz_function_exit)
add_library(perfzone_hooks OBJECT lib/runtime/link/hooks_linux.c)
set_target_properties(perfzone_hooks PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_options(perfzone_hooks PRIVATE -O2 -foptimize-sibling-calls -fno-plt -fno-lto
                                              -fno-sanitize=all -fno-stack-protector)
# For a libperfzone.so.1 that is preloaded, or linked by that name.
target_sources(perfzone_shared PRIVATE $<TARGET_OBJECTS:perfzone_hooks>)

set(library_folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(hooks perfzone/hooks.o)
add_custom_command(
  OUTPUT ${library_folder}/${hooks}
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:perfzone_hooks> ${library_folder}/${hooks}
  DEPENDS perfzone_hooks $<TARGET_OBJECTS:perfzone_hooks>
  VERBATIM)
add_custom_target(perfzone_hooks_file DEPENDS ${library_folder}/${hooks})
install(FILES ${library_folder}/${hooks} DESTINATION ${CMAKE_INSTALL_LIBDIR}/perfzone)

function(perfzone_link_with_hooks library script_name)
  set(script $<TARGET_FILE_DIR:${library}>/${script_name})
  # ldconfig passes over a file with these first words.
  file(GENERATE OUTPUT ${script}
       CONTENT "/* GNU ld script */\nINPUT(${hooks} $<TARGET_FILE_NAME:${library}>)\n")
  install(FILES ${script} TYPE LIB)

  # CMake links the library's own file, and puts options before it. A target that only borrows
  # parts of the library sets PERFZONE_NO_HOOKS, since the hooks bring in all of the runtime.
  set(either_tree "$<BUILD_INTERFACE:${library_folder}>"
                  "$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}>")
  list(JOIN either_tree "" folder)
  set(wanted $<NOT:$<BOOL:$<TARGET_PROPERTY:PERFZONE_NO_HOOKS>>>)
  target_link_options(${library} INTERFACE "$<${wanted}:${folder}/${hooks}>")
  add_dependencies(${library} perfzone_hooks_file)
endfunction()

perfzone_link_with_hooks(perfzone_shared libperfzone.so)
perfzone_link_with_hooks(perfzone_static libperfzone.a)
