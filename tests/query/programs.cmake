# SPDX-License-Identifier: MIT
perfzone_program(shop query/shop.c)
