# SPDX-License-Identifier: MIT
perfzone_program(job_system job_system.c OPTIONS -g)
