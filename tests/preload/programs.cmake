# SPDX-License-Identifier: MIT
perfzone_program(waiters preload/waiters.c OPTIONS -I${CMAKE_CURRENT_SOURCE_DIR})
perfzone_program(allocators preload/allocators.cpp LINK Threads::Threads
                 OPTIONS -fsized-deallocation -fno-builtin)
