/* SPDX-License-Identifier: MIT */
/* How importers tell of what they had to skip or mend. */
#ifndef PZ_FORMATS_NOTICES_H
#define PZ_FORMATS_NOTICES_H

#include "base/units.h"
#include "store/write/writer.h"

/** Adds the notice "WHAT: COUNT", unless the count is 0. */
static inline void pz_notice_count(pz_writer *writer, const char *what, uint64_t count)
{
    g_autofree char *text = g_strdup_printf("%s: %s", what, pz_format_count(count).text);
    if (count)
        pz_writer_add_notice(writer, text);
}

#endif
