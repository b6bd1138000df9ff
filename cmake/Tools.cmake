# SPDX-License-Identifier: MIT
# The perfzone command. Its layers form one static library, which tests and fuzzers link too.

find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOL_DEPS REQUIRED IMPORTED_TARGET glib-2.0 libzstd libxxhash yajl sqlite3 zlib
                  libevent libevent_pthreads libevent_openssl openssl>=3
                  libdw libelf libcurl)
foreach(name iberty pfm Zydis)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  list(APPEND tool_libraries ${${name}_LIBRARY})
endforeach()
# Debian and Arch keep this in a folder of libiberty's own, and Fedora does not.
find_path(DEMANGLE_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

perfzone_sources(tool_sources src)
list(FILTER tool_sources EXCLUDE REGEX "/cli/main\\.c$")

# Without libipt the command neither decodes Intel PT nor single-steps, but reads imported traces.
if(PERFZONE_INTEL_PT)
  find_library(ipt_LIBRARY ipt)
  if(NOT ipt_LIBRARY)
    message(FATAL_ERROR "libipt was not found. Install it, or set -DPERFZONE_INTEL_PT=OFF.")
  endif()
  list(APPEND tool_libraries ${ipt_LIBRARY})
  list(FILTER tool_sources EXCLUDE REGEX "no_libipt\\.c$")
else()
  list(FILTER tool_sources EXCLUDE REGEX "/src/pt/(decode|step)/")
  list(FILTER tool_sources EXCLUDE REGEX "/src/pt/calls/(calls|import|spool|stack|transfers)\\.c$")
  list(FILTER tool_sources EXCLUDE REGEX "/src/cli/pt/(insns|packets)\\.c$")
endif()

add_library(perfzone_tools STATIC ${tool_sources})
target_include_directories(perfzone_tools PUBLIC lib src)
target_include_directories(perfzone_tools SYSTEM PRIVATE ${DEMANGLE_INCLUDE_DIR})
target_link_libraries(perfzone_tools PUBLIC perfzone_static perfzone::lz4 PkgConfig::TOOL_DEPS
                                            ${tool_libraries} Threads::Threads m)

add_executable(perfzone src/cli/main.c)
target_link_libraries(perfzone PRIVATE perfzone_tools)
set_target_properties(perfzone PROPERTIES PERFZONE_NO_HOOKS ON)
install(TARGETS perfzone)

# A folder that needs more than its C files compiled says so in its own layer.cmake.
file(GLOB layer_rules CONFIGURE_DEPENDS lib/*/layer.cmake viewer/layer.cmake)
foreach(rules IN LISTS layer_rules)
  include(${rules})
endforeach()
