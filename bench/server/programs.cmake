# SPDX-License-Identifier: MIT
perfzone_program(synthetic_trace server/synthetic_trace.c LINK perfzone_tools)
