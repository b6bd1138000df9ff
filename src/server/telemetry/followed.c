/* SPDX-License-Identifier: MIT */
/* It only reads the traces, as any command would, so collecting never waits for it. */
#include "server/telemetry/followed.h"

#include "fleet/summaries/database.h"
#include "server/collect/collector.h"

#define LONG_LOST_US (INT64_C(3600) * G_USEC_PER_SEC)

typedef struct entry {
    pz_followed followed;
    GDestroyNotify free_state;
    char *path;
    int64_t stamp, listed_stamp; /* as last visited, and as last listed */
    int64_t visited_us;
    int64_t end; /* of the trace, as last visited */
    bool is_from_before, is_live;
    uint64_t round; /* in which it was last listed */
} entry;

struct pz_follower {
    const char *dir;
    GDestroyNotify free_state;
    int64_t started_at;
    GHashTable *entries; /* by session */
    uint64_t round;
};

static void drop_state(entry *known)
{
    if (known->followed.state) {
        known->free_state(g_steal_pointer(&known->followed.state));
        known->followed.from = known->end + 1;
    }
}

static void free_entry(void *item)
{
    entry *known = item;
    drop_state(known);
    g_free(known->followed.session);
    g_free(known->path);
    g_free(known);
}

static gboolean is_gone(G_GNUC_UNUSED void *session, void *known, void *follower)
{
    return ((entry *)known)->round != ((pz_follower *)follower)->round;
}

/* Gives the entries that have changed. */
static GPtrArray *list_traces(pz_follower *self)
{
    GPtrArray *changed = g_ptr_array_new();
    g_autoptr(GArray) traces = NULL;
    if (pz_list_traces(self->dir, &traces, NULL) != PZ_OK)
        return changed;

    bool is_first = self->round++ == 0;
    for (guint i = 0; i < traces->len; i++) {
        const pz_listed_trace *trace = &g_array_index(traces, pz_listed_trace, i);
        entry *known = g_hash_table_lookup(self->entries, trace->session);
        if (!known && !pz_collector_session_of(trace->session, &(uint64_t){0}))
            continue;
        if (!known) {
            known = g_new(entry, 1);
            *known = (entry){{g_strdup(trace->session), INT64_MIN},
                             self->free_state,
                             g_strdup(trace->path),
                             is_first ? trace->stamp : 0,
                             .is_from_before = is_first};
            g_hash_table_insert(self->entries, known->followed.session, known);
        }
        known->round = self->round;
        known->listed_stamp = trace->stamp;
        if (known->stamp != trace->stamp)
            g_ptr_array_add(changed, known);
        else if (!known->is_live && g_get_monotonic_time() - known->visited_us > LONG_LOST_US)
            drop_state(known);
    }
    g_hash_table_foreach_remove(self->entries, is_gone, self);
    return changed;
}

pz_follower *pz_follower_new(const char *dir, GDestroyNotify free_state)
{
    pz_follower *self = g_new(pz_follower, 1);
    *self = (pz_follower){dir, free_state, pz_wall_now(),
                          g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_entry)};
    g_ptr_array_unref(list_traces(self));
    return self;
}

void pz_follower_free(pz_follower *follower)
{
    g_hash_table_unref(follower->entries);
    g_free(follower);
}

static int longest_waiting_first(const void *left, const void *right)
{
    int64_t a = (*(entry *const *)left)->visited_us, b = (*(entry *const *)right)->visited_us;
    return (a > b) - (a < b);
}

static pz_status visit_one(const pz_follower *self, entry *known, pz_followed_visitor *visit,
                           void *context, pz_error *err)
{
    g_autoptr(pz_trace) trace = NULL;
    known->visited_us = g_get_monotonic_time();
    PZ_TRY(pz_trace_open(known->path, &trace, err));
    PZ_TRY(pz_trace_hold(trace, err));
    const pz_trace_info *info = pz_trace_describe(trace);
    if (known->is_from_before)
        known->followed.from = self->started_at - info->wall_start_ns;
    known->is_from_before = false;

    known->is_live = true; /* so that a visit that fails keeps its state */
    PZ_TRY(visit(context, &known->followed, trace, err));
    known->stamp = known->listed_stamp;
    known->end = info->end;
    known->is_live = info->state == PZ_TRACE_LIVE;
    if (info->state == PZ_TRACE_ENDED)
        drop_state(known);
    return PZ_OK;
}

unsigned pz_follower_visit(pz_follower *follower, const pz_progress *progress,
                           pz_followed_visitor *visit, void *context)
{
    g_autoptr(GPtrArray) changed = list_traces(follower);
    unsigned left = changed->len;
    pz_error err;

    g_ptr_array_sort(changed, longest_waiting_first);
    for (guint i = 0; i < changed->len && pz_progress_step(progress, i, changed->len); i++) {
        entry *known = changed->pdata[i];
        pz_status status = visit_one(follower, known, visit, context, &err);
        if (status == PZ_ERR_CANCELLED)
            break;
        /* The list of sessions says which cannot be opened, and trying again would not help. */
        if (status == PZ_ERR_FORMAT || status == PZ_ERR_VERSION || status == PZ_ERR_NOT_FOUND)
            known->stamp = known->listed_stamp;
        left -= known->stamp == known->listed_stamp;
    }
    return left;
}
