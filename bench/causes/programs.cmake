# SPDX-License-Identifier: MIT
# A tail call would take a planted function off the stack, where no profiler could find it.
perfzone_program(planted_causes causes/main.c causes/computing.c causes/kernel.c causes/waiting.c
                 causes/workers.c causes/locks.c OPTIONS -g -fno-optimize-sibling-calls)
