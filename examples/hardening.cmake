# SPDX-License-Identifier: MIT
# One program, with and without a hardening option.

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(as_shipped -O2 -g -fno-sanitize=all -fomit-frame-pointer)
  perfzone_program(free_list free_list.c LINK m OPTIONS ${as_shipped} -fno-stack-protector)
  perfzone_program(free_list_hardened free_list.c LINK m OPTIONS ${as_shipped} -fstack-protector-all)
  target_link_options(free_list PRIVATE -fno-sanitize=all)
  target_link_options(free_list_hardened PRIVATE -fno-sanitize=all)
endif()
