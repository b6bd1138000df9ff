# SPDX-License-Identifier: MIT
perfzone_program(bench_gpu gpu/zones.c LINK bench_batches perfzone_static)
