# SPDX-License-Identifier: MIT
perfzone_program(shop analysis/shop.c)
