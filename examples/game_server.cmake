# SPDX-License-Identifier: MIT
perfzone_program(game_server game_server.c OPTIONS -g)
