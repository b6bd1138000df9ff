/* SPDX-License-Identifier: MIT */
/* Applies the disk policy. It changes only traces that a server collected, and deletes none. */
#include "server/collect/maintenance.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/statvfs.h>

#include "base/units.h"
#include "server/collect/retention.h"
#include "server/log.h"

enum {
    TICK_US = 50000,
    HURRIED_TICK_US = 5000,
    /* By then, the programs that outlived the last server have come back. */
    CONCLUDE_AFTER_US = 2 * G_USEC_PER_SEC,
    ROUND_US = G_USEC_PER_SEC,
    RETRY_AFTER_FAILURE_US = 2 * G_USEC_PER_SEC,
    DEFAULT_MIN_FREE_BYTES = 256 << 20,
    SEGMENT_MIN_BYTES = 64 << 10,
    SEGMENT_MAX_BYTES = 64 << 20,
    /* Opening and closing a trace changes the size of its log a little. */
    FLOOR_SLACK_BYTES = 16 << 10,
    /* Old detail goes in steps of this fraction of the age limit, not a little every round. */
    AGE_STEPS = 32
};

/* Traces grow between rounds, so trimming starts below the limit. */
#define TRIM_FROM 0.90
#define TRIM_TO 0.85
#define GROWTH_IN_A_ROUND 0.02

/* What earlier rounds learned of a trace. */
typedef struct memo {
    int64_t aged_before;
    uint64_t floor_bytes; /* it would not get smaller than this */
} memo;

struct pz_maintenance {
    const char *dir;
    const pz_disk_policy *policy;
    const pz_session_writer_setting *setting;
    pz_collector *collector;
    pthread_t thread;
    atomic_bool stopping;
    GHashTable *memos; /* by id */
    bool is_halted, is_over_limit;
    int64_t halted_until_us;
};

uint32_t pz_disk_policy_segment_bytes(const pz_disk_policy *policy)
{
    if (!policy->max_bytes)
        return SEGMENT_MAX_BYTES;
    return (uint32_t)CLAMP(policy->max_bytes / 256, SEGMENT_MIN_BYTES, SEGMENT_MAX_BYTES);
}

static char *lack_of_space(const pz_maintenance *maintenance)
{
    struct statvfs disk;
    if (statvfs(maintenance->dir, &disk) != 0)
        return NULL;

    double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize;
    double least = (double)maintenance->policy->min_free_bytes;
    if (least < 0)
        least = MIN(DEFAULT_MIN_FREE_BYTES, (double)disk.f_blocks * (double)disk.f_frsize / 20);
    /* Resuming needs a little more space, or collecting would stop and start with every frame. */
    if (free_bytes >= least * (maintenance->is_halted ? 1.1 : 1))
        return NULL;
    return g_strdup_printf("the server's disk is full: %s is free, and --min-free is %s",
                           pz_format_size(free_bytes).text, pz_format_size(least).text);
}

static void watch_space(pz_maintenance *maintenance)
{
    g_autofree char *failure = pz_collector_take_disk_failure(maintenance->collector);
    g_autofree char *reason = failure ? g_strconcat("the server's disk is full: ", failure, NULL)
                                      : lack_of_space(maintenance);
    int64_t now_us = g_get_monotonic_time();

    if (failure)
        maintenance->halted_until_us = now_us + RETRY_AFTER_FAILURE_US;
    if ((reason != NULL) == maintenance->is_halted ||
        (!reason && now_us < maintenance->halted_until_us))
        return;
    maintenance->is_halted = reason != NULL;
    pz_collector_halt(maintenance->collector, reason);
    if (reason)
        pz_log("%s; collecting has stopped, and programs keep their events for as long as they "
               "can",
               reason);
    else
        pz_log("collecting goes on");
}

static memo *memo_of(pz_maintenance *maintenance, const char *id)
{
    memo *known = g_hash_table_lookup(maintenance->memos, id);
    if (!known)
        g_hash_table_insert(maintenance->memos, g_strdup(id), known = g_new0(memo, 1));
    return known;
}

/* The server's clock at the trace's end. A program's own clock may be anything. */
static int64_t end_by_server_clock(const pz_session_facts *facts, int64_t now_ns)
{
    return facts->info.state == PZ_TRACE_LIVE || facts->last_heard_ns <= 0
               ? now_ns
               : MIN(facts->last_heard_ns, now_ns);
}

static void drop_old_detail(pz_maintenance *maintenance, pz_session_facts *facts, uint64_t session,
                            int64_t now_ns)
{
    int64_t max_age = maintenance->policy->max_age_ns, end = facts->info.end;
    int64_t left = MAX(max_age - (now_ns - end_by_server_clock(facts, now_ns)), -1);
    int64_t before = end - left;
    memo *known = memo_of(maintenance, facts->id);
    int64_t done = MAX(known->aged_before, facts->info.detail_from);

    if (before <= done || (before <= end && before - done < max_age / AGE_STEPS))
        return;
    known->aged_before = before;
    uint64_t bytes =
        pz_collector_retain(maintenance->collector, session,
                            &(pz_retention_job){facts->info.disk_bytes, UINT64_MAX, before});
    facts->info.disk_bytes = bytes ? bytes : facts->info.disk_bytes;
}

static pz_holding holding_of(pz_maintenance *maintenance, const pz_session_facts *facts,
                             int64_t now_ns)
{
    const pz_trace_info *info = &facts->info;
    double newest_ns = (double)end_by_server_clock(facts, now_ns);
    uint64_t floor_bytes = memo_of(maintenance, facts->id)->floor_bytes;

    return (pz_holding){newest_ns - (double)MAX(info->end - info->detail_from, 0), newest_ns,
                        info->disk_bytes - MIN(info->disk_bytes, floor_bytes)};
}

/* Gives the size of all the traces afterwards. */
static uint64_t trim(pz_maintenance *maintenance, const GArray *traces, uint64_t total,
                     int64_t now_ns)
{
    const pz_session_facts *facts = (const pz_session_facts *)traces->data;
    g_autofree pz_holding *holdings = g_new(pz_holding, traces->len);

    for (guint i = 0; i < traces->len; i++)
        holdings[i] = holding_of(maintenance, &facts[i], now_ns);
    pz_retention_plan(holdings, traces->len,
                      total - (uint64_t)(TRIM_TO * (double)maintenance->policy->max_bytes));

    for (guint i = 0; i < traces->len && !atomic_load(&maintenance->stopping); i++) {
        uint64_t before = facts[i].info.disk_bytes, target = before - holdings[i].cut_bytes,
                 session;
        if (target == before || !pz_collector_session_of(facts[i].id, &session))
            continue;
        uint64_t after = pz_collector_retain(maintenance->collector, session,
                                             &(pz_retention_job){before, target, INT64_MIN});
        after = after ? after : before;
        memo_of(maintenance, facts[i].id)->floor_bytes =
            after > target ? after + FLOOR_SLACK_BYTES : 0;
        total += after - before;
    }
    return total;
}

/* True if another round should follow at once. */
static bool retain(pz_maintenance *maintenance)
{
    g_autoptr(GArray) traces = pz_sessions_list(maintenance->setting->sessions);
    const pz_disk_policy *policy = maintenance->policy;
    int64_t now_ns = g_get_real_time() * 1000;
    uint64_t total = 0, session;

    for (guint i = traces->len; i-- > 0 && !atomic_load(&maintenance->stopping);) {
        pz_session_facts *facts = &g_array_index(traces, pz_session_facts, i);
        if (facts->problem[0] || !pz_collector_session_of(facts->id, &session)) {
            g_array_remove_index_fast(traces, i);
            continue;
        }
        if (policy->max_age_ns)
            drop_old_detail(maintenance, facts, session, now_ns);
        total += facts->info.disk_bytes;
    }
    if (!policy->max_bytes || (double)total <= TRIM_FROM * (double)policy->max_bytes) {
        maintenance->is_over_limit = false;
        return false;
    }

    uint64_t left = trim(maintenance, traces, total, now_ns);
    if (left >= total && left > (uint64_t)policy->max_bytes && !maintenance->is_over_limit) {
        maintenance->is_over_limit = true;
        pz_log("the traces take %s, which is more than --max-size, and little but summaries is "
               "left: remove old traces from %s",
               pz_format_size((double)left).text, maintenance->dir);
    }
    return left < total;
}

/* A killed server leaves its live sessions lost, with their open spans not yet written. */
static void conclude_lost_sessions(pz_maintenance *maintenance)
{
    g_autoptr(GArray) traces = pz_sessions_list(maintenance->setting->sessions);
    uint64_t session;

    for (guint i = 0; i < traces->len && !atomic_load(&maintenance->stopping); i++) {
        const pz_session_facts *facts = &g_array_index(traces, pz_session_facts, i);
        if (facts->info.state == PZ_TRACE_LOST && !facts->info.is_concluded && !facts->problem[0] &&
            pz_collector_session_of(facts->id, &session))
            pz_collector_retain(maintenance->collector, session,
                                &(pz_retention_job){0, UINT64_MAX, INT64_MIN});
    }
}

static void *look_after(void *context)
{
    pz_maintenance *maintenance = context;
    const pz_disk_policy *policy = maintenance->policy;
    int64_t next_round_us = 0, conclude_us = g_get_monotonic_time() + CONCLUDE_AFTER_US;
    uint64_t growth_at_round = 0;

    while (!atomic_load(&maintenance->stopping)) {
        watch_space(maintenance);
        if (!maintenance->is_halted && g_get_monotonic_time() >= conclude_us) {
            conclude_lost_sessions(maintenance);
            conclude_us = INT64_MAX;
        }

        uint64_t growth = pz_collector_growth(maintenance->collector);
        bool has_grown = policy->max_bytes && (double)(growth - growth_at_round) >
                                                  GROWTH_IN_A_ROUND * (double)policy->max_bytes;
        if ((policy->max_bytes || policy->max_age_ns) &&
            (has_grown || g_get_monotonic_time() >= next_round_us)) {
            growth_at_round = growth;
            next_round_us = retain(maintenance) ? 0 : g_get_monotonic_time() + ROUND_US;
        }
        g_usleep(pz_collector_pass_on_symbols(maintenance->collector) ? TICK_US : HURRIED_TICK_US);
    }
    return NULL;
}

pz_status pz_maintenance_start(const char *dir, const pz_disk_policy *policy,
                               const pz_session_writer_setting *setting, pz_collector *collector,
                               pz_maintenance **out, pz_error *err)
{
    g_autofree pz_maintenance *maintenance = g_new(pz_maintenance, 1);

    *maintenance =
        (pz_maintenance){dir, policy, setting, collector,
                         .memos = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    watch_space(maintenance);
    errno = pthread_create(&maintenance->thread, NULL, look_after, maintenance);
    if (errno) {
        g_hash_table_unref(maintenance->memos);
        return pz_fail_errno(err, "cannot start a thread");
    }
    *out = g_steal_pointer(&maintenance);
    return PZ_OK;
}

void pz_maintenance_stop(pz_maintenance *maintenance)
{
    atomic_store(&maintenance->stopping, true);
    pthread_join(maintenance->thread, NULL);
    g_hash_table_unref(maintenance->memos);
    g_free(maintenance);
}
