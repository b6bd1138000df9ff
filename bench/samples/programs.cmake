# SPDX-License-Identifier: MIT
perfzone_program(bench_busy samples/busy.c LINK Threads::Threads)
perfzone_program(bench_busy_marked samples/busy.c OPTIONS -DMARKED)
