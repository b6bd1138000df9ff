# SPDX-License-Identifier: MIT
perfzone_program(cli_controls cli/controls.c)
