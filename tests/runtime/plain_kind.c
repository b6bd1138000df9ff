/* SPDX-License-Identifier: MIT */
/* Records through the call that a plain kind's file in the runtime would make. */
#include <unistd.h>

#include "runtime/markup/marks.h"
#include "runtime/recording.h"

int main(void)
{
    static pz_site hold = {.name = "lease", .group = "lock_hold"};
    static pz_site plot = {.name = "level", .group = "plot"};
    static pz_site unknown = {.name = "new", .group = "no_such_kind"};
    static pz_site nested = {.name = "flat", .group = "zone"};

    PZ_ZONE("request");
    uint64_t start = pz_ticks();
    usleep(2000);
    pz_mark_span(&hold, start, "shared=%u", 1u);
    pz_mark_span(&plot, 0, "value=%f", 2.5);
    pz_mark_span(&unknown, start, "n=%d", 1);
    pz_mark_span(&nested, start, "n=%d", 1);
    return 0;
}
