/* SPDX-License-Identifier: MIT */
/* --last and --save-on, which `record` and `serve` share. */
#ifndef PZ_CLI_FLIGHT_OPTIONS_H
#define PZ_CLI_FLIGHT_OPTIONS_H

#include "cli/command.h"
#include "store/write/writer.h"

/* clang-format off */
#define PZ_FLIGHT_OPTIONS                                                                          \
    {"last", 0, PZ_OPTION_DURATION, "TIME",                                                        \
     "Keep every call only for this long, and statistics for the whole run."},                     \
    {"save-on", 0, PZ_OPTION_TEXT, "NAME>TIME",                                                    \
     "Also keep the --last (2s if not set) before each such call, as in 'frame>33ms'."}
/* clang-format on */

/** Gives PZ_EXIT_OK, or else says what is wrong and gives the exit status. */
int pz_flight_options_read(const pz_args *args, pz_flight_policy *policy);

/** After a recording: says what the triggers saved, and warns of those that could never fire. */
void pz_flight_say_outcome(const pz_flight_policy *policy, const pz_writer *writer, bool quiet);

#endif
