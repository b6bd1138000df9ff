# SPDX-License-Identifier: MIT
if(NOT PERFZONE_INTEL_PT)
  return()
endif()

perfzone_program(pt_make_trace pt/make_trace.c LINK perfzone_tools)
perfzone_program(pt_workload pt/workload.c LINK m
                 OPTIONS -O2 -g -fno-sanitize=all -fno-stack-protector -fno-builtin)
target_link_options(pt_workload PRIVATE -fno-sanitize=all)
