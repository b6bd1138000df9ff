/* SPDX-License-Identifier: MIT */
/* Searches back from a thread's end for the minute after which it has as many calls as are new. */
#include "fleet/summaries/changes.h"

GArray *pz_counted_load(pz_database *db, int64_t session)
{
    GArray *counted = g_array_new(false, true, sizeof(uint64_t));
    sqlite3_stmt *row =
        pz_database_ask(db, "SELECT calls FROM counted WHERE session = ?", "i", session);
    while (pz_database_next(db, row))
        for (pz_input in = pz_column_bytes(row, 0); pz_input_left(&in) && !in.failed;)
            g_array_append_vals(counted, &(uint64_t){pz_get_number(&in)}, 1);
    return counted;
}

void pz_counted_save(pz_database *db, int64_t session, const GArray *counted)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    for (guint i = 0; i < counted->len; i++)
        pz_put_number(bytes, g_array_index(counted, uint64_t, i));
    pz_database_run(db, "REPLACE INTO counted VALUES(?, ?)", "ib", session, bytes);
}

/* Where retention has blurred the start of the minute, only the calls surely after it count. */
static pz_status count_from(pz_trace *trace, uint32_t track, int64_t minute, uint64_t *count,
                            pz_error *err)
{
    pz_selection selection =
        pz_select_between(trace, NULL, minute * PZ_MINUTE_NS, PZ_WALL_TIME_MAX);
    selection.tracks = &track;
    selection.track_count = 1;
    selection.is_trial = true;
    g_auto(pz_site_totals) table = {0};
    pz_coverage coverage;
    PZ_TRY(pz_trace_totals(trace, &selection, &table, &coverage, err));
    if (coverage.widened) {
        selection.from = pz_trace_describe(trace)->detail_from;
        pz_site_totals_clear(&table);
        PZ_TRY(pz_trace_totals(trace, &selection, &table, NULL, err));
    }
    *count = 0;
    for (uint32_t i = 0; i < table.count; i++)
        *count += table.rows[i].count;
    return PZ_OK;
}

/* The last minute from `first` to `last` from which the track has at least so many calls. */
static pz_status search_back(pz_trace *trace, uint32_t track, uint64_t calls, int64_t *first,
                             int64_t last, pz_error *err)
{
    for (int64_t stride = 0; *first < last; stride = stride * 2 + 1) {
        int64_t tried = MAX(last - MIN(stride, last), (*first + last + 1) / 2);
        uint64_t count;
        PZ_TRY(count_from(trace, track, tried, &count, err));
        if (count >= calls)
            *first = tried;
        else
            last = tried - 1;
    }
    return PZ_OK;
}

pz_status pz_find_first_change(pz_trace *trace, const pz_traced_process *process, pz_call_kind kind,
                               GArray *counted, int64_t *minute, pz_error *err)
{
    for (guint i = 0; i < process->tracks[kind]->len; i++) {
        uint32_t track = g_array_index(process->tracks[kind], uint32_t, i);
        g_array_set_size(counted, MAX(counted->len, track + 1));
        uint64_t *before = &g_array_index(counted, uint64_t, track), now;
        PZ_TRY(count_from(trace, track, 0, &now, err));
        if (now == *before)
            continue;
        /* There are fewer if the ending of a lost session has been taken back. */
        int64_t first = process->member.start / PZ_MINUTE_NS;
        PZ_TRY(search_back(trace, track, now > *before ? now - *before : 1, &first,
                           process->member.end / PZ_MINUTE_NS, err));
        /* Spans that threads share can be stored a moment out of order. */
        pz_selection earlier =
            pz_select_between(trace, NULL, (first - 1) * PZ_MINUTE_NS, PZ_WALL_TIME_MAX);
        first -= kind != PZ_CALLS_OF_ZONES && *before && !pz_trace_lacks_detail(trace, &earlier);
        *minute = MIN(*minute, first);
        *before = now;
    }
    return PZ_OK;
}
