/* SPDX-License-Identifier: MIT */
/* Built under several names, into instrumented libraries of the same shape. */
#include <perfzone/perfzone.h>

void enter_plugin(void);

__attribute__((noinline)) static void PLUGIN_FUNCTION(void)
{
    PZ_ZONEF(PLUGIN_ZONE, "text=%s", PLUGIN_ZONE);
}

void enter_plugin(void)
{
    PLUGIN_FUNCTION();
}
