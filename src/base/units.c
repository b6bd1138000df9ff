/* SPDX-License-Identifier: MIT */
/* Parsing and printing of quantities. */
#include "base/units.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef struct unit {
    const char *names; /* the printed one first, each followed by a space */
    double scale;
} unit;

static const unit time_units[] = {
    {"ns nsec nanosecond nanoseconds ", 1},
    {"µs us μs usec microsecond microseconds ", 1e3},
    {"ms msec millisecond milliseconds ", 1e6},
    {"s sec secs second seconds ", 1e9},
    {"min m mins minute minutes ", 60e9},
    {"h hr hrs hour hours ", 3600e9},
    {"d day days ", 86400e9},
    {NULL},
};
static const unit long_time_units[] = {{"w week weeks ", 7 * 86400e9}, {NULL}};
static const unit size_units[] = {
    {"B byte bytes ", 1}, {"kB ", 1e3}, {"MB ", 1e6}, {"GB ", 1e9}, {"TB ", 1e12}, {NULL},
};
static const unit binary_units[] = {
    {"KiB K ", 0x1p10}, {"MiB M ", 0x1p20}, {"GiB G ", 0x1p30}, {"TiB T ", 0x1p40}, {NULL},
};

static pz_figure format_in(const unit *units, double value)
{
    const unit *chosen = units;
    while (chosen[1].names && fabs(value) >= chosen[1].scale * 0.9995)
        chosen++;

    double scaled = value / chosen->scale;
    int decimals = fabs(scaled) >= 99.95 ? 0 : fabs(scaled) >= 9.995 ? 1 : 2;
    if (chosen == units && scaled == floor(scaled))
        decimals = 0;
    pz_figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%.*f %.*s", decimals, scaled,
               (int)strcspn(chosen->names, " "), chosen->names);
    return figure;
}

pz_figure pz_format_duration(double ns)
{
    return format_in(time_units, ns);
}

pz_figure pz_format_size(double bytes)
{
    return format_in(size_units, bytes);
}

pz_figure pz_format_count(uint64_t n)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, n);
    pz_figure figure = {{0}};

    for (int i = 0, out = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            figure.text[out++] = ',';
        figure.text[out++] = digits[i];
    }
    return figure;
}

pz_figure pz_format_exactly(double value)
{
    pz_figure figure = {"NaN"};
    if (isinf(value))
        return value > 0 ? (pz_figure){"Infinity"} : (pz_figure){"-Infinity"};
    /* The shorter form, where it reads back as the same number. */
    if (!isnan(value) &&
        g_ascii_strtod(g_ascii_formatd(figure.text, sizeof figure.text, "%.15g", value), NULL) !=
            value)
        g_ascii_formatd(figure.text, sizeof figure.text, "%.17g", value);
    return figure;
}

static double scale_of(const unit *units, const char *name, size_t length)
{
    for (; units->names; units++)
        for (const char *known = units->names; *known; known = strchr(known, ' ') + 1)
            if (strcspn(known, " ") == length && g_ascii_strncasecmp(known, name, length) == 0)
                return units->scale;
    return 0;
}

/* Sums terms such as "1h 30m". A term with no unit is worth `bare_scale`, and must stand alone. */
static bool parse_terms(const char *text, const unit *units, const unit *more_units,
                        double bare_scale, int64_t *out)
{
    long double sum = 0; /* holds every int64_t exactly */
    const char *at = text + strspn(text, " ");

    for (bool first = true; first || *at; first = false) {
        if (!g_ascii_isdigit(*at) && *at != '.')
            return false;
        char *end;
        long double number = strtold(at, &end);
        if (end == at)
            return false;
        at = end + strspn(end, " ");
        size_t length = strcspn(at, " .,0123456789");
        double scale = MAX(scale_of(units, at, length), scale_of(more_units, at, length));
        if (first && !*at)
            scale = number == 0 ? 1 : bare_scale;
        if (scale == 0)
            return false;
        sum += number * scale;
        at += length + strspn(at + length, " ");
    }
    if (sum >= 0x1p63L - 1)
        return false;
    *out = llroundl(sum);
    return true;
}

pz_status pz_parse_duration(const char *text, int64_t *ns, pz_error *err)
{
    if (!parse_terms(text, time_units, long_time_units, 0, ns))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "'%s' is not a duration; write a number and a unit, such as 10ms, 1.5s "
                       "or 30d",
                       text);
    return PZ_OK;
}

pz_status pz_parse_size(const char *text, int64_t *bytes, pz_error *err)
{
    if (!parse_terms(text, size_units, binary_units, 1, bytes))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "'%s' is not a size; write a number and a unit, such as 64MiB or 20GB",
                       text);
    return PZ_OK;
}
