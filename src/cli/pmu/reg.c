/* SPDX-License-Identifier: MIT */
/* `perfzone pmu reg`: the registry file that gives Windows an Arm core's events. */
#include "cli/pmu/cpu.h"
#include "cli/term/terminal.h"
#include "pmu/windows_files.h"

/* Returns how many were dropped. A core that names none keeps them all. */
static guint drop_unnamed(pz_arm_cpu *cpu)
{
    guint unnamed = 0;
    for (guint i = 0; i < cpu->events->len; i++)
        unnamed += g_array_index(cpu->events, pz_arm_cpu_event, i).unnamed;
    if (unnamed == cpu->events->len)
        return 0;
    for (guint i = cpu->events->len; i-- > 0;)
        if (g_array_index(cpu->events, pz_arm_cpu_event, i).unnamed)
            g_array_remove_index(cpu->events, i);
    return unnamed;
}

static bool is_same_path(const char *a, const char *b)
{
    g_autofree char *first = g_canonicalize_filename(a, NULL);
    g_autofree char *second = g_canonicalize_filename(b, NULL);
    return g_str_equal(first, second);
}

static pz_status write_files(const pz_arm_cpu *cpu, const char *path, const char *undo_path,
                             pz_error *err)
{
    static const pz_output_type kind = {
        "a registry file of perfzone's",
        {".reg"},
        "Windows Registry Editor [^;]*; (The PMU events|Removes the counter sources) of ",
        .is_public = true};
    g_autofree char *text = pz_windows_reg(cpu);
    g_autofree char *undo_text = pz_windows_reg_undo(cpu);
    g_auto(pz_output) output = {0};
    g_auto(pz_output) undo = {0};

    /* Both names are judged before either file is replaced. */
    PZ_TRY(pz_output_open(&output, path, &kind, NULL, err));
    if (undo_path)
        PZ_TRY(pz_output_open(&undo, undo_path, &kind, NULL, err));
    fputs(text, output.file);
    PZ_TRY(pz_commit_and_say(&output, err));
    if (!undo_path)
        return PZ_OK;
    fputs(undo_text, undo.file);
    return pz_commit_and_say(&undo, err);
}

static int run(const pz_args *args)
{
    const char *wanted = pz_args_operands(args)[0];
    const char *path = pz_args_operands(args)[1];
    const char *undo_path = pz_args_text(args, "undo", NULL);
    if (undo_path && is_same_path(path, undo_path))
        return pz_args_misuse(args, "the undo file needs a name of its own");

    pz_error err;
    g_autoptr(pz_arm_cpu) cpu = NULL;
    if (pz_arm_cpu_load(wanted, pz_args_text(args, "data", NULL), &cpu, &err) != PZ_OK)
        return pz_say_failure(&err);
    guint dropped = pz_args_has(args, "unnamed") ? 0 : drop_unnamed(cpu);
    if (write_files(cpu, path, undo_path, &err) != PZ_OK)
        return pz_say_failure(&err);

    pz_say("wrote %u events of %s to %s; import it as an administrator, then reboot",
           cpu->events->len, cpu->name, path);
    if (dropped)
        pz_say("Arm gives %u more no name; --unnamed adds them by number", dropped);
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"undo", 0, PZ_OPTION_TEXT, "UNDO.reg", "Also write the file that removes the events again."},
    {"unnamed", 0, PZ_OPTION_FLAG, NULL,
     "Add the events that Arm gives no name, as EVENT_00C0 and so on."},
    PZ_OPTION_ARM_DATA,
    {0},
};

const pz_command pz_pmu_reg_command = {
    .name = "pmu reg",
    .summary = "write the registry file that gives Windows an Arm core's events",
    .operands = "CPU OUT.reg",
    .description = "Once the file is imported and the machine has rebooted, Windows Performance "
                   "Recorder and libperfzone can count the events by name.\n\n"
                   "CPU is a name in any letter case, or a MIDR in hex; 'perfzone pmu list --cpus' "
                   "shows the names. A file name of - means standard output.",
    .example = "perfzone pmu reg neoverse-n1 n1.reg --undo n1-undo.reg\n"
               "perfzone pmu reg 0x413fd0c1 n1.reg",
    .options = options,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
