# SPDX-License-Identifier: MIT
# A separate project that uses the library: installed, or from PERFZONE_URL.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(PERFZONE_URL)
  include(FetchContent)
  FetchContent_Declare(perfzone GIT_REPOSITORY ${PERFZONE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(perfzone)
else()
  find_package(perfzone 0.1 REQUIRED)
endif()

add_executable(with_shared app.c)
target_link_libraries(with_shared PRIVATE perfzone::perfzone)
add_executable(with_static app.c)
target_link_libraries(with_static PRIVATE perfzone::static)
