/* SPDX-License-Identifier: MIT */
/* Conditions on a span's arguments, or on a process's labels: what --where gives. */
#ifndef PZ_STORE_CONDITIONS_H
#define PZ_STORE_CONDITIONS_H

#include <glib.h>

#include "base/error.h"
#include "store/model.h"

/** It holds if the name has any of the values. A list of them ends with a NULL name. */
typedef struct pz_condition {
    char *name;
    char **values; /* ends with NULL; "" stands for no value */
} pz_condition;

/** Reads NAME=VALUE texts, which end with NULL. Those of one name become one condition. */
pz_status pz_conditions_parse(char *const *texts, pz_condition **out, pz_error *err);
void pz_conditions_free(pz_condition *conditions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_condition, pz_conditions_free)

/** `value` may be NULL. */
bool pz_condition_holds(const pz_condition *condition, const char *value);

bool pz_labels_meet(char *const *labels, const pz_condition *conditions);

/** A span that lacks one of the arguments does not. */
bool pz_span_meets(const pz_span *span, const pz_site_info *site, const pz_condition *conditions);

#endif
