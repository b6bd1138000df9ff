/* SPDX-License-Identifier: MIT */
/* There is no index of trace ids: the calls of sites that have one are read, around the time. */
#include "fleet/requests/lookup.h"

#include <string.h>

#include "store/labels.h"
#include "store/read/totals.h"

enum {
    MARGIN_CALLS_MAX = 200000 /* in a session with more, the margin shrinks */
};

#define LEAST_MARGIN_NS (2 * PZ_SECOND_NS)

void pz_lookup_begin(pz_lookup *lookup, const pz_progress *progress)
{
    static const pz_condition anywhere;
    pz_question question = {PZ_WALL_TIME_MAX, 0, .where = &anywhere, .only_processes = true,
                            .progress = progress};
    for (int i = 0; i < lookup->wanted_count; i++) {
        const pz_wanted_trace *wanted = &lookup->wanted[i];
        question.since = CLAMP(wanted->since - PZ_LOOKUP_MARGIN_NS, 0, question.since);
        question.until =
            CLAMP(wanted->until + PZ_LOOKUP_MARGIN_NS, question.until, PZ_WALL_TIME_MAX);
    }
    lookup->survey = pz_survey_new(&question);
    lookup->calls = g_array_new(false, false, sizeof(pz_joined_call));
}

void pz_lookup_clear(pz_lookup *lookup)
{
    g_clear_pointer(&lookup->survey, pz_survey_free);
    g_clear_pointer(&lookup->calls, g_array_unref);
}

typedef struct searcher {
    pz_lookup *lookup;
    pz_source *source;
    const char *session;
    pz_trace *trace;
    GArray *sites;
    int64_t origin;
} searcher;

static pz_status choose_range(const searcher *s, const pz_wanted_trace *wanted,
                              pz_selection *selection, pz_error *err)
{
    for (int64_t margin = PZ_LOOKUP_MARGIN_NS;; margin = MAX(margin / 4, LEAST_MARGIN_NS)) {
        *selection =
            (pz_selection){PZ_KIND_ZONE, .from = wanted->since - margin - s->origin,
                           .to = wanted->until + margin - s->origin,
                           .progress = s->lookup->survey->question.progress, .is_trial = true};
        if (margin == LEAST_MARGIN_NS)
            return PZ_OK;
        g_auto(pz_site_totals) table = {0};
        PZ_TRY(pz_trace_totals(s->trace, selection, &table, NULL, err));
        uint64_t calls = 0;
        for (guint i = 0; i < s->sites->len; i++)
            calls += pz_site_totals_row(&table, g_array_index(s->sites, uint32_t, i))->count;
        if (calls <= MARGIN_CALLS_MAX)
            return PZ_OK;
    }
}

static void add_call(const searcher *s, const pz_span *span, const pz_trace_context_ids *ids)
{
    const pz_catalog *catalog = pz_trace_catalog(s->trace);
    pz_survey *survey = s->lookup->survey;
    uint32_t process = pz_catalog_track(catalog, pz_span_track(span->id))->process;
    g_auto(GStrv) labels = pz_labels_of(catalog, process);
    g_autofree char *zone = g_utf8_make_valid(pz_catalog_site(catalog, span->site)->name, -1);
    pz_member member = {s->source, .session = s->session, .process = process,
                        .pid = pz_catalog_process(catalog, process)->pid, .labels = labels};
    pz_joined_call call = {pz_survey_admit(survey, &member),
                           pz_survey_text(survey, zone),
                           span->id,
                           span->duration,
                           s->origin + span->start,
                           *ids};
    g_array_append_val(s->lookup->calls, call);
}

static pz_status search(const searcher *s, const pz_wanted_trace *wanted, pz_error *err)
{
    pz_survey *survey = s->lookup->survey;
    pz_selection selection;
    PZ_TRY(choose_range(s, wanted, &selection, err));
    pz_scan_filter filter = pz_scan_all(selection);
    filter.sites = (uint32_t *)s->sites->data;
    filter.site_count = s->sites->len;
    filter.complete_only = true;

    g_autoptr(pz_scan) scan = pz_scan_open(s->trace, &filter);
    int found = 0;
    pz_trace_context_ids ids;
    for (const pz_span *span; (span = pz_scan_next(scan));) {
        if (!pz_span_trace_context(pz_trace_catalog(s->trace), span, &ids) ||
            strcmp(ids.trace_id, wanted->trace_id) != 0)
            continue;
        if (found++ == PZ_LOOKUP_CALLS_MAX) {
            pz_survey_lack(survey, PZ_LACK_ROW_LIMIT, "in %s, only %d calls of a request were read",
                           s->session, PZ_LOOKUP_CALLS_MAX);
            break;
        }
        add_call(s, span, &ids);
    }
    int64_t detail_from = pz_trace_describe(s->trace)->detail_from;
    if (detail_from && wanted->since < s->origin + detail_from && wanted->until >= s->origin)
        pz_survey_lack(survey, PZ_LACK_RETENTION,
                       "retention has dropped calls in %s that a request may have had", s->session);
    return pz_scan_status(scan, err);
}

pz_status pz_look_up_in_trace(pz_lookup *lookup, pz_source *source, const char *session,
                              const char *path, pz_error *err)
{
    const pz_question *question = &lookup->survey->question;
    g_autoptr(pz_trace) trace = NULL;
    pz_error why;
    if (!pz_progress_step(question->progress, 0, 0))
        return pz_fail_cancelled(err);
    if (pz_trace_open(path, &trace, &why) || pz_trace_hold(trace, &why)) {
        pz_survey_lack(lookup->survey, PZ_LACK_DAMAGE, "%s", why.message);
        return PZ_OK;
    }
    g_autoptr(GArray) sites = pz_joined_sites(pz_trace_catalog(trace));
    searcher s = {lookup, source, session, trace, sites, pz_trace_wall_origin(trace)};
    if (s.origin >= question->until || s.origin + pz_trace_describe(trace)->end < question->since)
        return PZ_OK;
    for (int i = 0; i < lookup->wanted_count && sites->len; i++)
        PZ_TRY(search(&s, &lookup->wanted[i], err));
    return PZ_OK;
}
