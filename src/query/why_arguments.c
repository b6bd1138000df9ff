/* SPDX-License-Identifier: MIT */
/* Looks for arguments that go with slowness, and knows a serial number when it sees one. */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "query/why_rules.h"
#include "store/span.h"

enum {
    ARGUMENTS_MAX = 64,
    CAUSES_MAX = 3,   /* groups of slow calls that are tested on their own */
    SERIAL_STEPS = 8, /* fewer changes than this are phases, not a count */
    WRAPPED_LAPS = 3, /* a count that is slow at one value on so many laps is a cause after all */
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

typedef struct reading {
    const pz_suspect *call;
    pz_value_type type;
    pz_value value;
    uint32_t lap;
} reading;

typedef struct argument {
    const char *name;
    GArray *readings; /* by the id of their call */
    bool counts, is_serial, varies;
} argument;

static long double number_of(const reading *r)
{
    return r->type == PZ_VALUE_INT      ? (long double)r->value.integer
           : r->type == PZ_VALUE_DOUBLE ? (long double)r->value.real
                                        : (long double)r->value.uint;
}

static const char *text_of(const reading *r)
{
    return r->value.string.text ? r->value.string.text : "(null)";
}

static void append_pattern(const char *text, GString *out)
{
    for (const char *at = text; *at && (at == text || at[-1] != '?'); at++)
        if (!g_ascii_isdigit(*at) || !g_ascii_isdigit(at[1]))
            g_string_append_c(out, g_ascii_isdigit(*at) ? '#' : *at);
}

static bool observe(const reading *r, view how, GString *scratch, long double *value)
{
    if ((r->type == PZ_VALUE_STRING) != (how >= VIEW_TEXT))
        return false;
    if (how < VIEW_TEXT) {
        *value = number_of(r);
        return !isnan(*value) && (r->type >= PZ_VALUE_POINTER) == (how == VIEW_IDENTITY);
    }
    if (how == VIEW_PATTERN)
        append_pattern(text_of(r), g_string_truncate(scratch, 0));
    const char *text = how == VIEW_PATTERN ? scratch->str : text_of(r);
    *value = how == VIEW_LENGTH ? strlen(text) : XXH3_64bits(text, strlen(text));
    return true;
}

static int by_call(const void *left, const void *right)
{
    int64_t a = ((const reading *)left)->call->span->id,
            b = ((const reading *)right)->call->span->id;
    return (a > b) - (a < b);
}

static int compare_readings(const reading *a, const reading *b)
{
    if (a->type == PZ_VALUE_STRING && b->type == PZ_VALUE_STRING)
        return strverscmp(text_of(a), text_of(b));
    if (a->type == PZ_VALUE_STRING || b->type == PZ_VALUE_STRING)
        return 0;
    return (number_of(a) > number_of(b)) - (number_of(a) < number_of(b));
}

/* A value that moves one way from call to call only stands for the time at which a call ran. */
static void recognise_count(argument *a)
{
    g_array_sort(a->readings, by_call);
    reading *readings = (reading *)a->readings->data;
    size_t steps[2] = {0};
    for (guint i = 1; i < a->readings->len; i++) {
        int order = compare_readings(&readings[i], &readings[i - 1]);
        a->varies |= order || readings[i].type != readings[i - 1].type;
        if (order && readings[i].call->span->start >= readings[i - 1].call->span->start)
            steps[order > 0]++;
    }
    int forward = steps[1] > steps[0];
    a->counts = steps[forward] >= SERIAL_STEPS && steps[!forward] <= steps[forward] / 8 &&
                readings[0].type != PZ_VALUE_PATH;

    /* It has wrapped when it goes back past the middle of its lap. Each thread starts at lap 0. */
    uint32_t laps = 0;
    for (guint i = 1, lap_start = 0; a->counts && i < a->readings->len; i++) {
        int order = compare_readings(&readings[i], &readings[(lap_start + i) / 2]);
        if (pz_span_track(readings[i].call->span->id) !=
            pz_span_track(readings[i - 1].call->span->id)) {
            lap_start = i;
            continue;
        }
        bool wrapped = i - lap_start >= SERIAL_STEPS && (forward ? order < 0 : order > 0);
        lap_start = wrapped ? i : lap_start;
        readings[i].lap = readings[i - 1].lap + wrapped;
        laps = MAX(laps, readings[i].lap + 1);
    }
    a->is_serial = a->counts && laps < WRAPPED_LAPS;
}

static void collect(const pz_inquiry *inquiry, const GArray *calls, argument *arguments,
                    size_t *count)
{
    for (guint i = 0; i < calls->len; i++) {
        const pz_suspect *call = pz_suspect_at(calls, i);
        const pz_site_info *site = pz_catalog_site(inquiry->catalog, call->span->site);
        pz_value values[PZ_SPAN_ARGUMENTS_MAX];
        uint32_t value_count = pz_span_arguments(call->span, site, values);
        for (uint32_t k = 0; k < value_count; k++) {
            const pz_parameter *parameter = &site->parameters[k];
            size_t at = 0;
            while (at < *count && strcmp(arguments[at].name, parameter->name) != 0)
                at++;
            if (parameter->type > PZ_VALUE_PATH || at == ARGUMENTS_MAX)
                continue;
            if (at == *count)
                arguments[(*count)++] =
                    (argument){parameter->name, g_array_new(false, false, sizeof(reading))};
            GArray *readings = arguments[at].readings;
            reading added = {call, parameter->type, values[k]};
            if (!readings->len || g_array_index(readings, reading, readings->len - 1).call != call)
                g_array_append_val(readings, added);
        }
    }
}

static pz_rule test_view(const pz_inquiry *inquiry, const argument *a, view how, uint32_t cause)
{
    int64_t detail_from = pz_trace_describe(inquiry->trace)->detail_from;
    g_autoptr(GArray) observations = g_array_new(false, false, sizeof(pz_observation));
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (guint i = 0; i < a->readings->len; i++) {
        const reading *r = &g_array_index(a->readings, reading, i);
        /* No normal call is left of that time, so any count would seem to stand out. */
        if (a->counts && detail_from && r->call->span->start < detail_from)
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
    return a->counts && rule.laps < WRAPPED_LAPS && !leaves_count ? (pz_rule){0} : rule;
}

static const reading *reading_of(const argument *a, const pz_observation *observation)
{
    return bsearch(&(reading){observation->call}, a->readings->data, a->readings->len,
                   sizeof(reading), by_call);
}

static void append_number(long double value, GString *out)
{
    g_string_append_printf(out, value == truncl(value) && fabsl(value) < 1e20L ? "%.0Lf" : "%Lg",
                           value);
}

static void append_condition(const argument *a, view how, const pz_rule *rule, GString *out)
{
    const reading *example = reading_of(a, &rule->low);
    if (how == VIEW_TEXT || how == VIEW_PATTERN) {
        g_autoptr(GString) text = g_string_new(how == VIEW_TEXT ? text_of(example) : NULL);
        if (how == VIEW_PATTERN)
            append_pattern(text_of(example), text);
        g_string_append_printf(out, "%s \"%.*s%s\"", how == VIEW_TEXT ? "is" : "has the form",
                               TEXT_SHOWN, text->str, text->len > TEXT_SHOWN ? "..." : "");
    } else if (example->type == PZ_VALUE_POINTER) {
        pz_value_text(example->type, &example->value, g_string_append(out, "is "));
    } else {
        g_string_append(out, rule->form == PZ_RULE_AT_LEAST  ? "is at least "
                             : rule->form == PZ_RULE_AT_MOST ? "is at most "
                             : rule->form == PZ_RULE_BETWEEN ? "is from "
                                                             : "is ");
        append_number(rule->form == PZ_RULE_AT_MOST ? rule->high.value : rule->low.value, out);
        if (rule->form == PZ_RULE_BETWEEN)
            append_number(rule->high.value, g_string_append(out, " to "));
        g_string_append(out, how == VIEW_LENGTH ? " bytes long" : "");
    }
}

static void report(pz_inquiry *inquiry, const argument *a, view how, const pz_rule *rule)
{
    bool is_path = reading_of(a, &rule->low)->type == PZ_VALUE_PATH;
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
        append_number(rule->normal_low, g_string_append(text, " (they have "));
        append_number(rule->normal_high, g_string_append(text, " to "));
        append_number(rule->normal_median, g_string_append(text, ", median "));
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

static bool test_argument(pz_inquiry *inquiry, const argument *a, size_t rivals)
{
    uint32_t causes[CAUSES_MAX + 1];
    size_t cause_count = list_causes(inquiry, causes);
    double allowed = log(PZ_RULE_CHANCE / (double)(rivals * cause_count));
    bool is_path = g_array_index(a->readings, reading, 0).type == PZ_VALUE_PATH;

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

void pz_why_explain_arguments(pz_inquiry *inquiry)
{
    argument arguments[ARGUMENTS_MAX];
    size_t count = 0, rivals = 0;
    collect(inquiry, inquiry->slow, arguments, &count);
    collect(inquiry, inquiry->normal, arguments, &count);
    if (count == 0)
        pz_why_add_limit(inquiry, "The zone has no arguments; PZ_ZONEF records them.");

    for (size_t i = 0; i < count; i++) {
        recognise_count(&arguments[i]);
        rivals += arguments[i].varies && !arguments[i].is_serial;
    }
    g_autoptr(GString) serials = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (arguments[i].varies && !test_argument(inquiry, &arguments[i], MAX(rivals, 1)) &&
            arguments[i].is_serial)
            g_string_append_printf(serials, "%s%s", serials->len ? ", " : "", arguments[i].name);
        g_array_unref(arguments[i].readings);
    }
    if (serials->len)
        pz_why_add_limit(inquiry,
                         "The effect of a serial number cannot be told from that of passing time, "
                         "so these arguments are set aside: %s.",
                         serials->str);
}
