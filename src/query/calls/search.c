/* SPDX-License-Identifier: MIT */
/* A term means different things at different sites, so each site gets its own list of tests. */
#include "query/calls/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "query/calls/field.h"
#include "query/names.h"
#include "store/span.h"

/* A relation is the set of the outcomes of a comparison that satisfy it. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNEQUAL = LESS | GREATER,
    TERMS_MAX = 32
};

typedef struct term {
    char *name, *value;
    char *phrase;      /* what it is as plain text */
    unsigned relation; /* 0 for plain text */
    long double number;
    bool is_number, is_time, is_counter;
    pz_call_field field; /* of a time or a counter */
} term;

typedef struct test {
    const term *term;
    enum {
        OF_TEXT,
        OF_ARGUMENT,
        OF_FIELD,
        OF_THREAD,
        OF_STATE
    } subject;
    uint32_t parameter;
    bool is_respelt; /* the format does not show the argument as plain digits */
} test;

typedef struct plan {
    bool can_match;
    uint32_t count;
    test tests[];
} plan;

struct pz_search {
    const pz_catalog *catalog;
    term terms[TERMS_MAX];
    uint32_t count;
    GHashTable *plans; /* by site */
    GString *text;
};

static pz_search *new_search(const pz_trace *trace)
{
    pz_search *search = g_new0(pz_search, 1);
    search->catalog = pz_trace_catalog(trace);
    search->plans = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    search->text = g_string_new(NULL);
    return search;
}

void pz_search_free(pz_search *search)
{
    for (term *each = search->terms; each < search->terms + search->count; each++) {
        g_free(each->name);
        g_free(each->value);
        g_free(each->phrase);
    }
    g_hash_table_unref(search->plans);
    g_string_free(search->text, true);
    g_free(search);
}

pz_search *pz_search_for_phrase(const pz_trace *trace, const char *text)
{
    pz_search *search = new_search(trace);
    search->terms[search->count++].phrase = g_strdup(text);
    return search;
}

/* A fraction has to equal the double that it was printed from; a whole number may be wider. */
static bool parse_number(const char *text, long double *number)
{
    char *end;
    bool is_whole = !text[strspn(text, "-0123456789")] || g_str_has_prefix(text, "0x");
    *number = is_whole ? strtold(text, &end) : g_ascii_strtod(text, &end);
    return end > text && !*end;
}

static bool is_an_argument(const pz_catalog *catalog, const char *name)
{
    for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++)
        if (pz_site_parameter(pz_catalog_site(catalog, id), name) != PZ_NO_PARAMETER)
            return true;
    return false;
}

static pz_status read_value(const pz_trace *trace, term *read, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    int64_t amount;

    read->is_number = parse_number(read->value, &read->number);
    bool has_unit = pz_parse_duration(read->value, &amount, NULL) == PZ_OK;
    if (!read->is_number && (has_unit || pz_parse_size(read->value, &amount, NULL) == PZ_OK)) {
        read->number = amount;
        read->is_number = true;
    }
    if (strchr(read->name, ':') || pz_call_field_parse(catalog, read->name, &read->field, NULL)) {
        read->is_counter =
            pz_call_field_of_counter(catalog, read->name, &read->field, NULL) == PZ_OK;
        return PZ_OK;
    }
    bool has_time = pz_trace_describe(trace)->unit == PZ_UNIT_NANOSECONDS;
    read->is_time = has_time ? has_unit : read->is_number && isfinite(read->number);
    if (read->is_time || !has_time || is_an_argument(catalog, read->name))
        return PZ_OK;
    return pz_parse_duration(read->value, &amount, err);
}

pz_status pz_search_parse(const pz_trace *trace, const char *text, pz_search **out, pz_error *err)
{
    g_autoptr(pz_search) search = new_search(trace);
    g_autoptr(GRegex) grammar =
        g_regex_new("(?:([^ \t\"!<>=]+)[ \t]*(!=|[<>=]=?)[ \t]*)?"
                    "(?|\"([^\"]*)\"?|([0-9.]+ +(?:[num]?s|µs|min|h|[kKMG]?i?B)\\b|[^ \t]+))",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    for (g_regex_match(grammar, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        if (search->count == TERMS_MAX)
            return pz_fail(err, PZ_ERR_LIMIT, "a search has at most %d terms", TERMS_MAX);
        term *read = &search->terms[search->count++];
        g_autofree char *sign = g_match_info_fetch(match, 2);
        read->name = g_match_info_fetch(match, 1);
        read->value = g_match_info_fetch(match, 3);
        read->phrase = g_strconcat(read->name, sign, read->value, NULL);
        read->relation = *sign == '!' ? UNEQUAL
                                      : (*sign == '<' ? LESS : 0) | (*sign == '>' ? GREATER : 0) |
                                            (strchr(sign, '=') ? EQUAL : 0);
        if (read->relation)
            PZ_TRY(read_value(trace, read, err));
    }
    *out = g_steal_pointer(&search);
    return PZ_OK;
}

void pz_search_narrow(const pz_search *search, pz_scan_filter *filter)
{
    for (const term *each = search->terms; each < search->terms + search->count; each++) {
        if (!each->is_time)
            continue;
        int64_t bound = (int64_t)CLAMP(each->number, -PZ_TIME_MAX, PZ_TIME_MAX);
        int64_t least = each->relation & LESS ? INT64_MIN : bound;
        int64_t most = each->relation & GREATER ? INT64_MAX - 1 : bound;
        if (each->field.kind == PZ_BY_START) {
            filter->start_from = MAX(filter->start_from, least);
            filter->start_to = MIN(filter->start_to, most + 1);
        } else {
            filter->min_duration = MAX(filter->min_duration, least);
        }
        if (each->field.kind == PZ_BY_DURATION)
            filter->max_duration = MIN(filter->max_duration, most);
    }
}

static bool number_fits(const term *wanted, long double number)
{
    if (!wanted->is_number || isnan(number) || isnan(wanted->number)) {
        bool is_same = wanted->is_number && isnan(number) && isnan(wanted->number);
        return wanted->relation == (is_same ? EQUAL : UNEQUAL);
    }
    return wanted->relation & (number < wanted->number   ? LESS
                               : number > wanted->number ? GREATER
                                                         : EQUAL);
}

static bool text_fits(const term *wanted, const char *text)
{
    return wanted->relation == (strcmp(text, wanted->value) == 0 ? EQUAL : UNEQUAL);
}

static bool is_word_letter(char letter)
{
    return g_ascii_isalnum(letter) || letter == '_';
}

/* Where it is only text, `id=3` is still not found in "id=31". */
static bool has_phrase(const term *wanted, const char *text)
{
    for (const char *at = text; (at = strcasestr(at, wanted->phrase)); at++) {
        if (wanted->relation != EQUAL || ((at == text || !is_word_letter(at[-1])) &&
                                          !is_word_letter(at[strlen(wanted->phrase)])))
            return true;
    }
    return false;
}

/* Formatting every span is slow, and numbers bring only a few letters into a text. */
static bool could_have_phrase(const term *wanted, const pz_site_info *site)
{
    g_autoptr(GString) letters = g_string_new("0123456789abcdefx.,+-= (nil)infp");

    for (uint32_t i = 0; i < site->parameter_count; i++) {
        char conversion = pz_argument_conversion(site, i);
        if (site->parameters[i].type == PZ_VALUE_STRING || conversion == 'c' || conversion == 'm')
            return true;
        g_string_append(letters, site->parameters[i].name);
    }
    if (wanted->relation || site->parameter_count == 0)
        return has_phrase(wanted, site->format);
    g_autofree char *phrase = g_ascii_strdown(wanted->phrase, -1);
    g_string_ascii_down(g_string_append(letters, site->format));
    return phrase[strspn(phrase, letters->str)] == '\0';
}

/* Adds a test, unless the site alone settles it. False if no span of the site can match. */
static bool plan_term(const pz_catalog *catalog, const term *wanted, const pz_site_info *site,
                      plan *made)
{
    const char *name = wanted->relation ? wanted->name : "";
    test next = {wanted, OF_TEXT, *name ? pz_site_parameter(site, name) : PZ_NO_PARAMETER};

    if (next.parameter != PZ_NO_PARAMETER && !wanted->is_time) {
        next.subject = OF_ARGUMENT;
        char conversion = pz_argument_conversion(site, next.parameter);
        next.is_respelt = conversion && !strchr("diu", conversion);
    } else if (wanted->is_time || wanted->is_counter) {
        next.subject = OF_FIELD;
    } else if (strcmp(name, "thread") == 0) {
        next.subject = OF_THREAD;
    } else if (strcmp(name, "state") == 0) {
        next.subject = OF_STATE;
    } else if (strcmp(name, "name") == 0) {
        return text_fits(wanted, site->name);
    } else if (strcmp(name, "kind") == 0) {
        return text_fits(wanted, pz_catalog_kind(catalog, site->kind)->name);
    } else if (has_phrase(wanted, site->name)) {
        return true;
    } else if (!could_have_phrase(wanted, site)) {
        return false;
    }
    made->tests[made->count++] = next;
    return true;
}

static const plan *plan_for(pz_search *search, const pz_site_info *site)
{
    plan *made = g_hash_table_lookup(search->plans, site);
    if (made)
        return made;
    made = g_malloc0(sizeof *made + search->count * sizeof(test));
    made->can_match = true;
    for (uint32_t i = 0; i < search->count && made->can_match; i++)
        made->can_match = plan_term(search->catalog, &search->terms[i], site, made);
    g_hash_table_insert(search->plans, (void *)site, made);
    return made;
}

static bool thread_fits(const pz_search *search, const term *wanted, uint32_t thread)
{
    if (!thread)
        return wanted->relation == UNEQUAL;
    if (wanted->is_number)
        return number_fits(wanted, pz_catalog_track(search->catalog, thread)->tid);
    g_autofree char *label = pz_thread_label(search->catalog, thread);
    return text_fits(wanted, label);
}

/* A value equals both its number and what its box shows: 65 and A, or 0.1004 and 0.10. */
static bool argument_fits(pz_search *search, const test *asked, const pz_span *span,
                          const pz_site_info *site)
{
    const term *wanted = asked->term;
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    if (asked->parameter >= pz_span_arguments(span, site, values))
        return false;

    pz_value_type type = site->parameters[asked->parameter].type;
    const pz_value *value = &values[asked->parameter];
    if (type == PZ_VALUE_STRING)
        return text_fits(wanted, value->string.text ? value->string.text : "(null)");
    if (type == PZ_VALUE_TRACK)
        return thread_fits(search, wanted, (uint32_t)value->uint);
    if (asked->is_respelt && (wanted->relation == EQUAL || wanted->relation == UNEQUAL)) {
        pz_argument_text(site, values, asked->parameter, g_string_truncate(search->text, 0));
        long double shown;
        if (strcmp(search->text->str, wanted->value) == 0 ||
            (type == PZ_VALUE_DOUBLE && wanted->is_number &&
             parse_number(search->text->str, &shown) && shown == wanted->number))
            return wanted->relation == EQUAL;
    }
    return number_fits(wanted, type == PZ_VALUE_DOUBLE ? value->real
                               : type == PZ_VALUE_INT  ? (long double)value->integer
                                                       : (long double)value->uint);
}

static bool passes(pz_search *search, const test *asked, const pz_span *span,
                   const pz_site_info *site)
{
    const term *wanted = asked->term;
    pz_reading reading;

    switch (asked->subject) {
    case OF_ARGUMENT:
        return argument_fits(search, asked, span, site);
    case OF_FIELD:
        reading = pz_call_field_read(&wanted->field, search->catalog, span);
        return reading.present && number_fits(wanted, reading.number);
    case OF_THREAD:
        return thread_fits(search, wanted,
                           pz_catalog_track(search->catalog, pz_span_track(span->id))->thread);
    case OF_STATE:
        return text_fits(wanted, span->flags & PZ_SPAN_UNFINISHED   ? "unfinished"
                                 : span->flags & PZ_SPAN_INCOMPLETE ? "incomplete"
                                                                    : "complete");
    default:
        pz_span_text(span, site, g_string_truncate(search->text, 0));
        return has_phrase(wanted, search->text->str);
    }
}

bool pz_search_could_match(pz_search *search, const pz_site_info *site)
{
    return plan_for(search, site)->can_match;
}

bool pz_search_matches_all(pz_search *search, const pz_site_info *site)
{
    const plan *tests = plan_for(search, site);
    return tests->can_match && tests->count == 0;
}

bool pz_search_matches(pz_search *search, const pz_span *span)
{
    const pz_site_info *site = pz_catalog_site(search->catalog, span->site);
    const plan *made = plan_for(search, site);

    for (uint32_t i = 0; i < made->count; i++)
        if (!passes(search, &made->tests[i], span, site))
            return false;
    return made->can_match;
}
