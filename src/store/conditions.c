/* SPDX-License-Identifier: MIT */
/* Values are compared as the text in which answers show them. */
#include "store/conditions.h"

#include <string.h>

#include "base/text.h"
#include "store/labels.h"
#include "store/span.h"

pz_status pz_conditions_parse(char *const *texts, pz_condition **out, pz_error *err)
{
    guint count = g_strv_length((char **)texts);
    g_autoptr(pz_condition) conditions = g_new0(pz_condition, count + 1);
    for (; *texts; texts++) {
        g_autofree char *text =
            g_utf8_validate(*texts, -1, NULL) ? g_strdup(*texts) : pz_text_printable(*texts);
        char *equals = strchr(text, '=');
        if (!equals || equals == text)
            return pz_fail(err, PZ_ERR_ARGUMENT, "'%.100s' is not NAME=VALUE", text);
        *equals = '\0';
        pz_condition *same = conditions;
        while (same->name && strcmp(same->name, text) != 0)
            same++;
        if (!same->name)
            *same = (pz_condition){g_strdup(text), g_new0(char *, count + 1)};
        same->values[g_strv_length(same->values)] = g_strdup(equals + 1);
    }
    *out = g_steal_pointer(&conditions);
    return PZ_OK;
}

void pz_conditions_free(pz_condition *conditions)
{
    for (pz_condition *each = conditions; each && each->name; each++) {
        g_free(each->name);
        g_strfreev(each->values);
    }
    g_free(conditions);
}

bool pz_condition_holds(const pz_condition *condition, const char *value)
{
    return g_strv_contains((const char *const *)condition->values, value ? value : "");
}

bool pz_labels_meet(char *const *labels, const pz_condition *conditions)
{
    while (conditions->name &&
           pz_condition_holds(conditions, pz_label_value(labels, conditions->name)))
        conditions++;
    return !conditions->name;
}

static bool value_meets(pz_value_type type, const pz_value *value, const pz_condition *condition)
{
    if (type == PZ_VALUE_STRING && value->string.text) {
        const char *text = value->string.text;
        g_autofree char *spelt = g_utf8_validate(text, -1, NULL) ? NULL : pz_text_printable(text);
        return pz_condition_holds(condition, spelt ? spelt : text);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    pz_value_text(type, value, text);
    return pz_condition_holds(condition, text->str);
}

bool pz_span_meets(const pz_span *span, const pz_site_info *site, const pz_condition *conditions)
{
    for (; conditions->name; conditions++) {
        pz_value value;
        const pz_parameter *parameter = pz_span_argument(span, site, conditions->name, &value);
        if (!parameter || !value_meets(parameter->type, &value, conditions))
            return false;
    }
    return true;
}
