/* SPDX-License-Identifier: MIT */
/* Times of day, as people type and read them. All are nanoseconds since 1970. */
#ifndef PZ_BASE_WALL_TIME_H
#define PZ_BASE_WALL_TIME_H

#include "base/units.h"

#define PZ_SECOND_NS INT64_C(1000000000)
#define PZ_MINUTE_NS (60 * PZ_SECOND_NS)

/* Later than any time that we handle, and early enough to add a trace's length to. */
#define PZ_WALL_TIME_MAX (INT64_C(6000000000) * PZ_SECOND_NS)

int64_t pz_wall_now(void);

/**
 * "1h", which is that long before `now`; "now"; "2025-03-01", "2025-03-01 14:30" or "14:30", in
 * local time unless a zone such as Z or +02:00 follows; or a Unix time, such as "@1740839400.5".
 */
pz_status pz_parse_wall_time(const char *text, int64_t now, int64_t *ns, pz_error *err);

/** "2025-03-01 14:30:00 CET", in local time. */
pz_figure pz_format_wall_time(int64_t ns);

#endif
