/* SPDX-License-Identifier: MIT */
/* `perfzone help`, and finding the command that was meant. */
#include "cli/help.h"

#include <glib.h>
#include <string.h>

#include "cli/term/terminal.h"
#include "counters/names/spelling.h"

enum {
    OPTION_COLUMNS = 28
};

static void print_option(const pz_option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->type != PZ_OPTION_FLAG)
        width += printf(" %s", option->value_name);
    if (width + 2 > OPTION_COLUMNS)
        printf("\n%*s", OPTION_COLUMNS, "");
    else
        printf("%*s", OPTION_COLUMNS - width, "");
    pz_print_wrapped(option->help, OPTION_COLUMNS);
}

void pz_help_print_command(const pz_command *command)
{
    printf("Usage: perfzone %s%s %s\n\n", command->name, command->options ? " [OPTION...]" : "",
           command->operands ? command->operands : "");
    pz_print_wrapped(command->description, 0);
    if (command->options)
        pz_print_heading("Options");
    for (const pz_option *option = command->options; option && option->name; option++)
        print_option(option);

    pz_print_heading("Example");
    g_auto(GStrv) lines = g_strsplit(command->example, "\n", -1);
    for (char **line = lines; *line; line++)
        printf("  %s\n", *line);
}

void pz_help_print_list(FILE *out, const char *prefix)
{
    fprintf(out, "perfzone answers \"why was this call slow?\"\n\n"
                 "Usage: perfzone COMMAND [OPTION...]\n\n");
    for (const pz_command *const *command = pz_commands; *command; command++)
        if (g_str_has_prefix((*command)->name, prefix))
            fprintf(out, "  %-12s %s\n", (*command)->name, (*command)->summary);
    fprintf(out, "\nExample:\n  perfzone record -o app.pz -- ./app\n  perfzone report app.pz\n\n"
                 "'perfzone COMMAND --help' describes a command; 'perfzone --version' gives the "
                 "version.\n");
}

int pz_help_dispatch(int argc, char **argv)
{
    g_autofree char *family = g_strconcat(argv[0], " ", NULL);
    g_autofree char *two_words = g_strconcat(family, argv[1], NULL);
    pz_nearest nearest_one = {.typed = argv[0]}, nearest_two = {.typed = two_words};
    bool is_family = false;

    for (const pz_command *const *command = pz_commands; *command; command++) {
        const char *name = (*command)->name;
        if (strcmp(name, argv[0]) == 0)
            return pz_command_run(*command, argc, argv);
        if (strcmp(name, two_words) == 0)
            return pz_command_run(*command, argc - 1, argv + 1);
        is_family |= g_str_has_prefix(name, family);
        pz_nearest_offer(strchr(name, ' ') ? &nearest_two : &nearest_one, name);
    }
    if (is_family && (argc == 1 || argv[1][0] == '-')) {
        bool asked = argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0);
        pz_help_print_list(asked ? stdout : stderr, family);
        return asked ? PZ_EXIT_OK : PZ_EXIT_USAGE;
    }

    const char *typed = is_family ? two_words : argv[0];
    const char *meant = is_family || !nearest_one.best ? nearest_two.best : nearest_one.best;
    if (meant)
        pz_say("unknown command '%s'; did you mean '%s'?", typed, meant);
    else
        pz_say("unknown command '%s' (see 'perfzone --help')", typed);
    return PZ_EXIT_USAGE;
}

static int run(const pz_args *args)
{
    char *const *words = pz_args_operands(args);
    if (pz_args_has(args, "man")) {
        pz_help_print_man_page();
    } else if (pz_args_has(args, "bash-completion")) {
        pz_help_print_bash_completion();
    } else if (words[0]) {
        char *argv[] = {words[0], words[1] ? words[1] : "--help", "--help", NULL};
        return pz_help_dispatch(3, argv);
    } else {
        pz_help_print_list(stdout, "");
    }
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"man", 0, PZ_OPTION_FLAG, NULL, "Print the manual page, as roff."},
    {"bash-completion", 0, PZ_OPTION_FLAG, NULL, "Print the completion script for bash."},
    {0},
};

const pz_command pz_help_command = {
    .name = "help",
    .summary = "describe a command",
    .operands = "[COMMAND]",
    .description = "Lists the commands, or describes one.",
    .example = "perfzone help report",
    .options = options,
    .max_operands = 2,
    .run = run,
};
