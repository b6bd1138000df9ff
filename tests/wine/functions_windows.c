/* SPDX-License-Identifier: MIT */
/* Built with -finstrument-functions, so its zones get their names only from its PDB. */
#include <perfzone/perfzone.h>

static volatile int total;

static void count_sheep(void)
{
    total++;
}

static void fall_asleep(void)
{
    for (int i = 0; i < 7; i++)
        count_sheep();
}

int main(void)
{
    fall_asleep();
    return pz_connection_wait(60000) == PZ_OK ? 0 : 1;
}
