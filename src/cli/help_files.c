/* SPDX-License-Identifier: MIT */
/* The man page and the bash completion script, which the build installs. */
#include <glib.h>
#include <string.h>

#include "cli/help.h"

static void print_roff(const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && (*at == '.' || *at == '\''))
            fputs("\\&", stdout);
        if (*at == '\\')
            fputs("\\e", stdout);
        else if (*at == '-')
            fputs("\\-", stdout);
        else
            putchar(*at);
    }
    putchar('\n');
}

static void print_man_section(const pz_command *command)
{
    printf(".SS perfzone %s ", command->name);
    print_roff(command->operands ? command->operands : "");
    print_roff(command->description);
    for (const pz_option *option = command->options; option && option->name; option++) {
        g_autoptr(GString) form = g_string_new(NULL);
        if (option->letter)
            g_string_append_printf(form, "-%c, ", option->letter);
        g_string_append_printf(form, "--%s %s", option->name,
                               option->value_name ? option->value_name : "");
        fputs(".TP\n.B ", stdout);
        print_roff(form->str);
        print_roff(option->help);
    }
    puts(".PP\n.RS\n.EX");
    print_roff(command->example);
    puts(".EE\n.RE");
}

void pz_help_print_man_page(void)
{
    puts(".TH PERFZONE 1\n"
         ".SH NAME\nperfzone \\- find out why a call was slow\n"
         ".SH SYNOPSIS\n.B perfzone\n.I COMMAND\n.RI [ OPTION ...]\n"
         ".SH DESCRIPTION\n"
         "perfzone keeps every call of a program's marked zones, with its arguments, counters\n"
         "and lock waits, and explains the slow ones.\n"
         "Durations and sizes are written with their unit: 10ms, 1.5s, 30d, 64MiB, 20GB.\n"
         ".SH COMMANDS");
    for (const pz_command *const *command = pz_commands; *command; command++)
        print_man_section(*command);
    puts(
        ".SH ENVIRONMENT\n"
        ".TP\n.B PERFZONE_OUTPUT\nMakes a program that is linked with libperfzone record itself,"
        " to a .pzs path or to tcp://HOST:PORT or tls://HOST:PORT.\n"
        ".TP\n.B PERFZONE_OVERFLOW\nWhat a program does when its buffer is full: drop or wait.\n"
        ".TP\n.B PERFZONE_COUNTERS\nEvents to attach to zones, as for record \\-e.\n"
        ".TP\n.B PERFZONE_TOKEN\nThe token with which programs send to a server.\n"
        ".TP\n.B PERFZONE_READ_TOKEN\nThe token with which people and commands read from one.\n"
        ".TP\n.B PERFZONE_CA_FILE\nThe authorities that a program checks a tls:// server against.\n"
        ".TP\n.B PERFZONE_APP, PERFZONE_BUILD\nThe program's name and version.\n"
        ".TP\n.B PERFZONE_LABELS\nThe program's labels, as in region=eu,tier=canary.\n"
        ".TP\n.B SSL_CERT_FILE\nThe authorities that https:// servers are checked against.\n"
        ".TP\n.B NO_COLOR\nTurns colour off.\n"
        ".SH EXIT STATUS\n"
        "0 for success, 1 for a failure, 2 for wrong usage and 3 when diff finds a regression.\n"
        "record exits with its program's status, or with 125 to 127 for its own failures.");
}

static void print_completion_case(const pz_command *command)
{
    printf("    '%s '*)\n        words='--help", command->name);
    for (const pz_option *option = command->options; option && option->name; option++)
        printf(" --%s", option->name);
    puts("'");
    for (const pz_option *option = command->options; option && option->name; option++) {
        if (option->type != PZ_OPTION_CHOICE)
            continue;
        g_autofree char *choices = g_strdelimit(g_strdup(option->value_name), "|", ' ');
        printf("        [[ $3 != --%s ]] || { words='%s'; files=; }\n", option->name, choices);
    }
    puts("        ;;");
}

void pz_help_print_bash_completion(void)
{
    puts("# bash completion for perfzone\n"
         "_perfzone() {\n"
         "    local typed=\"${COMP_WORDS[*]:1:COMP_CWORD-1} \" words files=1 name\n"
         "    case $typed in");
    for (const pz_command *const *command = pz_commands; *command; command++)
        print_completion_case(*command);
    printf("    *)\n        files=\n        for name in");
    for (const pz_command *const *command = pz_commands; *command; command++)
        printf(" '%s'", (*command)->name);
    puts("; do\n"
         "            [[ $COMP_CWORD == 1 || $name == \"$typed\"* ]] || continue\n"
         "            name=${name#\"$typed\"}\n"
         "            words+=\" ${name%% *}\"\n"
         "        done\n"
         "        ;;\n"
         "    esac\n"
         "    COMPREPLY=()\n"
         "    [[ $files && $2 != -* ]] || mapfile -t COMPREPLY < <(compgen -W \"$words\" -- "
         "\"$2\")\n"
         "}\n"
         "complete -o default -F _perfzone perfzone");
}
