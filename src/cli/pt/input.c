/* SPDX-License-Identifier: MIT */
/* Opens an Intel PT recording as the command line says. */
#include "cli/pt/input.h"

#include <stdio.h>

#include "cli/term/terminal.h"

pz_status pz_cli_pt_open(const pz_args *args, const char *path, pz_pt_recording **out,
                         pz_error *err)
{
    pz_pt_raw_clock clock = {0};

    PZ_TRY(pz_pt_raw_clock_parse(pz_args_text(args, "clock", ""), &clock, err));
    return pz_pt_recording_open(path, &clock, out, err);
}

pz_pt_code_options pz_cli_pt_code_options(const pz_args *args)
{
    return (pz_pt_code_options){pz_args_text(args, "symfs", NULL),
                                pz_args_text(args, "kcore", NULL), pz_args_list(args, "image")};
}

void pz_cli_pt_say_all(const GPtrArray *sentences)
{
    fflush(stdout);
    for (guint i = 0; i < sentences->len; i++)
        pz_say("%s", (const char *)sentences->pdata[i]);
}
