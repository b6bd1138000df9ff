/* SPDX-License-Identifier: MIT */
/* Figures, rounded as people would say them. */
#include "query/wording.h"

#include <math.h>

pz_figure pz_format_number(double value)
{
    if (value >= 100 && value < 0x1p63)
        return pz_format_count((uint64_t)llround(value));
    pz_figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%.3g", value);
    return figure;
}

pz_figure pz_format_in_unit(pz_unit unit, double amount)
{
    if (unit == PZ_UNIT_NANOSECONDS)
        return pz_format_duration(amount);
    pz_figure figure = pz_format_number(amount);
    g_strlcat(figure.text, " instructions", sizeof figure.text);
    return figure;
}

pz_figure pz_format_share(double fraction)
{
    pz_figure figure;
    g_snprintf(figure.text, sizeof figure.text, fraction < 0.1 ? "%.2g%%" : "%.0f%%",
               fraction * 100);
    return figure;
}

pz_figure pz_format_change(double fraction)
{
    pz_figure figure = {"+inf"};
    if (fraction >= 9 && fraction < 1e6)
        g_snprintf(figure.text, sizeof figure.text, "x%.0f", fraction + 1);
    else if (fraction < 9)
        g_snprintf(figure.text, sizeof figure.text, "%+.*f%%",
                   fabs(fraction) < 0.1 || (fraction < -0.99 && fraction > -1), fraction * 100);
    return figure;
}

void pz_append_number(long double value, GString *out)
{
    g_string_append_printf(out, value == truncl(value) && fabsl(value) < 1e20L ? "%.0Lf" : "%Lg",
                           value);
}

char *pz_shorten(const char *text, long characters)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    if (g_utf8_strlen(valid, -1) <= characters)
        return g_steal_pointer(&valid);
    *g_utf8_offset_to_pointer(valid, characters) = '\0';
    return g_strconcat(valid, "...", NULL);
}

pz_status pz_parse_in_unit(pz_unit unit, const char *text, int64_t *amount, pz_error *err)
{
    if (unit == PZ_UNIT_NANOSECONDS)
        return pz_parse_duration(text, amount, err);
    if (!g_ascii_string_to_signed(text, 10, 0, INT64_MAX, amount, NULL))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "this trace counts instructions, not time: give a whole number, not '%s'",
                       text);
    return PZ_OK;
}
