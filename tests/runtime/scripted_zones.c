/* SPDX-License-Identifier: MIT */
/*
 * Follows a script on stdin. "b N" begins call N, "e N" ends it, and "o N" ends it on another
 * thread. Ending leaves the token as it was, so a script can end a call again.
 */
#include <perfzone/perfzone.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pz_zone zones[100000];

static void *end_zone(void *zone)
{
    pz_zone copy = *(pz_zone *)zone;
    PZ_END(copy);
    return NULL;
}

int main(void)
{
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        long call = strtol(line + 1, NULL, 10);
        pthread_t other;

        if (line[0] == 'b') {
            PZ_BEGINF(zone, "call", "n=%ld", call);
            zones[call] = zone;
        } else if (line[0] == 'e') {
            end_zone(&zones[call]);
        } else if (pthread_create(&other, NULL, end_zone, &zones[call]) != 0 ||
                   pthread_join(other, NULL) != 0) {
            return 1;
        }
    }
    return 0;
}
