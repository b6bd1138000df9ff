/* SPDX-License-Identifier: MIT */
/* The two text formats differ in how a counter's family is named, and in how they end. */
#include "server/telemetry/exposition.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#define COUNTER_SUFFIX "_total"

void pz_exposition_add_label(GString *labels, const char *name, const char *value)
{
    g_autofree char *printable = pz_text_printable(value);

    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *at);
    }
    g_string_append_c(labels, '"');
}

char *pz_exposition_label_name(const char *name)
{
    return g_strcanon(g_strconcat(g_ascii_isdigit(name[0]) ? "_" : "", name, NULL),
                      G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

void pz_exposition_family(const pz_exposition *out, const char *name, const char *type,
                          const char *help)
{
    int length = (int)strlen(name);
    if (out->is_open_metrics && g_str_has_suffix(name, COUNTER_SUFFIX))
        length -= (int)strlen(COUNTER_SUFFIX);
    g_string_append_printf(out->text, "# HELP %.*s %s\n# TYPE %.*s %s\n", length, name, help,
                           length, name, type);
}

void pz_exposition_sample(const pz_exposition *out, const char *name, const char *labels,
                          double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(out->text, "%s%s%s%s %s\n", name, *labels ? "{" : "", labels,
                           *labels ? "}" : "",
                           g_ascii_formatd(digits, sizeof digits, "%.15g", value));
}

void pz_exposition_single(const pz_exposition *out, const char *name, double value,
                          const char *help)
{
    pz_exposition_family(out, name, g_str_has_suffix(name, COUNTER_SUFFIX) ? "counter" : "gauge",
                         help);
    pz_exposition_sample(out, name, "", value);
}

void pz_exposition_add_seconds(GString *text, uint64_t ns)
{
    g_string_append_printf(text, "%" PRIu64 ".%09" PRIu64, ns / 1000000000, ns % 1000000000);
}

void pz_exposition_end(const pz_exposition *out)
{
    if (out->is_open_metrics)
        g_string_append(out->text, "# EOF\n");
}

const char *pz_exposition_content_type(const pz_exposition *out)
{
    return out->is_open_metrics ? PZ_OPENMETRICS_TYPE "; version=1.0.0; charset=utf-8"
                                : "text/plain; version=0.0.4; charset=utf-8";
}
