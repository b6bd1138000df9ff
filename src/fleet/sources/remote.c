/* SPDX-License-Identifier: MIT */
/* The source that is a server. It sends whole histograms, so its answers merge with any others. */
#include "fleet/sources/remote.h"

#include <inttypes.h>
#include <string.h>

#include "base/http_client.h"
#include "base/json_tree.h"
#include "fleet/sources/sources.h"
#include "fleet/summaries/database.h"

enum {
    SURVEY_SECONDS = 70,
    EXPLAIN_SECONDS = 30,
    SURVEY_FORMAT = 1
};

typedef struct server {
    pz_source source;
    char *url, *token;
} server;

static void write_member(const pz_member *member, const char *key, pz_json *json)
{
    pz_json_object(json, key);
    pz_json_text(json, "collector", member->collector);
    pz_json_text(json, "url", member->url);
    pz_json_text(json, "session", member->session);
    pz_json_id(json, "process_id", member->process);
    pz_json_int(json, "pid", member->pid);
    pz_json_id(json, "start", member->start);
    pz_json_id(json, "end", member->end);
    pz_json_array(json, "labels");
    for (char **text = member->labels; *text; text++)
        pz_json_text(json, NULL, *text);
    pz_json_end_array(json);
    pz_json_end_object(json);
}

static void write_group(const pz_survey *survey, const pz_group *group, GHashTable *places,
                        pz_json *json)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    pz_summary_encode(&group->totals, group->slowest_call, bytes);
    g_autofree char *totals = g_base64_encode(bytes->data, bytes->len);
    pz_json_object(json, NULL);
    pz_json_text(json, "zone", group->key.zone);
    pz_json_array(json, "values");
    for (int i = 0; survey->question.by[i]; i++)
        pz_json_text(json, NULL, group->key.values[i]);
    pz_json_end_array(json);
    pz_json_id(json, "time", group->key.time);
    pz_json_uint(json, "process", GPOINTER_TO_UINT(g_hash_table_lookup(places, group->key.member)));
    pz_json_uint(json, "slowest_in",
                 GPOINTER_TO_UINT(g_hash_table_lookup(places, group->slowest_in)));
    pz_json_text(json, "totals", totals);
    pz_json_end_object(json);
}

static void write_lacks(const pz_survey *survey, pz_json *json)
{
    pz_json_array(json, "lacks");
    for (guint i = 0; i < survey->lacks->len; i++) {
        const pz_lack *lack = &g_array_index(survey->lacks, pz_lack, i);
        pz_json_object(json, NULL);
        pz_json_text(json, "cause", pz_lack_cause_name(lack->cause));
        pz_json_text(json, "message", lack->message);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

void pz_survey_json(const pz_survey *survey, pz_json *json)
{
    pz_json_int(json, "format", SURVEY_FORMAT);
    pz_json_id(json, "since", survey->question.since);
    pz_json_id(json, "until", survey->question.until);
    pz_json_id(json, "step", survey->question.step);
    pz_json_id(json, "complete_until", survey->complete_until);
    pz_json_uint(json, "lost_events", survey->lost_events);
    pz_json_uint(json, "lossy_sessions", survey->lossy_sessions);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    pz_json_array(json, "processes");
    for (guint i = 0; i < survey->members->len; i++) {
        g_hash_table_insert(places, survey->members->pdata[i], GUINT_TO_POINTER(i + 1));
        write_member(survey->members->pdata[i], NULL, json);
    }
    pz_json_end_array(json);
    pz_json_array(json, "groups");
    for (guint i = 0; i < survey->groups->len; i++)
        write_group(survey, survey->groups->pdata[i], places, json);
    pz_json_end_array(json);
    write_lacks(survey, json);
}

static const pz_member *read_member(pz_source *source, const char *base, const char *collector,
                                    pz_tree *row, pz_survey *survey)
{
    pz_tree *texts = pz_tree_get(row, "labels");
    g_autofree char **labels = g_new0(char *, pz_tree_length(texts) + 1);
    for (size_t i = 0; i < pz_tree_length(texts) / 2 * 2; i++)
        labels[i] = (char *)pz_tree_text(pz_tree_item(texts, i));
    const char *url = pz_tree_text(pz_tree_get(row, "url"));
    return pz_survey_admit(
        survey,
        &(pz_member){source, collector ? collector : pz_tree_text(pz_tree_get(row, "collector")),
                     *url ? url : base, pz_tree_text(pz_tree_get(row, "session")),
                     (uint32_t)pz_tree_int(pz_tree_get(row, "process_id")),
                     pz_tree_int(pz_tree_get(row, "pid")), labels,
                     pz_tree_int(pz_tree_get(row, "start")), pz_tree_int(pz_tree_get(row, "end"))});
}

/* `place` counts from 1, among the members from `first` on. */
static const pz_member *member_at(const pz_survey *survey, guint first, pz_tree *place)
{
    int64_t index = pz_tree_int(place);
    return index > 0 && index <= survey->members->len - first
               ? survey->members->pdata[first + index - 1]
               : NULL;
}

static bool read_group(pz_tree *row, guint first_member, pz_survey *survey)
{
    pz_group_key key = {pz_survey_text(survey, pz_tree_text(pz_tree_get(row, "zone"))),
                        .time = pz_tree_int(pz_tree_get(row, "time")),
                        .member = member_at(survey, first_member, pz_tree_get(row, "process"))};
    for (size_t i = 0; survey->question.by[i]; i++) {
        const char *value = pz_tree_text(pz_tree_item(pz_tree_get(row, "values"), i));
        key.values[i] = pz_survey_text(survey, *value ? value : NULL);
    }
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(pz_tree_text(pz_tree_get(row, "totals")), &size);
    pz_group *group = pz_survey_group(survey, &key);
    if (pz_summary_add(pz_input_of(bytes, size), &group->totals, &group->slowest_call))
        group->slowest_in = member_at(survey, first_member, pz_tree_get(row, "slowest_in"));
    return group->totals.count && !key.member == !survey->question.by_process;
}

static void read_lacks(pz_tree *tree, pz_survey *survey)
{
    pz_tree *lacks = pz_tree_get(tree, "lacks");
    for (size_t i = 0; i < pz_tree_length(lacks); i++) {
        pz_tree *lack = pz_tree_item(lacks, i);
        pz_survey_lack(survey, pz_lack_cause_named(pz_tree_text(pz_tree_get(lack, "cause"))), "%s",
                       pz_tree_text(pz_tree_get(lack, "message")));
    }
}

static bool read_survey(server *self, pz_tree *tree, pz_survey *survey)
{
    int64_t step = pz_tree_int(pz_tree_get(tree, "step"));
    if (pz_tree_int(pz_tree_get(tree, "format")) != SURVEY_FORMAT || step < survey->question.step)
        return false;
    survey->question.since = CLAMP(pz_tree_int(pz_tree_get(tree, "since")), 0, PZ_WALL_TIME_MAX);
    survey->question.until = CLAMP(pz_tree_int(pz_tree_get(tree, "until")), 0, PZ_WALL_TIME_MAX);
    survey->question.step = step;
    pz_survey_note_delay(survey, pz_tree_int(pz_tree_get(tree, "complete_until")));
    survey->lost_events += (uint64_t)pz_tree_int(pz_tree_get(tree, "lost_events"));
    survey->lossy_sessions += (uint64_t)pz_tree_int(pz_tree_get(tree, "lossy_sessions"));

    guint first_member = survey->members->len;
    pz_tree *members = pz_tree_get(tree, "processes"), *groups = pz_tree_get(tree, "groups");
    for (size_t i = 0; i < pz_tree_length(members); i++)
        read_member(&self->source, self->url, NULL, pz_tree_item(members, i), survey);
    for (size_t i = 0; i < pz_tree_length(groups); i++)
        if (!read_group(pz_tree_item(groups, i), first_member, survey))
            return false;
    read_lacks(tree, survey);
    return true;
}

static GString *url_for(const char *base, const char *route, const pz_question *question)
{
    GString *url = g_string_new(NULL);
    g_string_printf(url, "%s/api/v1/fleet/%s", base, route);
    if (question->since)
        pz_url_add(url, "since", "@%" PRId64 ".%09" PRId64, question->since / PZ_SECOND_NS,
                   question->since % PZ_SECOND_NS);
    pz_url_add(url, "until", "@%" PRId64 ".%09" PRId64, question->until / PZ_SECOND_NS,
               question->until % PZ_SECOND_NS);
    pz_url_add(url, "kind", "%s", pz_call_kind_name(question->kind));
    if (question->zone)
        pz_url_add(url, "name", "%s", question->zone);
    for (const pz_condition *each = question->where; each->name; each++)
        for (char **value = each->values; *value; value++)
            pz_url_add(url, "where", "%s=%s", each->name, *value);
    return url;
}

static pz_status get(const char *base, const pz_http_request *request, GString *answer,
                     pz_error *err)
{
    int code;
    PZ_TRY(pz_http_send(request, &code, answer, err));
    if (code == 200)
        return PZ_OK;
    if (code == 401)
        return pz_fail(err, PZ_ERR_PERMISSION, "%s wants %s token: set PERFZONE_READ_TOKEN", base,
                       request->token ? "another" : "a");
    g_autoptr(pz_tree) tree = pz_tree_parse(answer->str);
    const char *message = pz_tree_text(pz_tree_get(pz_tree_get(tree, "error"), "message"));
    if (!*message)
        return pz_fail(err, PZ_ERR_IO, "%s answered with status %d; is it a perfzone server?", base,
                       code);
    return pz_fail(err, code == 400 ? PZ_ERR_ARGUMENT : PZ_ERR_IO, "%s: %s", base, message);
}

static pz_status survey_server(pz_source *source, pz_survey *survey, pz_error *err)
{
    server *self = (server *)source;
    const pz_question *question = &survey->question;
    g_autoptr(GString) url = url_for(self->url, "survey", question), answer = g_string_new(NULL);
    for (char *const *pattern = question->zones; pattern && *pattern; pattern++)
        pz_url_add(url, "zones", "%s", *pattern);
    for (const char *const *name = question->by; *name; name++)
        pz_url_add(url, "by", "%s", *name);
    pz_url_add(url, "step", "%" PRId64, question->step);
    pz_url_add(url, "groups", "%s",
               question->only_processes ? "none"
               : question->by_process   ? "processes"
                                        : "merged");
    PZ_TRY(get(self->url,
               &(pz_http_request){url->str, self->token, .timeout_seconds = SURVEY_SECONDS,
                                  .progress = question->progress},
               answer, err));
    g_autoptr(pz_tree) tree = pz_tree_parse(answer->str);
    if (!read_survey(self, tree, survey))
        return pz_fail(err, PZ_ERR_FORMAT, "%s is not a perfzone server of this release",
                       self->url);
    return PZ_OK;
}

pz_status pz_server_explain(const char *base, const char *token, const pz_member *member,
                            const pz_question *question, int64_t over, GString *json, pz_error *err)
{
    g_autoptr(GString) url = url_for(base, "explain", question);
    pz_url_add(url, "collector", "%s", member->collector);
    pz_url_add(url, "session", "%s", member->session);
    pz_url_add(url, "process", "%u", member->process);
    pz_url_add(url, "over", "%" PRId64, over);
    g_autoptr(GString) answer = g_string_new(NULL);
    PZ_TRY(get(base,
               &(pz_http_request){url->str, token, .timeout_seconds = EXPLAIN_SECONDS,
                                  .progress = question->progress},
               answer, err));
    g_autoptr(pz_tree) tree = pz_tree_parse(answer->str);
    g_string_append(json, pz_tree_text(pz_tree_get(tree, "why")));
    return PZ_OK;
}

static pz_status explain(pz_source *source, const pz_member *member, const pz_question *question,
                         int64_t over, GString *json, pz_error *err)
{
    const server *self = (server *)source;
    return pz_server_explain(self->url, self->token, member, question, over, json, err);
}

pz_status pz_lookup_read_wanted(char *const *texts, pz_lookup *lookup, pz_error *err)
{
    for (; *texts; texts++) {
        g_auto(GStrv) parts = g_strsplit(*texts, ",", 3);
        pz_wanted_trace wanted;
        if (lookup->wanted_count == PZ_LOOKUP_TRACES_MAX || g_strv_length(parts) != 3 ||
            !g_ascii_string_to_signed(parts[1], 10, -PZ_TIME_MAX, PZ_WALL_TIME_MAX, &wanted.since,
                                      NULL) ||
            !g_ascii_string_to_signed(parts[2], 10, 0, PZ_WALL_TIME_MAX, &wanted.until, NULL))
            return pz_fail(err, PZ_ERR_ARGUMENT, "give trace=ID,SINCE,UNTIL at most %d times",
                           PZ_LOOKUP_TRACES_MAX);
        g_strlcpy(wanted.trace_id, parts[0], sizeof wanted.trace_id);
        lookup->wanted[lookup->wanted_count++] = wanted;
    }
    return PZ_OK;
}

void pz_lookup_json(const pz_lookup *lookup, pz_json *json)
{
    pz_json_array(json, "calls");
    for (guint i = 0; i < lookup->calls->len; i++) {
        const pz_joined_call *call = &g_array_index(lookup->calls, pz_joined_call, i);
        pz_json_object(json, NULL);
        write_member(call->member, "process", json);
        pz_json_text(json, "zone", call->zone);
        pz_json_id(json, "id", call->id);
        pz_json_id(json, "duration", call->duration);
        pz_json_id(json, "start", call->start);
        pz_json_text(json, "trace_id", call->ids.trace_id);
        pz_json_text(json, "span_id", call->ids.span_id);
        pz_json_text(json, "parent_span_id", call->ids.parent_span_id);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    write_lacks(lookup->survey, json);
}

static void read_ids(pz_tree *row, pz_trace_context_ids *ids)
{
    g_strlcpy(ids->trace_id, pz_tree_text(pz_tree_get(row, "trace_id")), sizeof ids->trace_id);
    g_strlcpy(ids->span_id, pz_tree_text(pz_tree_get(row, "span_id")), sizeof ids->span_id);
    g_strlcpy(ids->parent_span_id, pz_tree_text(pz_tree_get(row, "parent_span_id")),
              sizeof ids->parent_span_id);
}

pz_status pz_server_look_up(pz_source *source, const char *base, const char *token,
                            const char *collector, pz_lookup *lookup, pz_error *err)
{
    pz_survey *survey = lookup->survey;
    g_autoptr(GString) url = g_string_new(base), answer = g_string_new(NULL);
    g_string_append(url, collector ? "/api/v1/fleet/joined?own=1" : "/api/v1/fleet/joined");
    for (int i = 0; i < lookup->wanted_count; i++)
        pz_url_add(url, "trace", "%s,%" PRId64 ",%" PRId64, lookup->wanted[i].trace_id,
                   lookup->wanted[i].since, lookup->wanted[i].until);
    PZ_TRY(get(base,
               &(pz_http_request){url->str, token, .timeout_seconds = EXPLAIN_SECONDS,
                                  .progress = survey->question.progress},
               answer, err));

    g_autoptr(pz_tree) tree = pz_tree_parse(answer->str);
    pz_tree *calls = pz_tree_get(tree, "calls");
    for (size_t i = 0; i < pz_tree_length(calls); i++) {
        pz_tree *row = pz_tree_item(calls, i);
        pz_joined_call call = {
            read_member(source, base, collector, pz_tree_get(row, "process"), survey),
            pz_survey_text(survey, pz_tree_text(pz_tree_get(row, "zone"))),
            pz_tree_int(pz_tree_get(row, "id")), pz_tree_time(pz_tree_get(row, "duration")),
            pz_tree_time(pz_tree_get(row, "start"))};
        read_ids(row, &call.ids);
        g_array_append_val(lookup->calls, call);
    }
    read_lacks(tree, survey);
    return PZ_OK;
}

static pz_status look_up(pz_source *source, pz_lookup *lookup, pz_error *err)
{
    const server *self = (server *)source;
    return pz_server_look_up(source, self->url, self->token, NULL, lookup, err);
}

static void free_server(pz_source *source)
{
    g_free(((server *)source)->url);
    g_free(((server *)source)->token);
    g_free(source);
}

pz_status pz_server_source_new(const char *url, const char *token, pz_source **out, pz_error *err)
{
    server self = {{survey_server, explain, look_up, free_server}, pz_url_base(url)};
    if (!self.url)
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "a server's URL is http://HOST:PORT or https://HOST:PORT");
    self.token = pz_url_parameter(url, "token");
    if (!self.token && token && *token)
        self.token = g_strdup(token);
    *out = g_memdup2(&self, sizeof self);
    if (!self.token || !strpbrk(self.token, "\r\n"))
        return PZ_OK;
    g_clear_pointer(out, free_server);
    return pz_fail(err, PZ_ERR_ARGUMENT, "the token has a line break in it");
}
