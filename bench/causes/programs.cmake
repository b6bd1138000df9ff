# SPDX-License-Identifier: MIT
# A tail call would take a planted function off the stack, where no profiler could find it.
perfzone_program(planted_causes causes/main.c causes/computing.c causes/kernel.c causes/waiting.c
                 causes/workers.c causes/locks.c causes/network.c causes/runtimes.cpp
                 LINK perfzone_static ${CMAKE_DL_LIBS} OPTIONS -g -fno-optimize-sibling-calls)
# Clang's OpenMP library is a package apart, so there that cause runs on one thread.
target_compile_options(planted_causes PRIVATE $<IF:$<CXX_COMPILER_ID:GNU>,-fopenmp,-Wno-unknown-pragmas>)
target_link_options(planted_causes PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fopenmp>)
