# SPDX-License-Identifier: MIT
# libperfzone, shared (perfzone::perfzone) and static (perfzone::static), and how it is installed.

find_package(Threads REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/perfzone-lz4.cmake)
perfzone_sources(library_sources lib/wire lib/counters lib/observe lib/runtime)
list(FILTER library_sources EXCLUDE REGEX "/runtime/link/") # Elf.cmake builds that
list(FILTER library_sources EXCLUDE REGEX "/tls_openssl\\.c$")

add_library(perfzone_objects OBJECT ${library_sources})
set_target_properties(perfzone_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                  C_VISIBILITY_PRESET hidden)
target_compile_definitions(perfzone_objects PRIVATE PERFZONE_BUILDING)
target_include_directories(perfzone_objects PRIVATE include lib)
target_link_libraries(perfzone_objects PRIVATE perfzone::lz4)
if(NOT MSVC)
  # A parent project may instrument everything; the hooks must not call themselves.
  target_compile_options(perfzone_objects PRIVATE $<$<C_COMPILER_ID:GNU>:-fno-instrument-functions>)
endif()

# Only the two libraries below get TLS: a preloaded one must not bring OpenSSL into its host.
set(library_objects $<TARGET_OBJECTS:perfzone_objects>)
if(PERFZONE_TLS)
  if(WIN32)
    message(FATAL_ERROR "PERFZONE_TLS is for Linux only.")
  endif()
  find_package(OpenSSL 3 REQUIRED)
  add_library(perfzone_tls OBJECT lib/runtime/send/tls_openssl.c)
  set_target_properties(perfzone_tls PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                C_VISIBILITY_PRESET hidden)
  target_include_directories(perfzone_tls PRIVATE include lib)
  target_compile_options(perfzone_tls PRIVATE $<TARGET_PROPERTY:perfzone_objects,COMPILE_OPTIONS>)
  target_link_libraries(perfzone_tls PRIVATE OpenSSL::SSL)
  set(library_objects $<FILTER:${library_objects},EXCLUDE,/tls_absent> $<TARGET_OBJECTS:perfzone_tls>)
endif()

add_library(perfzone_static STATIC ${library_objects})
if(WIN32)
  # A DLL's code marks its exports, which the static library's must not.
  add_library(perfzone_shared SHARED ${library_sources})
  target_compile_definitions(perfzone_shared PRIVATE PERFZONE_BUILDING PUBLIC PERFZONE_DLL)
  target_include_directories(perfzone_shared PRIVATE lib)
  set(system_libraries advapi32 synchronization ws2_32)
  set(pc_system_libraries "-ladvapi32 -lsynchronization -lws2_32")
else()
  add_library(perfzone_shared SHARED ${library_objects})
  set(system_libraries Threads::Threads ${CMAKE_DL_LIBS})
  set(pc_system_libraries "-pthread -ldl")
endif()
if(PERFZONE_TLS)
  list(APPEND system_libraries OpenSSL::SSL)
  string(PREPEND pc_system_libraries "-lssl -lcrypto ")
endif()
add_library(perfzone::static ALIAS perfzone_static)
add_library(perfzone::perfzone ALIAS perfzone_shared)
set_target_properties(perfzone_static PROPERTIES OUTPUT_NAME perfzone EXPORT_NAME static)
set_target_properties(perfzone_shared PROPERTIES OUTPUT_NAME perfzone EXPORT_NAME perfzone)
foreach(library perfzone_static perfzone_shared)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE perfzone::lz4 ${system_libraries})
endforeach()
if(MSVC)
  # perfzone.lib is the DLL's import library.
  set_target_properties(perfzone_static PROPERTIES OUTPUT_NAME libperfzone)
endif()

if(NOT WIN32)
  include(${CMAKE_CURRENT_LIST_DIR}/Elf.cmake)
endif()

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/perfzone)
write_basic_package_version_file(perfzone-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH pc_to_prefix /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
configure_file(cmake/perfzone-config.cmake.in perfzone-config.cmake @ONLY)
configure_file(cmake/perfzone.pc.in perfzone.pc @ONLY)

install(TARGETS perfzone_static perfzone_shared EXPORT perfzone-targets)
install(EXPORT perfzone-targets NAMESPACE perfzone:: DESTINATION ${package_dir})
install(DIRECTORY include/perfzone TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/perfzone-config.cmake cmake/perfzone-lz4.cmake
              ${PROJECT_BINARY_DIR}/perfzone-config-version.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/perfzone.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
include(${CMAKE_CURRENT_LIST_DIR}/Tracy.cmake)
