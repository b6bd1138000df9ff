/* SPDX-License-Identifier: MIT */
/*
 * A question about many processes, and the survey that answers it: the processes that it is about,
 * and their zones' merged totals in groups. Every source fills in a survey in the same way, and
 * every answer (report, why, diff, the chart) is made from one.
 */
#ifndef PZ_FLEET_SURVEY_H
#define PZ_FLEET_SURVEY_H

#include "base/wall_time.h"
#include "query/lacks.h"
#include "store/conditions.h"
#include "store/summary/totals.h"

enum {
    PZ_BY_MAX = 4,
    PZ_WHERE_MAX = 16
};

/** What is counted as calls. Here a "zone" is the name of any of them. */
typedef enum pz_call_kind {
    PZ_CALLS_OF_ZONES,
    PZ_CALLS_ASYNC,
    PZ_CALLS_FRAMES,
    PZ_CALL_KINDS
} pz_call_kind;

#define PZ_CALL_KIND_NAMES "zone|async|frame"
const char *pz_call_kind_name(pz_call_kind kind);

/** A NAME is a label in a process that has such a label, and otherwise an argument. */
typedef struct pz_question {
    int64_t since, until; /* calls count when they end; 0 and PZ_WALL_TIME_MAX for any time */
    const char *zone;     /* only this one; or NULL */
    char *const *zones;   /* only those that match a pattern; none or NULL for all */
    const pz_condition *where;
    const char *by[PZ_BY_MAX + 1]; /* ends with NULL */
    bool by_process;
    int64_t step;        /* groups for each such stretch of time since 1970; or 0 */
    bool only_processes; /* no groups are wanted */
    pz_call_kind kind;
    const pz_progress *progress;
} pz_question;

/** Fills in all but the zones and the steps from what users type. `where` stays borrowed. */
pz_status pz_question_init(pz_question *question, const pz_condition *where, char *const *by,
                           const char *since, const char *until, pz_error *err);

static inline bool pz_question_has_range(const pz_question *question)
{
    return question->since > 0 || question->until < PZ_WALL_TIME_MAX;
}

/* A value of a label or an argument is a text whose first character says what it is. */
#define PZ_TAG_TEXT 't'
#define PZ_TAG_NUMBER 'n'
#define PZ_VALUE_OF_THE_REST "t(other values)"

typedef struct pz_source pz_source;
typedef struct pz_lookup pz_lookup;

/** A process that has calls. */
typedef struct pz_member {
    pz_source *source;
    const char *collector, *url; /* of the collector that holds it; "" if that is the source */
    const char *session;
    uint32_t process; /* its id in the session's trace */
    int64_t pid;
    char **labels;
    int64_t start, end;            /* of its calls; both 0 if the trace has no time of day */
    const char *values[PZ_BY_MAX]; /* set by the survey: its labels that groups go by */
} pz_member;

/** Texts in a key come from pz_survey_text(). */
typedef struct pz_group_key {
    const char *zone;
    const char *values[PZ_BY_MAX]; /* NULL where the calls have none */
    int64_t time;                  /* at which its step begins */
    const pz_member *member;       /* if the question is by process */
} pz_group_key;

typedef struct pz_group {
    pz_group_key key;
    pz_totals totals;
    const pz_member *slowest_in; /* NULL if the slowest call is not known */
    int64_t slowest_call;
} pz_group;

typedef struct pz_survey {
    pz_question question; /* a source may widen its range and its step to whole minutes */
    GPtrArray *members, *groups;
    GArray *lacks;          /* of pz_lack */
    int64_t complete_until; /* later calls may still be on their way; 0 if none are */
    uint64_t lost_events, lossy_sessions;

    GStringChunk *texts;
    GHashTable *group_by_key;
    GPtrArray *patterns;
} pz_survey;

pz_survey *pz_survey_new(const pz_question *question);
void pz_survey_free(pz_survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_survey, pz_survey_free)

/** The survey's one copy of that text; NULL for NULL. */
const char *pz_survey_text(pz_survey *survey, const char *text);

bool pz_survey_wants_zone(const pz_survey *survey, const char *zone);

/** What is left of a question for one process, once its labels have answered their part. */
typedef struct pz_plan {
    pz_condition where[PZ_WHERE_MAX + 1]; /* on arguments */
    int by_argument;                      /* its place in the question's `by`, or -1 */
    const char *argument;                 /* the first that it names, or NULL */
    bool has_several_arguments;
    bool is_excluded; /* by its labels */
} pz_plan;

/** `arguments` is the set of the names that are arguments if they are not among the labels. */
pz_status pz_plan_make(const pz_question *question, char *const *labels, GHashTable *arguments,
                       pz_plan *plan, pz_error *err);

/** Adds a copy of the member. */
const pz_member *pz_survey_admit(pz_survey *survey, const pz_member *member);

/** The key for calls of that member that ended at `time`; the caller sets an argument's value. */
pz_group_key pz_survey_key(const pz_survey *survey, const pz_member *member, const char *zone,
                           int64_t time);

/** Adds an empty group if there is none. */
pz_group *pz_survey_group(pz_survey *survey, const pz_group_key *key);

/** Call before merging totals whose longest call took `duration`. `call` may be 0. */
static inline void pz_group_offer_slowest(pz_group *group, int64_t duration,
                                          const pz_member *member, int64_t call)
{
    if (group->totals.count && duration <= group->totals.max)
        return;
    group->slowest_in = call ? member : NULL;
    group->slowest_call = call;
}

/** Calls after that time may still be on their way. 0 says nothing. */
static inline void pz_survey_note_delay(pz_survey *survey, int64_t complete_until)
{
    if (complete_until > 0 && (!survey->complete_until || complete_until < survey->complete_until))
        survey->complete_until = complete_until;
}

/** Widens the range and the step to whole minutes. */
void pz_survey_widen(pz_survey *survey);

void pz_survey_lack(pz_survey *survey, pz_lack_cause cause, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/** A survey's questions are answered by sources: traces, a folder, a server or ClickHouse. */
struct pz_source {
    /** Adds its members and their calls. */
    pz_status (*survey)(pz_source *source, pz_survey *survey, pz_error *err);
    /** Appends the JSON of `why` for the question's zone in that one process. */
    pz_status (*explain)(pz_source *source, const pz_member *member, const pz_question *question,
                         int64_t over, GString *json, pz_error *err);
    /** Adds the calls that have joined some W3C traces; see fleet/requests/lookup.h. */
    pz_status (*look_up)(pz_source *source, pz_lookup *lookup, pz_error *err);
    void (*free)(pz_source *source);
};

static inline void pz_source_free(pz_source *source)
{
    source->free(source);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_source, pz_source_free)

/** Asks each of the sources. Fails if two of them hold the same process. */
pz_status pz_survey_take(const GPtrArray *sources, const pz_question *question, pz_survey **out,
                         pz_error *err);

#endif
