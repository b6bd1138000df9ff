/* SPDX-License-Identifier: MIT */
/* The options of `record` for counters and thread state. */
#ifndef PZ_CLI_RECORD_COUNTERS_H
#define PZ_CLI_RECORD_COUNTERS_H

#include <glib.h>

#include "cli/command.h"

/** A step of pz_record_set_environment(). It also warns of events that cannot be counted here. */
int pz_record_set_counters(const pz_args *args, GStrv *environment);

#endif
