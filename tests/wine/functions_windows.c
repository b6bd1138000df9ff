/* SPDX-License-Identifier: MIT */
/* Built with -finstrument-functions, so its zones get their names only from its PDB. */
#include <stdio.h>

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
    return getchar() == EOF ? 0 : 1; /* stays for the upload until its input ends */
}
