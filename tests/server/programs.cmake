# SPDX-License-Identifier: MIT
perfzone_program(server_puppet server/puppet.c)
perfzone_program(server_unmarked server/unmarked.c LINK perfzone_shared
                 OPTIONS -g -finstrument-functions)
target_link_options(server_unmarked PRIVATE LINKER:--build-id)
perfzone_program(server_drops_root server/drops_root.c)
