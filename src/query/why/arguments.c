/* SPDX-License-Identifier: MIT */
/* Looks for arguments that go with slowness. */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "query/why/rules.h"
#include "query/why/values.h"
#include "store/span.h"

enum {
    CAUSES_MAX = 3, /* groups of slow calls that are tested on their own */
    TEXT_SHOWN = 60
};

#define ALL_CAUSES UINT32_MAX
/* A path that no normal call takes is a fact about the code, and needs less proof. */
#define PATH_CHANCE 0.25

typedef enum view {
    VIEW_NUMBER,
    VIEW_IDENTITY, /* of a pointer or a path */
    VIEW_TEXT,
    VIEW_PATTERN, /* of a text: with # for each number, and without a query */
    VIEW_LENGTH,
    VIEW_COUNT
} view;

static void append_pattern(const char *text, GString *out)
{
    for (const char *at = text; *at && (at == text || at[-1] != '?'); at++)
        if (!g_ascii_isdigit(*at) || !g_ascii_isdigit(at[1]))
            g_string_append_c(out, g_ascii_isdigit(*at) ? '#' : *at);
}

static bool observe(const pz_call_value *r, view how, GString *scratch, long double *value)
{
    if ((r->type == PZ_VALUE_STRING) != (how >= VIEW_TEXT))
        return false;
    if (how < VIEW_TEXT) {
        *value = pz_call_value_number(r);
        return !isnan(*value) && (r->type >= PZ_VALUE_POINTER) == (how == VIEW_IDENTITY);
    }
    if (how == VIEW_PATTERN)
        append_pattern(pz_call_value_text(r), g_string_truncate(scratch, 0));
    const char *text = how == VIEW_PATTERN ? scratch->str : pz_call_value_text(r);
    *value = how == VIEW_LENGTH ? strlen(text) : XXH3_64bits(text, strlen(text));
    return true;
}

static pz_rule test_view(const pz_inquiry *inquiry, const pz_call_argument *a, view how,
                         uint32_t cause)
{
    g_autoptr(GArray) observations = g_array_new(false, false, sizeof(pz_observation));
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (guint i = 0; i < a->values->len; i++) {
        const pz_call_value *r = &g_array_index(a->values, pz_call_value, i);
        if (a->counts && !pz_why_has_detail(inquiry, r->call))
            continue;
        pz_observation observation = {.call = r->call, .lap = r->lap};
        bool in_group = !r->call->victim && (cause == ALL_CAUSES || r->call->cause == cause);
        if ((!r->call->slow || in_group) && observe(r, how, scratch, &observation.value))
            g_array_append_val(observations, observation);
    }
    pz_rule rule = pz_find_rule(observations, how == VIEW_NUMBER   ? PZ_RULE_ANY
                                              : how == VIEW_LENGTH ? PZ_RULE_AT_LEAST
                                                                   : PZ_RULE_EQUAL);
    rule.log_chance += how >= VIEW_TEXT ? log(VIEW_COUNT - VIEW_TEXT) : 0;
    /* No step of a count lies far outside the rest, so such a value is of another kind. */
    bool leaves_count = how == VIEW_NUMBER &&
                        (rule.low.value > rule.normal_high * 2 - rule.normal_low ||
                         rule.high.value < rule.normal_low * 2 - rule.normal_high) &&
                        rule.slow_hits < rule.normal_count / 2;
    return a->counts && rule.laps < PZ_WHY_WRAPPED_LAPS && !leaves_count ? (pz_rule){0} : rule;
}

static void append_condition(const pz_call_argument *a, view how, const pz_rule *rule, GString *out)
{
    const pz_call_value *example = pz_call_argument_in(a, rule->low.call);
    if (how == VIEW_TEXT || how == VIEW_PATTERN) {
        g_autoptr(GString) text =
            g_string_new(how == VIEW_TEXT ? pz_call_value_text(example) : NULL);
        if (how == VIEW_PATTERN)
            append_pattern(pz_call_value_text(example), text);
        g_autofree char *shown = pz_shorten(text->str, TEXT_SHOWN);
        g_string_append_printf(out, "%s \"%s\"", how == VIEW_TEXT ? "is" : "has the form", shown);
    } else if (example->type == PZ_VALUE_POINTER) {
        pz_value_text(example->type, &example->value, g_string_append(out, "is "));
    } else {
        g_string_append(out, rule->form == PZ_RULE_AT_LEAST  ? "is at least "
                             : rule->form == PZ_RULE_AT_MOST ? "is at most "
                             : rule->form == PZ_RULE_BETWEEN ? "is from "
                                                             : "is ");
        pz_append_number(rule->form == PZ_RULE_AT_MOST ? rule->high.value : rule->low.value, out);
        if (rule->form == PZ_RULE_BETWEEN)
            pz_append_number(rule->high.value, g_string_append(out, " to "));
        g_string_append(out, how == VIEW_LENGTH ? " bytes long" : "");
    }
}

static void report(pz_inquiry *inquiry, const pz_call_argument *a, view how, const pz_rule *rule)
{
    bool is_path = pz_call_argument_in(a, rule->low.call)->type == PZ_VALUE_PATH;
    GString *text = g_string_new(NULL);
    if (is_path) {
        g_string_printf(text, "Control-flow path %.0Lf (see `pt paths`) is taken", rule->low.value);
    } else {
        g_string_printf(text, "Argument %s ", a->name);
        append_condition(a, how, rule, text);
    }
    g_autofree char *some = pz_why_some_calls(inquiry, rule->slow_hits);
    g_string_append_printf(text, " in %s, and in %s of %s normal calls", some,
                           rule->normal_hits ? pz_format_count(rule->normal_hits).text : "none",
                           pz_format_count(rule->normal_count).text);
    if ((how == VIEW_NUMBER || how == VIEW_LENGTH) && rule->normal_low < rule->normal_high) {
        pz_append_number(rule->normal_low, g_string_append(text, " (they have "));
        pz_append_number(rule->normal_high, g_string_append(text, " to "));
        pz_append_number(rule->normal_median, g_string_append(text, ", median "));
        g_string_append_c(text, ')');
    }
    pz_why_add_finding(inquiry, is_path ? "path" : "argument", a->name,
                       pz_rule_strength(inquiry, rule),
                       g_string_free(g_string_append_c(text, '.'), false));
}

/* Slow calls with different causes blur each other's evidence, so the main ones are tried alone. */
static size_t list_causes(const pz_inquiry *inquiry, uint32_t causes[CAUSES_MAX + 1])
{
    size_t count = 0;
    causes[count++] = ALL_CAUSES;
    for (guint i = 0; i < inquiry->slow->len && count <= CAUSES_MAX; i++) {
        const pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        size_t at = 0;
        while (at < count && causes[at] != call->cause)
            at++;
        if (at == count && !call->victim)
            causes[count++] = call->cause;
    }
    return count == 2 ? 1 : count;
}

static bool test_argument(pz_inquiry *inquiry, const pz_call_argument *a, size_t rivals)
{
    uint32_t causes[CAUSES_MAX + 1];
    size_t cause_count = list_causes(inquiry, causes);
    double allowed = log(PZ_RULE_CHANCE / (double)(rivals * cause_count));
    bool is_path = g_array_index(a->values, pz_call_value, 0).type == PZ_VALUE_PATH;

    pz_rule best = {0};
    view best_view = VIEW_NUMBER;
    for (size_t i = 0; i < cause_count; i++) {
        for (view how = 0; how < VIEW_COUNT; how++) {
            pz_rule rule = test_view(inquiry, a, how, causes[i]);
            if (rule.form && rule.log_chance < best.log_chance &&
                rule.log_chance <= (is_path && !rule.normal_hits ? log(PATH_CHANCE) : allowed) &&
                (rule.weight >= inquiry->extra * PZ_WHY_FINDING_SHARE ||
                 rule.slow_hits >= inquiry->slow->len / 4.0)) {
                best = rule;
                best_view = how;
            }
        }
    }
    if (best.form)
        report(inquiry, a, best_view, &best);
    return best.form;
}

void pz_why_explain_arguments(pz_inquiry *inquiry, const GArray *arguments)
{
    const pz_call_argument *all = (const pz_call_argument *)arguments->data;
    size_t rivals = 0;
    for (guint i = 0; i < arguments->len; i++)
        rivals += all[i].varies && !all[i].is_serial;
    if (arguments->len == 0)
        pz_why_add_limit(inquiry, "The zone has no arguments; PZ_ZONEF records them.");

    g_autoptr(GString) serials = g_string_new(NULL);
    for (guint i = 0; i < arguments->len; i++)
        if (all[i].varies && !test_argument(inquiry, &all[i], MAX(rivals, 1)) && all[i].is_serial &&
            !all[i].has_trend)
            g_string_append_printf(serials, "%s%s", serials->len ? ", " : "", all[i].name);
    if (serials->len)
        pz_why_add_limit(inquiry,
                         "The effect of a serial number cannot be told from that of passing time, "
                         "so these arguments are set aside: %s.",
                         serials->str);
}
