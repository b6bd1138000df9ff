# SPDX-License-Identifier: MIT
perfzone_program(overlapping_regions overlapping_regions.c)
perfzone_program(branch_search branch_search.c)
