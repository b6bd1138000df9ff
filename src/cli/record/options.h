/* SPDX-License-Identifier: MIT */
/* The options of `record`. Most reach the program as variables in its environment. */
#ifndef PZ_CLI_RECORD_OPTIONS_H
#define PZ_CLI_RECORD_OPTIONS_H

#include <glib.h>

#include "cli/command.h"

extern const pz_option pz_record_options[];

/** Gives PZ_EXIT_OK, or else says what is wrong and gives the exit status. */
int pz_record_set_environment(const pz_args *args, GStrv *environment);

/** Whether it is clear what to record. Gives an exit status. */
int pz_record_check_target(const pz_args *args);

/** From the options, or else from PERFZONE_SAMPLE. Gives an exit status. */
int pz_record_sample_rate(const pz_args *args, uint32_t *samples_per_second);

#endif
