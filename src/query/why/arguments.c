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
    GROUPS_MAX = CAUSES_MAX + 2,
    TEXT_SHOWN = 60,
    LONG_TEXT_BYTES = 16 /* a shorter one is a name, whose length costs nothing */
};

/* Groups of slow calls, besides those of one cause: all, and those near the slowest culprit. */
static const char all_calls, slowest_calls;
#define SLOWEST_RATIO 4

/* A path that no normal call takes is a fact about the code, and needs less proof. */
#define PATH_CHANCE 0.25

typedef enum view {
    VIEW_NUMBER,
    VIEW_IDENTITY, /* of a pointer or a path */
    VIEW_NAN,      /* whether it is not a number */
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
    if (how == VIEW_NAN) {
        *value = isnan(pz_call_value_number(r)) != 0;
        return r->type == PZ_VALUE_DOUBLE;
    }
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

/* A rule; or several single values, which are told as one. */
typedef struct condition {
    view how;
    pz_rule values[PZ_RULE_VALUES_MAX];
    size_t count;
    pz_rule sum;
    double strength;
} condition;

static const pz_suspect *slowest_culprit(const pz_inquiry *inquiry)
{
    for (guint i = 0; i < inquiry->slow->len; i++)
        if (!pz_suspect_at(inquiry->slow, i)->victim)
            return pz_suspect_at(inquiry->slow, i);
    return NULL;
}

static GArray *observe_group(const pz_inquiry *inquiry, const pz_call_argument *a, view how,
                             const void *group)
{
    GArray *observations = g_array_new(false, false, sizeof(pz_observation));
    g_autoptr(GString) scratch = g_string_new(NULL);
    const pz_suspect *slowest = slowest_culprit(inquiry);
    for (guint i = 0; slowest && i < a->values->len; i++) {
        const pz_call_value *r = &g_array_index(a->values, pz_call_value, i);
        if (a->counts && !pz_why_has_detail(inquiry, r->call))
            continue;
        pz_observation observation = {.call = r->call, .lap = r->lap};
        bool in_group = group == &slowest_calls ? r->call->extra * SLOWEST_RATIO >= slowest->extra
                                                : group == &all_calls || r->call->cause == group;
        if ((!r->call->slow || (in_group && !r->call->victim)) &&
            observe(r, how, scratch, &observation.value))
            g_array_append_val(observations, observation);
    }
    return observations;
}

static bool is_credible(const pz_call_argument *a, view how, const pz_rule *rule)
{
    if (how == VIEW_NAN)
        return rule->low.value == 1;
    if (how == VIEW_LENGTH && rule->low.value < MAX(LONG_TEXT_BYTES, rule->normal_median * 1.2L))
        return false;
    /* No step of a count lies far outside the rest, so such a value is of another kind. */
    bool leaves_count = how == VIEW_NUMBER &&
                        (rule->low.value > rule->normal_high * 2 - rule->normal_low ||
                         rule->high.value < rule->normal_low * 2 - rule->normal_high) &&
                        rule->slow_hits < rule->normal_count / 2;
    return !a->counts || rule->laps >= PZ_WHY_WRAPPED_LAPS || leaves_count;
}

/* Drops the values that are not credible or cost little, and keeps the stronger in `best`. */
static void offer(const pz_inquiry *inquiry, const pz_call_argument *a, condition found,
                  condition *best)
{
    size_t kept = 0;
    for (size_t i = 0; i < found.count; i++) {
        const pz_rule rule = found.values[i];
        if (!is_credible(a, found.how, &rule) ||
            (rule.weight < inquiry->extra * PZ_WHY_FINDING_SHARE &&
             rule.slow_hits < inquiry->slow->len / 4.0))
            continue;
        found.values[kept] = rule;
        if (kept++ == 0) {
            found.sum = rule;
            continue;
        }
        found.sum.slow_hits += rule.slow_hits;
        found.sum.normal_hits += rule.normal_hits;
        found.sum.weight += rule.weight;
    }
    found.count = kept;
    found.strength = kept ? pz_rule_strength(inquiry, &found.sum) : 0;
    /* What comes later is more intricate, and must do clearly better. */
    if (found.strength > best->strength * 1.02)
        *best = found;
}

static void test_view(const pz_inquiry *inquiry, const pz_call_argument *a, view how,
                      const void *group, double allowed, condition *best)
{
    g_autoptr(GArray) observations = observe_group(inquiry, a, how, group);
    unsigned forms = how == VIEW_NUMBER   ? PZ_RULE_ANY
                     : how == VIEW_LENGTH ? PZ_RULE_AT_LEAST
                                          : PZ_RULE_EQUAL;
    allowed -= how >= VIEW_TEXT ? log(VIEW_COUNT - VIEW_TEXT) : 0;
    condition rule = {how, {pz_find_rule(observations, forms)}}, values = {how};
    bool is_path = g_array_index(a->values, pz_call_value, 0).type == PZ_VALUE_PATH;
    rule.count = rule.values->form &&
                 rule.values->log_chance <=
                     (is_path && !rule.values->normal_hits ? log(PATH_CHANCE) : allowed);
    offer(inquiry, a, rule, best);
    if (forms & PZ_RULE_EQUAL && rule.count && !is_path)
        values.count = pz_find_values(observations, forms, allowed, values.values);
    offer(inquiry, a, values, best);
}

static void append_value(const pz_call_argument *a, view how, const pz_rule *rule, GString *out)
{
    const pz_call_value *example = pz_call_argument_in(a, rule->low.call);
    if (how == VIEW_TEXT || how == VIEW_PATTERN) {
        g_autoptr(GString) text =
            g_string_new(how == VIEW_TEXT ? pz_call_value_text(example) : NULL);
        if (how == VIEW_PATTERN)
            append_pattern(pz_call_value_text(example), text);
        g_autofree char *shown = pz_shorten(text->str, TEXT_SHOWN);
        g_string_append_printf(out, "\"%s\"", shown);
    } else if (how == VIEW_NAN) {
        g_string_append(out, "NaN");
    } else if (example->type == PZ_VALUE_POINTER) {
        pz_value_text(example->type, &example->value, out);
    } else {
        g_string_append(out, rule->form == PZ_RULE_AT_LEAST  ? "at least "
                             : rule->form == PZ_RULE_AT_MOST ? "at most "
                             : rule->form == PZ_RULE_BETWEEN ? "from "
                                                             : "");
        pz_append_number(rule->form == PZ_RULE_AT_MOST ? rule->high.value : rule->low.value, out);
        if (rule->form == PZ_RULE_BETWEEN)
            pz_append_number(rule->high.value, g_string_append(out, " to "));
        g_string_append(out, how == VIEW_LENGTH ? " bytes long" : "");
    }
}

static void report(pz_inquiry *inquiry, const pz_call_argument *a, const condition *found)
{
    const pz_rule *rule = &found->sum;
    bool is_path = pz_call_argument_in(a, rule->low.call)->type == PZ_VALUE_PATH;
    GString *text = g_string_new(NULL);
    if (is_path)
        g_string_printf(text, "Control-flow path %.0Lf (see `pt paths`) is taken", rule->low.value);
    else
        g_string_printf(text, "Argument %s %s ", a->name,
                        found->how == VIEW_PATTERN ? "has the form" : "is");
    for (size_t i = 0; i < found->count && !is_path; i++)
        append_value(a, found->how, &found->values[i],
                     g_string_append(text, i == 0                  ? ""
                                           : i + 1 == found->count ? " or "
                                                                   : ", "));
    g_autofree char *some = pz_why_some_calls(inquiry, rule->slow_hits);
    g_string_append_printf(text, " in %s, and in %s of %s normal calls", some,
                           rule->normal_hits ? pz_format_count(rule->normal_hits).text : "none",
                           pz_format_count(rule->normal_count).text);
    if ((found->how == VIEW_NUMBER || found->how == VIEW_LENGTH) &&
        rule->normal_low < rule->normal_high) {
        pz_append_number(rule->normal_low, g_string_append(text, " (they have "));
        pz_append_number(rule->normal_high, g_string_append(text, " to "));
        pz_append_number(rule->normal_median, g_string_append(text, ", median "));
        g_string_append_c(text, ')');
    }
    pz_why_add_finding(inquiry, is_path ? "path" : "argument", a->name, found->strength,
                       g_string_free(g_string_append_c(text, '.'), false))
        ->call = rule->low.call->slow ? rule->low.call->span->id : 0;
}

/* Slow calls with different causes blur each other's evidence, so the main ones are tried alone. */
static size_t list_groups(const pz_inquiry *inquiry, const void *groups[GROUPS_MAX])
{
    const pz_suspect *slowest = slowest_culprit(inquiry);
    size_t count = 0, near_slowest = 0, culprits = 0;
    groups[count++] = &all_calls;
    for (guint i = 0; i < inquiry->slow->len; i++) {
        const pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        size_t at = 0;
        if (call->victim)
            continue;
        while (at < count && groups[at] != call->cause)
            at++;
        if (at == count && count <= CAUSES_MAX)
            groups[count++] = call->cause;
        culprits++;
        near_slowest += call->extra * SLOWEST_RATIO >= slowest->extra;
    }
    count = count == 2 ? 1 : count;
    if (near_slowest < culprits / 2)
        groups[count++] = &slowest_calls;
    return count;
}

static bool test_argument(pz_inquiry *inquiry, const pz_call_argument *a, size_t rivals)
{
    const void *groups[GROUPS_MAX];
    size_t group_count = list_groups(inquiry, groups);
    double allowed = log(PZ_RULE_CHANCE / (double)(rivals * group_count));
    condition best = {0};
    for (size_t i = 0; i < group_count; i++)
        for (view how = 0; how < VIEW_COUNT; how++)
            test_view(inquiry, a, how, groups[i], allowed, &best);
    if (best.count)
        report(inquiry, a, &best);
    return best.count;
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
