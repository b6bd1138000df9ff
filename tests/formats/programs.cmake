# SPDX-License-Identifier: MIT
perfzone_program(perf_subject formats/perf_subject.c LINK Threads::Threads
                 OPTIONS -O0 -g -fno-omit-frame-pointer -fno-lto)
