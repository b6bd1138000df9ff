/* SPDX-License-Identifier: MIT */
/* Completes what was typed to ISO 8601, which GLib reads. */
#include "base/wall_time.h"

#include <glib.h>
#include <string.h>

int64_t pz_wall_now(void)
{
    return g_get_real_time() * 1000;
}

/* Ten digits are seconds, and each three more a finer unit, so a time from any tool will do. */
static bool read_unix_time(const char *text, int64_t *ns)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("^(?:@(\\d{1,19})|(\\d{9,19}))(?:\\.(\\d{1,9}))?$", text, 0, 0);
    if (g_strv_length(parts) < 3)
        return false;
    const char *whole = *parts[1] ? parts[1] : parts[2];
    uint64_t unit = PZ_SECOND_NS, count = g_ascii_strtoull(whole, NULL, 10);
    for (size_t digits = 11; digits < strlen(whole); digits += 3)
        unit /= 1000;
    *ns = (int64_t)(MIN(count, PZ_WALL_TIME_MAX / unit) * unit);
    for (const char *digit = parts[3]; digit && *digit; digit++)
        *ns += (*digit - '0') * (int64_t)(unit /= 10);
    return true;
}

static bool read_date(const char *text, int64_t now, int64_t *ns)
{
    g_autoptr(GRegex) form = g_regex_new("^(\\d{4}-\\d\\d-\\d\\d)?(?:(?:^|[T ])(\\d\\d:\\d\\d)"
                                         "(:\\d\\d(?:\\.\\d+)?)? ?(Z|UTC|[+-][\\d:]+)?)?$",
                                         0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!*text || !g_regex_match(form, text, 0, &match))
        return false;
    g_autoptr(GDateTime) today = g_date_time_new_from_unix_local(now / PZ_SECOND_NS);
    g_autofree char *date = g_date_time_format(today, "%F");
    const char *defaults[] = {date, "T00:00", ":00", ""};
    g_autoptr(GString) whole = g_string_new(NULL);
    for (int i = 0; i < 4; i++) {
        g_autofree char *part = g_match_info_fetch(match, i + 1);
        g_string_append(whole, part && *part && i == 1 ? "T" : "");
        g_string_append(whole, !part || !*part ? defaults[i] : strcmp(part, "UTC") ? part : "Z");
    }
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole->str, local);
    if (time)
        *ns = CLAMP(g_date_time_to_unix(time), 0, PZ_WALL_TIME_MAX / PZ_SECOND_NS) * PZ_SECOND_NS +
              g_date_time_get_microsecond(time) * INT64_C(1000);
    return time != NULL;
}

pz_status pz_parse_wall_time(const char *text, int64_t now, int64_t *ns, pz_error *err)
{
    int64_t ago = 0;
    if (strcmp(text, "now") == 0 || pz_parse_duration(text, &ago, NULL) == PZ_OK)
        *ns = MAX(now - ago, 0);
    else if (!g_str_is_ascii(text) || (!read_unix_time(text, ns) && !read_date(text, now, ns)))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "'%.60s' is not a time; try 1h, 14:30, 2025-03-01T14:30Z or @1740839400",
                       text);
    *ns = MIN(*ns, PZ_WALL_TIME_MAX);
    return PZ_OK;
}

pz_figure pz_format_wall_time(int64_t ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(ns / PZ_SECOND_NS);
    g_autofree char *text = g_date_time_format(time, "%F %T %Z");
    pz_figure figure;
    g_strlcpy(figure.text, text, sizeof figure.text);
    return figure;
}
