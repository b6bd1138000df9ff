# SPDX-License-Identifier: MIT
perfzone_program(shop query/shop.c)
perfzone_program(dispatch query/dispatch.c OPTIONS -g)
