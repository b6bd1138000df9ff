# SPDX-License-Identifier: MIT
file(GLOB releases RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/v[0-9]*)
foreach(release IN LISTS releases)
  perfzone_program(released_${release} compat/${release}/program.c LINK perfzone_shared)
endforeach()
