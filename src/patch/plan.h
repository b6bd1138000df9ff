/* SPDX-License-Identifier: MIT */
/* Which functions of each module are patched, and what the user is told of the others. */
#ifndef PZ_PATCH_PLAN_H
#define PZ_PATCH_PLAN_H

#include "patch/placement.h"
#include "patch/protocol.h"
#include "patch/request.h"

typedef struct pz_planned_hook {
    pz_code_range function;
    pz_placement placement;
    uint64_t actions;
    /* With PZ_HOOK_ZONE. */
    char *name, *signature;
    pz_source_line source;
    pz_call_values *values;
} pz_planned_hook;

/** It serves every process that has the module. */
typedef struct pz_module_plan {
    pz_binary *binary;
    GArray *hooks; /* of pz_planned_hook, by address */
} pz_module_plan;

typedef struct pz_planner pz_planner;

/** Messages for the user go into the queue, for g_free(). */
pz_status pz_planner_new(char *const *functions, GAsyncQueue *messages, pz_planner **out,
                         pz_error *err);
void pz_planner_free(pz_planner *planner); /* accepts NULL */

/** Sets a plan, or NULL, for each of the modules. The plans last as long as the planner. */
void pz_planner_plan(pz_planner *planner, uint32_t pid, const pz_agent_hello *hello,
                     const pz_agent_module *modules, const pz_module_plan **plans);

/** Whether a name that has matched nothing might match in a library that is loaded later. */
bool pz_planner_may_find_more(const pz_planner *planner);

/** Tells of each name that has matched nothing so far, once. */
void pz_planner_report_unmatched(pz_planner *planner, bool is_final);

#endif
