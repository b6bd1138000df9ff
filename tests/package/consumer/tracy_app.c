/* SPDX-License-Identifier: MIT */
/* A program that knows only of Tracy. */
#include <tracy/TracyC.h>

int main(void)
{
    TracyCZoneN(zone, "marked for Tracy", 1);
    TracyCZoneEnd(zone);
    return 0;
}
