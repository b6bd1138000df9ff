# SPDX-License-Identifier: MIT
perfzone_program(sample_trace store/sample_trace.c LINK perfzone_test_support)
perfzone_program(unknown_kinds store/unknown_kinds.c LINK perfzone_test_support)
