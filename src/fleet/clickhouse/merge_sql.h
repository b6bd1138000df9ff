/* SPDX-License-Identifier: MIT */
/* The query by which ClickHouse merges summaries into a survey's groups. */
#ifndef PZ_FLEET_CLICKHOUSE_MERGE_SQL_H
#define PZ_FLEET_CLICKHOUSE_MERGE_SQL_H

#include "fleet/survey.h"

/**
 * Each row has: the zone; for each name in `by` a label's value, or the argument's type and value;
 * with an argument, whether it had too many values to be split; with a step, its start in seconds;
 * the collector, session, process and id of the slowest call; the count, total, nested and self
 * time, least and greatest; the buckets; and their counts.
 */
void pz_write_merge_sql(const pz_question *question, const char *argument, GString *sql);

#endif
