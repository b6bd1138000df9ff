/* SPDX-License-Identifier: MIT */
/* Zones whose counters come late, from the stand-in for ETW: `units` of work count 2 each. */
#include <perfzone/perfzone.h>

#include "check.h"
#include "fake_etw.h"

static DWORD WINAPI run_zones(void *unused)
{
    (void)unused;
    for (int units = 1; units <= 50; units++) {
        PZ_BEGINF(chosen, "chosen", "units=%d", units);
        PZ_BEGIN(other, "other");
        fake_work((uint64_t)units);
        fake_preempt();
        PZ_END(other);
        PZ_END(chosen);
    }
    return 0;
}

int main(void)
{
    fake_etw_install((fake_machine){.counters = 4});
    pz_options options = {.struct_bytes = sizeof options,
                          .output = "counted.pzs",
                          .counters = "instructions,cache-misses",
                          .counter_zones = "chosen"};
    CHECK_EQUAL(pz_start(&options), PZ_OK);
    WaitForSingleObject(CreateThread(NULL, 0, run_zones, NULL, 0, NULL), INFINITE);
    run_zones(NULL);

    fake_fail_next_marker();
    PZ_BEGINF(spoilt, "chosen", "units=%d", 0);
    PZ_END(spoilt);
    return 0; /* with results still on their way */
}
