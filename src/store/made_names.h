/* SPDX-License-Identifier: MIT */
/* The names of the plots and gaps that ingest makes itself, for the queries that read them. */
#ifndef PZ_STORE_MADE_NAMES_H
#define PZ_STORE_MADE_NAMES_H

/* In PZ_PLOT_GROUP_MEMORY. Its other plots are the live bytes of the pools they are named for. */
#define PZ_PLOT_RESIDENT "resident bytes"

/* In PZ_PLOT_GROUP_SELF. All but the last are totals since the process began to record. */
#define PZ_SELF_SENDER_CPU "sender CPU ns"
#define PZ_SELF_WAIT "buffer wait ns"
#define PZ_SELF_SENT "bytes sent"
#define PZ_SELF_EVENTS "events"
#define PZ_SELF_OVERHEAD "markup overhead ns"
#define PZ_SELF_FILL "buffer fill %"

/* The causes of gaps. All but the first have a count of 0, as nobody counted. */
#define PZ_GAP_DROPPED "dropped"
#define PZ_GAP_PAUSED "paused"
#define PZ_GAP_OVERWRITTEN "overwritten"
#define PZ_GAP_DAMAGED "stream damaged"

/* The group of the LOCK_WAIT sites whose spans are try-locks that failed, and last no time. */
#define PZ_LOCK_GROUP_TRY "try"

/* The group of the FRAME sites whose spans missed their budget, so that summaries count them. */
#define PZ_FRAME_GROUP_MISSED "over budget"

#endif
