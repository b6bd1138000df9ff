/* SPDX-License-Identifier: MIT */
/* Reads a command line by its command's table. */
#include "cli/command.h"

#include <getopt.h>
#include <glib.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/units.h"
#include "cli/help.h"
#include "cli/term/terminal.h"
#include "counters/names/spelling.h"

enum {
    OPERAND = 1,       /* getopt's code for a word that is no option */
    FIRST_LONG = 0x100 /* above every letter */
};

const pz_command *const pz_commands[] = {
#define PZ_COMMAND(symbol) &(symbol),
#include "cli/commands.def"
    NULL,
};

typedef struct given {
    GPtrArray *texts;
    int64_t integer;
    double number;
} given;

struct pz_args {
    const pz_command *command;
    int option_count;
    given *given;
    GPtrArray *operands;
    bool wants_help;
};

static const given *find(const pz_args *args, const char *option)
{
    for (int i = 0; i < args->option_count; i++)
        if (strcmp(args->command->options[i].name, option) == 0)
            return &args->given[i];
    g_error("%s has no option --%s", args->command->name, option);
}

static char *const *words_of(const GPtrArray *array)
{
    static char *const none[] = {NULL};
    return array->len ? (char *const *)array->pdata : none;
}

bool pz_args_has(const pz_args *args, const char *option)
{
    return find(args, option)->texts->len > 0;
}

const char *pz_args_text(const pz_args *args, const char *option, const char *fallback)
{
    const GPtrArray *texts = find(args, option)->texts;
    return texts->len ? texts->pdata[texts->len - 1] : fallback;
}

int64_t pz_args_int(const pz_args *args, const char *option, int64_t fallback)
{
    return pz_args_has(args, option) ? find(args, option)->integer : fallback;
}

double pz_args_number(const pz_args *args, const char *option, double fallback)
{
    return pz_args_has(args, option) ? find(args, option)->number : fallback;
}

char *const *pz_args_list(const pz_args *args, const char *option)
{
    return words_of(find(args, option)->texts);
}

char *const *pz_args_operands(const pz_args *args)
{
    return words_of(args->operands);
}

int pz_args_misuse(const pz_args *args, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *complaint = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    pz_say("%s (see 'perfzone %s --help')", complaint, args->command->name);
    return PZ_EXIT_USAGE;
}

static pz_status check_value(const pz_option *option, const char *text, given *out, pz_error *err)
{
    char *end = NULL;
    switch (option->type) {
    case PZ_OPTION_CHOICE: {
        g_auto(GStrv) choices = g_strsplit(option->value_name, "|", -1);
        if (!g_strv_contains((const char *const *)choices, text))
            return pz_fail(err, PZ_ERR_ARGUMENT, "'%s' is not one of %s", text, option->value_name);
        return PZ_OK;
    }
    case PZ_OPTION_INTEGER:
        if (!g_ascii_string_to_signed(text, 10, 0, INT64_MAX, &out->integer, NULL))
            return pz_fail(err, PZ_ERR_ARGUMENT, "'%s' is not a whole number of 0 or more", text);
        return PZ_OK;
    case PZ_OPTION_NUMBER:
        out->number = g_ascii_strtod(text, &end);
        if (end == text || end[strspn(end, " %")] || !isfinite(out->number) || out->number < 0)
            return pz_fail(err, PZ_ERR_ARGUMENT, "'%s' is not a number of 0 or more", text);
        return PZ_OK;
    case PZ_OPTION_DURATION:
        return pz_parse_duration(text, &out->integer, err);
    case PZ_OPTION_AMOUNT:
        if (g_ascii_string_to_signed(text, 10, 0, INT64_MAX, NULL, NULL))
            return PZ_OK;
        return pz_parse_duration(text, &out->integer, err);
    case PZ_OPTION_SIZE:
        return pz_parse_size(text, &out->integer, err);
    default:
        return PZ_OK;
    }
}

static int take_value(pz_args *args, int index, const char *next_word)
{
    const pz_option *option = &args->command->options[index];
    given *value = &args->given[index];
    g_autofree char *text = g_strdup(optarg ? optarg : "");
    pz_error err;

    /* `--over 1.5 s` arrives as two words. */
    bool has_unit = option->type == PZ_OPTION_DURATION || option->type == PZ_OPTION_AMOUNT ||
                    option->type == PZ_OPTION_SIZE;
    if (has_unit && next_word && !text[strspn(text, "0123456789.")] &&
        !g_file_test(next_word, G_FILE_TEST_EXISTS)) {
        g_autofree char *joined = g_strconcat(text, " ", next_word, NULL);
        if (check_value(option, joined, value, NULL) == PZ_OK) {
            g_free(text);
            text = g_steal_pointer(&joined);
            optind++;
        }
    }
    if (check_value(option, text, value, &err) != PZ_OK)
        return pz_args_misuse(args, "--%s: %s", option->name, err.message);
    g_ptr_array_add(value->texts, g_steal_pointer(&text));
    return PZ_EXIT_OK;
}

static int unknown_option(const pz_args *args, const char *word)
{
    const char *name = word + strspn(word, "-");
    g_autofree char *typed = g_strndup(name, strcspn(name, "="));
    pz_nearest nearest = {.typed = typed};

    for (int i = 0; i < args->option_count; i++)
        pz_nearest_offer(&nearest, args->command->options[i].name);
    if (nearest.best && strlen(typed) > 1)
        return pz_args_misuse(args, "unknown option %s; did you mean --%s?", word, nearest.best);
    return pz_args_misuse(args, "unknown option %s", word);
}

/* The option that getopt's `code` stands for, or -1. */
static int index_of(const pz_args *args, int code, const char *word)
{
    if (code >= FIRST_LONG) {
        /* No abbreviations: one that works today would break when an option is added. */
        const char *name = args->command->options[code - FIRST_LONG].name;
        return strcspn(word + 2, "=") == strlen(name) ? code - FIRST_LONG : -1;
    }
    for (int i = 0; i < args->option_count; i++)
        if (args->command->options[i].letter == code)
            return i;
    return -1;
}

static int parse(pz_args *args, int argc, char **argv)
{
    const pz_command *command = args->command;
    g_autofree struct option *longs = g_new0(struct option, args->option_count + 2);
    g_autoptr(GString) letters = g_string_new(command->runs_program ? "+:h" : "-:h");

    longs[args->option_count] = (struct option){"help", no_argument, NULL, 'h'};
    for (int i = 0; i < args->option_count; i++) {
        const pz_option *option = &command->options[i];
        bool valued = option->type != PZ_OPTION_FLAG;
        longs[i] = (struct option){option->name, valued, NULL, FIRST_LONG + i};
        if (option->letter)
            g_string_append_printf(letters, "%c%s", option->letter, valued ? ":" : "");
    }

    GPtrArray *collecting = args->operands;
    for (optind = 0;;) {
        const char *word = argv[MAX(optind, 1)];
        int code = getopt_long(argc, argv, letters->str, longs, NULL);
        if (code == -1)
            break;
        /* A query may start with an SQL comment. */
        if (code == OPERAND || (!command->runs_program && g_str_has_prefix(word, "-- "))) {
            g_ptr_array_add(collecting, g_strdup(code == OPERAND ? optarg : word));
            continue;
        }
        if (code == 'h') {
            args->wants_help = true;
            return PZ_EXIT_OK;
        }
        if (code == ':')
            return pz_args_misuse(args, "%s needs a value", word);
        int index = index_of(args, code, word);
        if (index < 0)
            return unknown_option(args, word);
        if (take_value(args, index, argv[optind]) != PZ_EXIT_OK)
            return PZ_EXIT_USAGE;
        bool greedy = command->options[index].type == PZ_OPTION_GREEDY;
        collecting = greedy ? args->given[index].texts : args->operands;
    }
    for (; optind < argc; optind++)
        g_ptr_array_add(collecting, g_strdup(argv[optind]));

    if ((int)args->operands->len < command->min_operands)
        return pz_args_misuse(args, "%s needs %s", command->name, command->operands);
    if ((int)args->operands->len > command->max_operands)
        return pz_args_misuse(args, "unexpected argument '%s'",
                              (char *)args->operands->pdata[command->max_operands]);
    return PZ_EXIT_OK;
}

int pz_command_run(const pz_command *command, int argc, char **argv)
{
    pz_args args = {command, .operands = g_ptr_array_new_null_terminated(0, g_free, TRUE)};
    while (command->options && command->options[args.option_count].name)
        args.option_count++;
    args.given = g_new0(given, args.option_count + 1);
    for (int i = 0; i < args.option_count; i++)
        args.given[i].texts = g_ptr_array_new_null_terminated(0, g_free, TRUE);

    int status = parse(&args, argc, argv);
    if (args.wants_help)
        pz_help_print_command(command);
    else if (status == PZ_EXIT_OK)
        status = command->run(&args);

    for (int i = 0; i < args.option_count; i++)
        g_ptr_array_unref(args.given[i].texts);
    g_free(args.given);
    g_ptr_array_unref(args.operands);
    return status;
}
