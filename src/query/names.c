/* SPDX-License-Identifier: MIT */
/* Looking sites and threads up by name. */
#include "query/names.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "counters/names/spelling.h"

static pz_status fail_unknown(const char *what, const pz_nearest *nearest, pz_error *err)
{
    if (nearest->best)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "the trace has no %s named '%s'; did you mean '%s'?",
                       what, nearest->typed, nearest->best);
    return pz_fail(err, PZ_ERR_NOT_FOUND, "the trace has no %s named '%s'", what, nearest->typed);
}

/* A name that is not UTF-8 can be typed, or put in a URL, only as it is shown. */
static bool is_called(const char *name, const char *typed)
{
    if (strcmp(name, typed) == 0)
        return true;
    g_autofree char *shown =
        strstr(typed, "\\x") && !g_utf8_validate(name, -1, NULL) ? pz_text_printable(name) : NULL;
    return g_strcmp0(shown, typed) == 0;
}

pz_status pz_sites_named(const pz_catalog *catalog, pz_kind kind, const char *name, GArray *ids,
                         pz_error *err)
{
    guint before = ids->len;
    for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++) {
        const pz_site_info *site = pz_catalog_site(catalog, id);
        if (site->id && site->kind == kind && is_called(site->name, name))
            g_array_append_val(ids, id);
    }
    if (ids->len > before)
        return PZ_OK;

    pz_nearest nearest = {.typed = name};
    for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++)
        if (pz_catalog_site(catalog, id)->kind == kind)
            pz_nearest_offer(&nearest, pz_catalog_site(catalog, id)->name);
    return fail_unknown(pz_catalog_kind(catalog, kind)->name, &nearest, err);
}

pz_status pz_threads_matching(const pz_catalog *catalog, const char *pattern, GArray *ids,
                              pz_error *err)
{
    g_autoptr(GPatternSpec) wild = g_pattern_spec_new(pattern);
    pz_nearest nearest = {.typed = pattern};
    guint before = ids->len;

    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        const pz_track_info *thread = pz_catalog_track(catalog, id);
        if (thread->kind != PZ_KIND_ZONE)
            continue;
        g_autofree char *label = pz_thread_label(catalog, id);
        g_autofree char *tid = g_strdup_printf("%" PRId64, thread->tid);
        if (pz_name_matches(wild, label) || strcmp(pattern, tid) == 0 ||
            (*thread->group && pz_name_matches(wild, thread->group)))
            g_array_append_val(ids, id);
        pz_nearest_offer(&nearest, thread->name);
        pz_nearest_offer(&nearest, thread->group);
    }
    return ids->len > before ? PZ_OK : fail_unknown("thread or thread group", &nearest, err);
}

bool pz_name_matches(GPatternSpec *pattern, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_pattern_spec_match_string(pattern, valid);
}

GArray *pz_tracks_of_threads(const pz_catalog *catalog, const GArray *threads, pz_kind kind)
{
    /* Sized, so that even an empty one has data and cannot be taken for "all tracks". */
    GArray *tracks = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), 1);
    for (guint i = 0; i < threads->len; i++) {
        uint32_t track =
            pz_catalog_thread_track(catalog, g_array_index(threads, uint32_t, i), kind);
        if (track)
            g_array_append_val(tracks, track);
    }
    return tracks;
}

bool pz_catalog_has_track(const pz_catalog *catalog, pz_kind kind)
{
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++)
        if (pz_catalog_track(catalog, id)->kind == kind)
            return true;
    return false;
}

char *pz_thread_label(const pz_catalog *catalog, uint32_t thread)
{
    const pz_track_info *track = pz_catalog_track(catalog, thread);
    return *track->name ? g_strdup(track->name) : g_strdup_printf("thread %" PRId64, track->tid);
}
