# SPDX-License-Identifier: MIT
perfzone_program(bench_requests analysis/requests.c)
