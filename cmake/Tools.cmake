# SPDX-License-Identifier: MIT
# The perfzone command. Its layers form one static library, which tests and fuzzers link too.

find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOL_DEPS REQUIRED IMPORTED_TARGET glib-2.0 libzstd libxxhash yajl sqlite3 zlib
                  libevent libevent_pthreads libdw libelf)
foreach(name iberty pfm ipt Zydis)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  list(APPEND tool_libraries ${${name}_LIBRARY})
endforeach()

set(tool_layers base store symbols ingest pt formats query server cli)
perfzone_sources(tool_sources ${tool_layers})
list(FILTER tool_sources EXCLUDE REGEX "/cli/main\\.c$")

add_library(perfzone_tools STATIC ${tool_sources})
target_include_directories(perfzone_tools PUBLIC src)
target_link_libraries(perfzone_tools PUBLIC perfzone_static perfzone::lz4 PkgConfig::TOOL_DEPS
                                            ${tool_libraries} Threads::Threads m)

add_executable(perfzone src/cli/main.c)
target_link_libraries(perfzone PRIVATE perfzone_tools)
set_target_properties(perfzone PROPERTIES PERFZONE_NO_HOOKS ON)
install(TARGETS perfzone)

# A folder that needs more than its C files compiled says so in its own layer.cmake.
file(GLOB layer_rules CONFIGURE_DEPENDS src/*/layer.cmake viewer/layer.cmake)
foreach(rules IN LISTS layer_rules)
  include(${rules})
endforeach()
