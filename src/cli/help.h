/* SPDX-License-Identifier: MIT */
/* Help, in each of its forms, from the commands' tables. */
#ifndef PZ_CLI_HELP_H
#define PZ_CLI_HELP_H

#include <stdio.h>

#include "cli/command.h"

void pz_help_print_command(const pz_command *command);

/** Lists the commands whose name starts with `prefix`. */
void pz_help_print_list(FILE *out, const char *prefix);

void pz_help_print_man_page(void);
void pz_help_print_bash_completion(void);

/** Runs the command that the first words of `argv` name, or suggests one. */
int pz_help_dispatch(int argc, char **argv);

#endif
