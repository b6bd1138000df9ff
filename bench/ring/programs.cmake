# SPDX-License-Identifier: MIT
perfzone_program(bench_ring ring/ring.c LINK bench_batches perfzone_static)
