# SPDX-License-Identifier: MIT
# Built here as well as in its own project, so that the warnings and the linter see it.
perfzone_program(consumer_app package/consumer/app.c)
