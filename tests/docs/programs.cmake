# SPDX-License-Identifier: MIT
perfzone_program(docs_app docs/app.c)
