/* SPDX-License-Identifier: MIT */
/*
 * A command is a table: parsing, --help, the man page and completion all come from it.
 * To add one, define a pz_command in a file of its own and list it in commands.def.
 */
#ifndef PZ_CLI_COMMAND_H
#define PZ_CLI_COMMAND_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PZ_EXIT_OK = 0,
    PZ_EXIT_FAILURE = 1,
    PZ_EXIT_USAGE = 2,
    PZ_EXIT_REGRESSION = 3,
    PZ_OPERANDS_ANY = INT32_MAX
};

typedef enum pz_option_type {
    PZ_OPTION_FLAG,
    PZ_OPTION_TEXT,     /* may be repeated */
    PZ_OPTION_CHOICE,   /* one of the words in value_name, which reads "a|b|c" */
    PZ_OPTION_GREEDY,   /* takes the operands that follow it: --before A B C */
    PZ_OPTION_INTEGER,  /* 0 or more */
    PZ_OPTION_NUMBER,   /* 0 or more; a % after it is allowed and changes nothing */
    PZ_OPTION_DURATION, /* in nanoseconds */
    PZ_OPTION_AMOUNT,   /* a duration or a count, as the trace decides; read it as text */
    PZ_OPTION_SIZE      /* in bytes */
} pz_option_type;

typedef struct pz_option {
    const char *name; /* without the dashes */
    char letter;      /* or 0 */
    pz_option_type type;
    const char *value_name;
    const char *help;
} pz_option;

/* clang-format off */
#define PZ_JSON_OPTION {"json", 0, PZ_OPTION_FLAG, NULL, "Print JSON."}
/* clang-format on */

typedef struct pz_args pz_args;

typedef struct pz_command {
    const char *name;         /* one word, or two: "pt packets" */
    const char *summary;      /* one line, lower case, no full stop */
    const char *operands;     /* for the usage line: "TRACE QUERY" */
    const char *description;  /* wrapped when printed; "\n\n" parts paragraphs */
    const char *example;      /* whole command lines, "\n" between them */
    const pz_option *options; /* ends with {0}; may be NULL */
    int min_operands, max_operands;
    bool runs_program;               /* options end at the first operand */
    int (*run)(const pz_args *args); /* gives the exit status */
} pz_command;

#define PZ_COMMAND(symbol) extern const pz_command symbol;
#include "cli/commands.def"
#undef PZ_COMMAND

/** Every command, then NULL. */
extern const pz_command *const pz_commands[];

/* What was typed. Values have been checked against their type; the last one given wins. */
bool pz_args_has(const pz_args *args, const char *option);
const char *pz_args_text(const pz_args *args, const char *option, const char *fallback);
int64_t pz_args_int(const pz_args *args, const char *option, int64_t fallback);
double pz_args_number(const pz_args *args, const char *option, double fallback);

/* These lists end with NULL and are never NULL themselves. */
char *const *pz_args_list(const pz_args *args, const char *option);
char *const *pz_args_operands(const pz_args *args);

/** Prints the complaint and where to find help, and gives PZ_EXIT_USAGE. */
int pz_args_misuse(const pz_args *args, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** Parses `argv`, whose first word is the last of the command's name, and runs the command. */
int pz_command_run(const pz_command *command, int argc, char **argv);

#endif
