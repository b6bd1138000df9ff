# SPDX-License-Identifier: MIT
perfzone_program(server_puppet server/puppet.c)
perfzone_program(server_unmarked server/unmarked.c LINK perfzone_shared
                 OPTIONS -g -finstrument-functions)
target_link_options(server_unmarked PRIVATE LINKER:--build-id)
perfzone_program(server_drops_root server/drops_root.c)

# The linker takes this TLS in place of the plain library's refusal.
add_library(server_tls OBJECT ${PROJECT_SOURCE_DIR}/lib/runtime/send/tls_openssl.c)
target_include_directories(server_tls PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(server_tls PUBLIC perfzone_static ssl crypto)
perfzone_program(server_puppet_tls server/puppet.c LINK server_tls)
perfzone_program(server_openssl_host server/openssl_host.c LINK server_tls)
perfzone_program(server_service server/service.c)
target_link_options(server_service PRIVATE LINKER:--wrap=clock_gettime)
