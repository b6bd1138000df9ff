# SPDX-License-Identifier: MIT
# Built here as well as by the toolchains tier, so that the warnings and the linter see it.
perfzone_program(toolchains_workers toolchains/workers.c)
