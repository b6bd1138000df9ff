# SPDX-License-Identifier: MIT
# find_package(perfzone) gives perfzone::perfzone (shared) and perfzone::static.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/perfzone-lz4.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/perfzone-targets.cmake)
