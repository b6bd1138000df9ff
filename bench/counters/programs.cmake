# SPDX-License-Identifier: MIT
perfzone_program(bench_regions counters/regions.c LINK perfzone_shared ${CMAKE_DL_LIBS})
perfzone_program(bench_probes counters/probes.c)
