/* SPDX-License-Identifier: MIT */
/* `pt packets` and `pt insns` in a build without libipt: they say why they cannot run. */
#include "pt/no_libipt.h"
#include "cli/pt/input.h"
#include "cli/term/terminal.h"

static int refuse(G_GNUC_UNUSED const pz_args *args)
{
    pz_error err;

    pz_pt_fail_without_libipt(&err);
    return pz_say_failure(&err);
}

/* As for a program to run, the words after FILE are not parsed, so any options reach refuse(). */
#define REFUSING(words)                                                                            \
    {                                                                                              \
        .name = (words), .summary = "not in this build, which has no libipt", .operands = "FILE",  \
        .description = "Only a build for x86-64 decodes Intel PT.",                                \
        .example = "perfzone " words " perf.data", .max_operands = PZ_OPERANDS_ANY,                \
        .runs_program = true, .run = refuse                                                        \
    }

const pz_command pz_pt_packets_command = REFUSING("pt packets");
const pz_command pz_pt_insns_command = REFUSING("pt insns");
