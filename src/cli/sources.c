/* SPDX-License-Identifier: MIT */
/* From the words on a command line to sources and a question. */
#include "cli/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/http_client.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "fleet/sources/reading.h"
#include "fleet/sources/sources.h"
#include "fleet/summaries/database.h"
#include "store/labels.h"

int pz_cli_read_question(const pz_args *args, pz_cli_question *asked)
{
    pz_error err;
    if (pz_conditions_parse(pz_args_list(args, "where"), &asked->where, &err) != PZ_OK)
        return pz_args_misuse(args, "--where: %s", err.message);
    if (pz_question_init(&asked->question, asked->where, pz_args_list(args, "by"),
                         pz_args_text(args, "since", NULL), pz_args_text(args, "until", NULL),
                         &err) != PZ_OK)
        return pz_args_misuse(args, "%s", err.message);
    return PZ_EXIT_OK;
}

void pz_cli_question_clear(pz_cli_question *asked)
{
    pz_conditions_free(asked->where);
    g_clear_pointer(&asked->threads, g_array_unref);
}

bool pz_cli_names_many_traces(const char *word)
{
    g_autoptr(GDir) folder = g_dir_open(word, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (g_str_has_suffix(name, ".pz") || strcmp(name, PZ_SUMMARIES_FILE) == 0 ||
            strcmp(name, "symbols") == 0)
            return true;
    return pz_is_url(word);
}

bool pz_cli_is_label(const pz_trace *trace, const char *name)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    for (uint32_t id = 1; id <= pz_catalog_process_count(catalog); id++) {
        g_auto(GStrv) labels = pz_labels_of(catalog, id);
        if (pz_label_value(labels, name))
            return true;
    }
    return false;
}

static bool has_thread(const pz_selection *selection, uint32_t thread)
{
    for (size_t i = 0; i < selection->track_count; i++)
        if (selection->tracks[i] == thread)
            return true;
    return !selection->tracks;
}

bool pz_cli_narrow(pz_cli_question *asked, pz_trace *trace, pz_selection *selection)
{
    pz_question question = asked->question;
    question.by[0] = NULL;
    const pz_trace_info *info = pz_trace_describe(trace);
    if (pz_question_has_range(&question) &&
        (info->wall_start_ns <= 0 || info->unit != PZ_UNIT_NANOSECONDS))
        return false;
    pz_selection dated = pz_select_between(trace, NULL, question.since, question.until);
    selection->from = MAX(selection->from, dated.from);
    selection->to = MAX(MIN(selection->to, dated.to), selection->from);
    if (!question.where->name)
        return true;

    g_autoptr(GArray) processes = pz_trace_processes(trace);
    g_autoptr(GHashTable) arguments = pz_trace_argument_names(trace);
    asked->threads = g_array_new(false, false, sizeof(uint32_t));
    guint chosen = 0;
    for (guint i = 0; i < processes->len; i++) {
        const pz_traced_process *process = &g_array_index(processes, pz_traced_process, i);
        pz_plan plan;
        if (pz_plan_make(&question, process->member.labels, arguments, &plan, NULL) ||
            plan.is_excluded)
            continue;
        if (chosen++ && memcmp(plan.where, asked->plan.where, sizeof plan.where) != 0)
            return false;
        asked->plan = plan;
        const GArray *threads = process->tracks[PZ_CALLS_OF_ZONES];
        for (guint k = 0; k < threads->len; k++)
            if (has_thread(selection, g_array_index(threads, uint32_t, k)))
                g_array_append_val(asked->threads, g_array_index(threads, uint32_t, k));
    }
    if (chosen < processes->len) {
        selection->tracks = (uint32_t *)asked->threads->data;
        selection->track_count = asked->threads->len;
    }
    selection->where = asked->plan.where->name ? asked->plan.where : NULL;
    return asked->threads->len > 0;
}

/* A stream is read through its index, which lies elsewhere. */
static bool add_trace(pz_source *traces, const char *word)
{
    g_autoptr(pz_trace) trace = pz_cli_open_trace(word);
    g_autofree char *name = pz_path_without_end_slash(word);
    if (trace)
        pz_traces_source_add(traces, name, pz_trace_describe(trace)->path);
    return trace != NULL;
}

static bool is_new(GHashTable *seen, const char *word)
{
    struct stat file;
    return stat(word, &file) != 0 ||
           g_hash_table_add(
               seen, g_strdup_printf("%ju %ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino));
}

int pz_cli_open_sources(const pz_args *args, char *const *words, const char *const *unfit_options,
                        GPtrArray **sources)
{
    *sources = g_ptr_array_new_with_free_func((GDestroyNotify)pz_source_free);
    for (; *unfit_options; unfit_options++)
        if (pz_args_has(args, *unfit_options))
            return pz_args_misuse(args,
                                  "--%s is for whole traces; for processes chosen by label, "
                                  "narrow with --where, --since and --until",
                                  *unfit_options);

    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pz_source *traces = NULL, *server;
    pz_error err;
    for (; *words; words++) {
        if (!is_new(seen, *words))
            continue;
        if (pz_is_url(*words)) {
            if (pz_server_source_new(*words, g_getenv("PERFZONE_READ_TOKEN"), &server, &err) !=
                PZ_OK)
                return pz_args_misuse(args, "%s", err.message);
            g_ptr_array_add(*sources, server);
        } else if (pz_cli_names_many_traces(*words)) {
            g_ptr_array_add(*sources, pz_folder_source_new(*words, false));
        } else {
            if (!traces)
                g_ptr_array_add(*sources, traces = pz_traces_source_new());
            if (!add_trace(traces, *words))
                return PZ_EXIT_FAILURE;
        }
    }
    return PZ_EXIT_OK;
}

int pz_cli_find_label(const pz_args *args, char *const *words, const pz_question *question,
                      bool *found)
{
    g_autoptr(GPtrArray) sources = NULL;
    g_autoptr(pz_survey) listing = NULL;
    pz_question everyone = {
        .until = PZ_WALL_TIME_MAX, .where = &(pz_condition){0}, .only_processes = true};
    pz_error err;
    int status = pz_cli_open_sources(args, words, (const char *[]){NULL}, &sources);
    if (status != PZ_EXIT_OK)
        return status;
    if (pz_survey_take(sources, &everyone, &listing, &err) != PZ_OK)
        return pz_say_failure(&err);
    for (guint i = 0; i < listing->members->len; i++)
        for (const char *const *name = question->by; *name; name++)
            *found |=
                pz_label_value(((pz_member *)listing->members->pdata[i])->labels, *name) != NULL;
    return PZ_EXIT_OK;
}
