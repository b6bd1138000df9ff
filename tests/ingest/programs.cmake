# SPDX-License-Identifier: MIT
perfzone_program(sample_stream ingest/sample_stream.c LINK perfzone_test_support)
