/* SPDX-License-Identifier: MIT */
/* Makes three zones, an allocation for `record --memory` to see, and a region of counters. */
#include <perfzone/counters.h>
#include <perfzone/perfzone.h>
#include <stdlib.h>

int main(void)
{
    for (int i = 0; i < 3; i++) {
        PZ_ZONEF("step", "i=%d", i);
        void *volatile block = malloc(12345);
        free(block);
    }
    pz_counters *set = NULL;
    if (pz_counters_open("page-faults", 0, &set) >= PZ_OK)
        pz_counters_close(set);
    return 0;
}
