/* SPDX-License-Identifier: MIT */
/*
 * The tables in ClickHouse, which docs/clickhouse.md describes. A row replaces any that has its key
 * and a lower version, so sending one twice is harmless.
 */
#include <string.h>

#include "fleet/clickhouse/client.h"

#define SCHEMA_VERSION "1"

static const struct {
    const char *name, *columns, *layout, *shard_by;
} tables[] = {
    {"summaries",
     "minute DateTime, kind Enum8('zone' = 0, 'async' = 1, 'frame' = 2), "
     "zone String, argument String, value String, value_type Enum8('none' = 0, "
     "'text' = 1, 'number' = 2), "
     "collector String, session String, process UInt32, label_names Array(String), "
     "label_values Array(String), arguments Array(String), unsplit_arguments Array(String), "
     "calls UInt64, total_ns UInt64, nested_ns UInt64, self_ns UInt64, min_ns UInt64, "
     "max_ns UInt64, slowest_call UInt64, buckets Array(UInt16), bucket_calls Array(UInt64)",
     "PARTITION BY toYYYYMM(minute) "
     "ORDER BY (kind, argument, zone, minute, value, value_type, collector, session, process)",
     "session"},
    {"processes",
     "collector String, session String, process UInt32, url String, pid Int64, "
     "label_names Array(String), label_values Array(String), start_ns Int64, end_ns Int64, "
     "lost_events UInt64, gap_from_ns Int64, gap_to_ns Int64, damage String",
     "ORDER BY (collector, session, process)", "session"},
    {"collectors",
     "collector String, url String, heard_ns Int64, complete_until_ns Int64, "
     "shipped_version UInt64, stopped UInt8",
     "ORDER BY collector", "collector"},
};

typedef struct node {
    const pz_clickhouse *clickhouse;
    guint index;
    const pz_progress *progress;
    GString *answer;
} node;

/* Takes `sql`. */
static pz_status run(const node *on, char *sql, pz_error *err)
{
    g_autofree char *taken = sql;
    return pz_clickhouse_run_on(
        on->clickhouse, on->index,
        &(pz_statement){taken, .needs_no_database = true, .progress = on->progress}, on->answer,
        err);
}

static pz_status make_tables(const node *on, bool is_sharded, pz_error *err)
{
    const char *database = on->clickhouse->database;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const char *name = tables[i].name;
        PZ_TRY(run(on,
                   g_strdup_printf("CREATE TABLE IF NOT EXISTS %s.%s%s (%s, version UInt64) "
                                   "ENGINE = ReplacingMergeTree(version) %s",
                                   database, name, is_sharded ? "_local" : "", tables[i].columns,
                                   tables[i].layout),
                   err));
        if (is_sharded)
            PZ_TRY(
                run(on,
                    g_strdup_printf("CREATE TABLE IF NOT EXISTS %s.%s AS %s.%s_local "
                                    "ENGINE = Distributed('%s', '%s', '%s_local', cityHash64(%s))",
                                    database, name, database, name, on->clickhouse->cluster,
                                    database, name, tables[i].shard_by),
                    err));
    }
    return run(
        on,
        g_strdup_printf("CREATE VIEW IF NOT EXISTS %s.schema_version AS SELECT " SCHEMA_VERSION
                        " AS version",
                        database),
        err);
}

/* The view is made last, and an account that finds it there needs no right to create anything. */
static pz_status prepare_node(const node *on, pz_error *err)
{
    const pz_clickhouse *clickhouse = on->clickhouse;
    const char *url = clickhouse->nodes->pdata[on->index];
    pz_status status = run(
        on, g_strdup_printf("SELECT version FROM %s.schema_version", clickhouse->database), err);
    if (status == PZ_OK && strcmp(g_strchomp(on->answer->str), SCHEMA_VERSION) != 0)
        return pz_fail(err, PZ_ERR_VERSION,
                       "%s has version %.20s of the tables, and this release knows " SCHEMA_VERSION,
                       url, on->answer->str);
    if (status != PZ_ERR_STATE)
        return status;

    PZ_TRY(run(on,
               g_strdup_printf("SELECT count() > 0 FROM system.clusters WHERE cluster = '%s'",
                               clickhouse->cluster),
               err));
    bool is_sharded = on->answer->str[0] == '1';
    if (!is_sharded && (clickhouse->nodes->len > 1 || strcmp(clickhouse->cluster, "perfzone") != 0))
        return pz_fail(err, PZ_ERR_NOT_FOUND, "%s has no cluster '%s' in its remote_servers", url,
                       clickhouse->cluster);
    PZ_TRY(run(on, g_strdup_printf("CREATE DATABASE IF NOT EXISTS %s", clickhouse->database), err));
    return make_tables(on, is_sharded, err);
}

pz_status pz_clickhouse_prepare(const pz_clickhouse *clickhouse, const pz_progress *progress,
                                pz_error *err)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    pz_status result = PZ_ERR_IO;
    for (guint i = 0; i < clickhouse->nodes->len; i++) {
        pz_status status = prepare_node(&(node){clickhouse, i, progress, answer}, err);
        if (status != PZ_OK && status != PZ_ERR_IO)
            return status;
        result = status == PZ_OK ? PZ_OK : result;
    }
    return result;
}
