/* SPDX-License-Identifier: MIT */
/* A library that is loaded late, and that calls its function as it is loaded. */
#include "shapes.h"

int plugin_work(int n);

KEEP int plugin_work(int n)
{
    static volatile int total;
    return total += n;
}

__attribute__((constructor)) static void at_load(void)
{
    plugin_work(0);
}
