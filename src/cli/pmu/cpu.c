/* SPDX-License-Identifier: MIT */
/* `perfzone pmu list --cpu`: the events of an Arm core, and the cores that are known. */
#include "cli/pmu/cpu.h"

#include <string.h>

#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "pmu/arm_cpu.h"

/* clang-format off */
#define CPU_COLUMNS(cpu, id, counters)                                                             \
    {"cpu", PZ_CELL_TEXT, 0, cpu}, {"cpu_id", PZ_CELL_TEXT, 0, id, .nullable = true},              \
    {"counters", PZ_CELL_INT, 0, counters, .nullable = true}
/* clang-format on */

static void put_cpu(pz_result *rows, const pz_arm_cpu *cpu)
{
    g_autofree char *id = cpu->cpu_id ? g_strdup_printf("%#x", cpu->cpu_id) : NULL;
    PZ_PUT(rows, cpu->name, id, PZ_KNOWN(cpu->counters, cpu->counters));
}

static const pz_row_type event_row = PZ_ROW_TYPE(
    "ArmEvent", {"name", PZ_CELL_TEXT, .title = "event", .nullable = true, .if_null = "(no name)"},
    {"code", PZ_CELL_INT, .title = "code"},
    {"description", PZ_CELL_TEXT, .title = "description", .nullable = true, .if_null = ""});
static const pz_row_type events_answer = PZ_ROW_TYPE("ArmEvents", CPU_COLUMNS(NULL, NULL, NULL),
                                                     {"events", PZ_CELL_TABLE, 0, "", &event_row});

static void list_events(const pz_arm_cpu *cpu, const char *filter, bool as_json)
{
    g_autoptr(pz_result) answer = pz_result_new(&events_answer, NULL);
    put_cpu(answer, cpu);
    pz_result *rows = pz_result_nest(answer);
    for (guint i = 0; i < cpu->events->len; i++) {
        const pz_arm_cpu_event *event = &g_array_index(cpu->events, pz_arm_cpu_event, i);
        if (!strcasestr(event->name, filter))
            continue;
        PZ_PUT(rows, event->unnamed ? NULL : event->name, event->code);
        pz_result_label(rows, "0x%04x", event->code);
        PZ_PUT(rows, event->description);
    }
    pz_print_answer(answer, as_json, SIZE_MAX);
}

static const pz_row_type cpu_row = PZ_ROW_TYPE("ArmCpu", CPU_COLUMNS("cpu", "id", "counters"),
                                               {NULL, PZ_CELL_INT, .title = "events"});
static const pz_row_type cpus_answer =
    PZ_ROW_TYPE("ArmCpus", {"cpus", PZ_CELL_TABLE, 0, "", &cpu_row});

static pz_status list_cpus(const char *data_dir, bool as_json, pz_error *err)
{
    g_autoptr(GPtrArray) names = NULL;
    PZ_TRY(pz_arm_cpu_names(data_dir, &names, err));
    g_autoptr(pz_result) answer = pz_result_new(&cpus_answer, NULL);
    pz_result *rows = pz_result_nest(answer);
    for (guint i = 0; i < names->len; i++) {
        g_autoptr(pz_arm_cpu) cpu = NULL;
        PZ_TRY(pz_arm_cpu_load(names->pdata[i], data_dir, &cpu, err));
        put_cpu(rows, cpu);
        PZ_PUT(rows, cpu->events->len);
    }
    pz_print_answer(answer, as_json, SIZE_MAX);
    return PZ_OK;
}

int pz_cli_pmu_list_cpu(const pz_args *args)
{
    const char *data_dir = pz_args_text(args, "data", NULL);
    const char *wanted = pz_args_text(args, "cpu", NULL);
    const char *filter = pz_args_operands(args)[0] ? pz_args_operands(args)[0] : "";
    bool as_json = pz_args_has(args, "json");
    pz_error err;
    if (!wanted)
        return list_cpus(data_dir, as_json, &err) == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);

    g_autoptr(pz_arm_cpu) cpu = NULL;
    if (pz_arm_cpu_load(wanted, data_dir, &cpu, &err) != PZ_OK)
        return pz_say_failure(&err);
    list_events(cpu, filter, as_json);
    return PZ_EXIT_OK;
}
