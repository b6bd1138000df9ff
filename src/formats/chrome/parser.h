/* SPDX-License-Identifier: MIT */
/* Finds the events in a stream of JSON, and hands them over one at a time. */
#ifndef PZ_FORMATS_CHROME_PARSER_H
#define PZ_FORMATS_CHROME_PARSER_H

#include "formats/source.h"

typedef enum pz_chrome_field {
    PZ_CHROME_NAME,
    PZ_CHROME_PHASE,
    PZ_CHROME_TIME,
    PZ_CHROME_DURATION,
    PZ_CHROME_PID,
    PZ_CHROME_TID,
    PZ_CHROME_CATEGORY,
    PZ_CHROME_ID,
    PZ_CHROME_GLOBAL_ID,
    PZ_CHROME_SCOPE,
    PZ_CHROME_BINDING_POINT,
    PZ_CHROME_BIND_ID,
    PZ_CHROME_FLOW_IN,
    PZ_CHROME_FLOW_OUT,
    /* Only perfzone writes these. */
    PZ_CHROME_SITE,
    PZ_CHROME_DEPTH,
    PZ_CHROME_ORDINAL,
    PZ_CHROME_FIELD_COUNT
} pz_chrome_field;

/* What a point does in its flow. Points at one instant are taken in this order. */
typedef enum pz_flow_role {
    PZ_FLOW_PARENT, /* hands work on at times that are not known */
    PZ_FLOW_START,
    PZ_FLOW_STEP, /* takes the work if there is any, and hands it on */
    PZ_FLOW_TAKE, /* takes it, and others may too */
    PZ_FLOW_END
} pz_flow_role;

typedef struct pz_chrome_flow {
    uint64_t key; /* equal for the points of one flow */
    uint64_t id;  /* the number that is shown */
    pz_flow_role role;
} pz_chrome_flow;

typedef struct pz_chrome_event {
    /* As text, since producers write numbers in quotes and out of them; "" if absent. */
    GString *fields[PZ_CHROME_FIELD_COUNT];
    /* See chrome_arguments.h. Objects are flattened to `outer.inner`; arrays are JSON text. */
    GByteArray *arguments;

    /* What the readers of other formats may give instead of text. */
    bool has_time;
    int64_t time_ns;
    uint64_t async_track; /* unless it is 0, async events match by this alone */
    GArray *flows;        /* pz_chrome_flow: those that pass through the event */
} pz_chrome_event;

void pz_chrome_event_init(pz_chrome_event *event);
void pz_chrome_event_clear(pz_chrome_event *event);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_chrome_event, pz_chrome_event_clear)

/** Empties it for the next event. */
void pz_chrome_event_reset(pz_chrome_event *event);

/** Makes it the event that names a thread or, if `tid` is NULL, a process. */
void pz_chrome_event_set_naming(pz_chrome_event *event, const char *pid, const char *tid,
                                const char *name);

typedef struct pz_chrome_remarks {
    uint64_t not_events; /* items of the list that are not objects */
    bool has_samples, is_bare_list;
    uint64_t cut_arguments; /* past the limit for one event */
    char cut_short[128];    /* where the file ended too soon, or "" */
} pz_chrome_remarks;

typedef pz_status pz_chrome_visit(void *context, const pz_chrome_event *event, pz_error *err);

pz_status pz_chrome_parse(const pz_import_task *task, pz_chrome_visit *visit, void *context,
                          pz_chrome_remarks *remarks, pz_error *err);

#endif
