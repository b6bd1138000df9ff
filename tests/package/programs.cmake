# SPDX-License-Identifier: MIT
# Built here as well as in its own project, so that the warnings and the linter see it.
perfzone_program(consumer_app package/consumer/app.c)

# Likewise what only a build without libipt uses.
add_library(without_libipt OBJECT ${PROJECT_SOURCE_DIR}/src/pt/no_libipt.c
                                  ${PROJECT_SOURCE_DIR}/src/cli/pt/no_libipt.c)
target_link_libraries(without_libipt PRIVATE perfzone_tools)
perfzone_program(package_tracy_app package/consumer/tracy_app.c LINK perfzone_tracy)
