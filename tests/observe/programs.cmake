# SPDX-License-Identifier: MIT
perfzone_program(waiting observe/waiting.c)
