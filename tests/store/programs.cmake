# SPDX-License-Identifier: MIT
perfzone_program(sample_trace store/sample_trace.c LINK perfzone_test_support)
