/* SPDX-License-Identifier: MIT */
/* What the Intel PT commands share: their options and their warnings. */
#ifndef PZ_CLI_PT_INPUT_H
#define PZ_CLI_PT_INPUT_H

#include "cli/command.h"
#include "pt/calls/profile.h"

/* clang-format off */
#define PZ_PT_INPUT_OPTIONS                                                                        \
    {"symfs", 0, PZ_OPTION_TEXT, "DIR", "Look for the traced programs under this folder."},        \
    {"image", 0, PZ_OPTION_TEXT, "FILE@ADDRESS",                                                   \
     "This code was loaded there; raw Intel PT packets need it. May be repeated."},                \
    {"kcore", 0, PZ_OPTION_TEXT, "DIR", "The kernel's code: a folder with kcore and kallsyms."},   \
    {"clock", 0, PZ_OPTION_TEXT, "SETTINGS",                                                       \
     "The timing of raw Intel PT packets, as in nominal=37,mtc=3,ctc=308/2."}
/* clang-format on */

pz_status pz_cli_pt_open(const pz_args *args, const char *path, pz_pt_recording **out,
                         pz_error *err);
pz_pt_code_options pz_cli_pt_code_options(const pz_args *args);

/** Says each of the sentences on standard error. */
void pz_cli_pt_say_all(const GPtrArray *sentences);

#endif
