# SPDX-License-Identifier: MIT
# With -DTracy_DIR= this folder, a project's find_package(Tracy) gets perfzone's drop-in.

include(${CMAKE_CURRENT_LIST_DIR}/../perfzone-config.cmake)
if(NOT TARGET Tracy::TracyClient)
  add_library(Tracy::TracyClient INTERFACE IMPORTED)
  target_link_libraries(Tracy::TracyClient INTERFACE perfzone::tracy)
endif()
