/* SPDX-License-Identifier: MIT */
/* `perfzone pmu list --cpu`: the events of an Arm core, and the cores that are known. */
#include "cli/pmu/cpu.h"

#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "cli/term/table.h"
#include "pmu/arm_cpu.h"

static void write_facts(pz_json *json, const pz_arm_cpu *cpu)
{
    g_autofree char *id = cpu->cpu_id ? g_strdup_printf("%#x", cpu->cpu_id) : NULL;
    pz_json_text(json, "cpu", cpu->name);
    pz_json_text(json, "cpu_id", id);
    if (cpu->counters)
        pz_json_uint(json, "counters", cpu->counters);
    else
        pz_json_null(json, "counters");
}

static void write_events(const pz_arm_cpu *cpu, const char *filter)
{
    g_autoptr(pz_json) json = pz_json_to_file(stdout, true);
    pz_json_document(json);
    write_facts(json, cpu);
    pz_json_array(json, "events");
    for (guint i = 0; i < cpu->events->len; i++) {
        const pz_arm_cpu_event *event = &g_array_index(cpu->events, pz_arm_cpu_event, i);
        if (!strcasestr(event->name, filter))
            continue;
        pz_json_object(json, NULL);
        pz_json_text(json, "name", event->unnamed ? NULL : event->name);
        pz_json_uint(json, "code", event->code);
        pz_json_text(json, "description", event->description);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    pz_json_end_object(json);
}

static void print_events(const pz_arm_cpu *cpu, const char *filter, bool described)
{
    g_autoptr(pz_table) table = pz_table_new(described ? "event,code,description" : "event,code");
    for (guint i = 0; i < cpu->events->len; i++) {
        const pz_arm_cpu_event *event = &g_array_index(cpu->events, pz_arm_cpu_event, i);
        if (!strcasestr(event->name, filter))
            continue;
        pz_table_text(table, event->unnamed ? "(no name)" : event->name);
        pz_table_cell(table, "0x%04x", event->code);
        if (described)
            pz_table_text(table, event->description ? event->description : "");
    }
    pz_table_print(table);
}

static pz_status list_cpus(const char *data_dir, bool as_json, pz_error *err)
{
    g_autoptr(GPtrArray) names = NULL;
    PZ_TRY(pz_arm_cpu_names(data_dir, &names, err));
    g_autoptr(GPtrArray) cpus = g_ptr_array_new_with_free_func((GDestroyNotify)pz_arm_cpu_free);
    for (guint i = 0; i < names->len; i++) {
        pz_arm_cpu *cpu;
        PZ_TRY(pz_arm_cpu_load(names->pdata[i], data_dir, &cpu, err));
        g_ptr_array_add(cpus, cpu);
    }

    if (as_json) {
        g_autoptr(pz_json) json = pz_json_to_file(stdout, true);
        pz_json_document(json);
        pz_json_array(json, "cpus");
        for (guint i = 0; i < cpus->len; i++) {
            pz_json_object(json, NULL);
            write_facts(json, cpus->pdata[i]);
            pz_json_end_object(json);
        }
        pz_json_end_array(json);
        pz_json_end_object(json);
        return PZ_OK;
    }
    g_autoptr(pz_table) table = pz_table_new("cpu,id,>counters,>events");
    for (guint i = 0; i < cpus->len; i++) {
        const pz_arm_cpu *cpu = cpus->pdata[i];
        pz_table_text(table, cpu->name);
        pz_table_cell(table, cpu->cpu_id ? "%#x" : "-", cpu->cpu_id);
        pz_table_cell(table, cpu->counters ? "%u" : "-", cpu->counters);
        pz_table_cell(table, "%u", cpu->events->len);
    }
    pz_table_print(table);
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
    if (as_json)
        write_events(cpu, filter);
    else
        print_events(cpu, filter, data_dir != NULL);
    return PZ_EXIT_OK;
}
