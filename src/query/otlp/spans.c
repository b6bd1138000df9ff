/* SPDX-License-Identifier: MIT */
/*
 * A span's parent is the nearest zone around it that goes out too. Its trace is that of the nearest
 * zone that joined one. With none, the outermost zone that goes out begins a trace.
 */
#include "query/otlp/spans.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "formats/otlp/fields.h"
#include "query/calls/trace_context.h"
#include "query/names.h"
#include "store/labels.h"
#include "store/span.h"

enum {
    KIND_INTERNAL = 1
};

static XXH128_hash_t hash_call(const pz_otlp_request *request, int64_t call)
{
    pz_trace *trace = request->choice->trace;
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const char *host = pz_catalog_property(catalog, "host");
    const int64_t key[] = {pz_trace_describe(trace)->wall_start_ns,
                           pz_catalog_process(catalog, request->process)->pid, call};
    return XXH3_128bits_withSeed(key, sizeof key, XXH3_64bits(host, strlen(host)));
}

static void name_span(const pz_otlp_request *request, const pz_span *call,
                      const pz_trace_context_ids *own, char out[PZ_SPAN_ID_DIGITS + 1])
{
    if (*own->span_id)
        g_strlcpy(out, own->span_id, PZ_SPAN_ID_DIGITS + 1);
    else
        g_snprintf(out, PZ_SPAN_ID_DIGITS + 1, "%016" PRIx64,
                   (uint64_t)hash_call(request, call->id).low64 | 1);
}

static pz_trace_context_ids find_ids(const pz_otlp_request *request, const pz_span *call)
{
    pz_trace *trace = request->choice->trace;
    const pz_catalog *catalog = pz_trace_catalog(trace);
    pz_trace_context_ids ids, outer_ids;
    bool is_joined = pz_span_trace_context(catalog, call, &ids);
    pz_trace_context_ids own = ids;
    name_span(request, call, &own, ids.span_id);

    /* A zone that has joined may be inside another of the same trace. */
    char nearest[PZ_SPAN_ID_DIGITS + 1] = "";
    int64_t root = call->id;
    for (int64_t id = call->parent; id;) {
        g_autofree pz_span *outer = pz_trace_find_span(trace, id);
        if (!outer || outer->parent >= id)
            break;
        bool has_joined = pz_span_trace_context(catalog, outer, &outer_ids);
        /* A request that is still open will end; a main loop may not. */
        bool will_end = !outer->flags || (has_joined && outer->flags & PZ_SPAN_UNFINISHED &&
                                          !pz_trace_describe(trace)->is_concluded);
        if (will_end && pz_otlp_is_chosen(request->choice, outer)) {
            root = id;
            if (!*nearest)
                name_span(request, outer, &outer_ids, nearest);
        }
        if (has_joined) {
            if (is_joined && (strcmp(own.trace_id, outer_ids.trace_id) != 0 ||
                              strcmp(own.parent_span_id, outer_ids.parent_span_id) != 0))
                return ids;
            memcpy(ids.trace_id, outer_ids.trace_id, sizeof ids.trace_id);
            memcpy(ids.parent_span_id, *nearest ? nearest : outer_ids.parent_span_id,
                   sizeof nearest);
            return ids;
        }
        id = outer->parent;
    }
    if (!is_joined) {
        XXH128_hash_t hash = hash_call(request, root);
        g_snprintf(ids.trace_id, sizeof ids.trace_id, "%016" PRIx64 "%016" PRIx64,
                   (uint64_t)hash.high64 | 1, (uint64_t)hash.low64);
        memcpy(ids.parent_span_id, nearest, sizeof nearest);
    }
    return ids;
}

static const char *resource_key(const char *label)
{
    static const char *const keys[][2] = {
        {"app", "service.name"}, {"build", "service.version"}, {"host", "host.name"}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (strcmp(label, keys[i][0]) == 0)
            return keys[i][1];
    return label;
}

static void begin_process(pz_otlp_request *request)
{
    const pz_catalog *catalog = pz_trace_catalog(request->choice->trace);
    const pz_process_info *process = pz_catalog_process(catalog, request->process);
    g_auto(GStrv) labels = pz_labels_of(catalog, request->process);
    pz_otlp_encoder *out = &request->out;

    pz_otlp_begin(out, PZ_OTLP_REQUEST_BATCH, NULL);
    pz_otlp_begin(out, PZ_OTLP_BATCH_RESOURCE, "resource");
    pz_otlp_begin_list(out, "attributes");
    for (char **label = labels; *label; label += 2)
        if (resource_key(*label) == *label || !pz_label_value(labels, resource_key(*label)))
            pz_otlp_text_attribute(out, PZ_OTLP_RESOURCE_ATTRIBUTE, resource_key(*label), label[1]);
    if (!pz_label_value(labels, "app") && !pz_label_value(labels, "service.name"))
        pz_otlp_text_attribute(out, PZ_OTLP_RESOURCE_ATTRIBUTE, "service.name",
                               *process->name ? process->name : "unknown_service");
    pz_otlp_int_attribute(out, PZ_OTLP_RESOURCE_ATTRIBUTE, "process.pid", process->pid);
    pz_otlp_end_list(out);
    pz_otlp_end(out);

    pz_otlp_begin_list(out, "scopeSpans");
    pz_otlp_begin(out, PZ_OTLP_BATCH_GROUP, NULL);
    pz_otlp_begin(out, PZ_OTLP_GROUP_SCOPE, "scope");
    pz_otlp_text(out, PZ_OTLP_SCOPE_NAME, "name", "perfzone", strlen("perfzone"));
    pz_otlp_end(out);
    pz_otlp_begin_list(out, "spans");
}

static void end_process(pz_otlp_encoder *out)
{
    pz_otlp_end_list(out);
    pz_otlp_end(out);
    pz_otlp_end_list(out);
    pz_otlp_end(out);
}

static void put_arguments(pz_otlp_encoder *out, const pz_span *call, const pz_site_info *site,
                          bool is_joined)
{
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count = pz_span_arguments(call, site, values);
    for (uint32_t i = 0; i < count; i++) {
        const pz_parameter *parameter = &site->parameters[i];
        /* Keys must differ, so the last of a name holds. */
        if (parameter->type <= PZ_VALUE_POINTER && pz_site_parameter(site, parameter->name) == i &&
            !(is_joined && pz_is_trace_context_argument(parameter->name)) &&
            (parameter->type != PZ_VALUE_STRING || values[i].string.text))
            pz_otlp_attribute(out, PZ_OTLP_SPAN_ATTRIBUTE, parameter->name, parameter->type,
                              &values[i]);
    }
}

static void put_attributes(pz_otlp_request *request, const pz_span *call)
{
    const pz_catalog *catalog = pz_trace_catalog(request->choice->trace);
    const pz_site_info *site = pz_catalog_site(catalog, call->site);
    const pz_track_info *thread = pz_catalog_track(catalog, pz_span_track(call->id));
    g_autofree char *url =
        g_strdup_printf("%s/#/%s/timeline?call=%" PRId64, request->choice->options->url,
                        request->session, call->id);
    pz_otlp_encoder *out = &request->out;
    pz_trace_context_ids ids;

    pz_otlp_begin_list(out, "attributes");
    pz_otlp_text_attribute(out, PZ_OTLP_SPAN_ATTRIBUTE, "perfzone.url", url);
    put_arguments(out, call, site, pz_span_trace_context(catalog, call, &ids));
    pz_otlp_text_attribute(out, PZ_OTLP_SPAN_ATTRIBUTE, "code.function.name", site->function);
    pz_otlp_text_attribute(out, PZ_OTLP_SPAN_ATTRIBUTE, "code.file.path", site->file);
    pz_otlp_int_attribute(out, PZ_OTLP_SPAN_ATTRIBUTE, "code.line.number", site->line);
    pz_otlp_text_attribute(out, PZ_OTLP_SPAN_ATTRIBUTE, "thread.name", thread->name);
    pz_otlp_int_attribute(out, PZ_OTLP_SPAN_ATTRIBUTE, "thread.id", thread->tid);
    pz_otlp_end_list(out);
}

void pz_otlp_request_begin(pz_otlp_request *request, const pz_otlp_choice *choice)
{
    const pz_trace_info *info = pz_trace_describe(choice->trace);
    g_autofree char *name = g_path_get_basename(info->path);
    if (g_str_has_suffix(name, ".pz"))
        name[strlen(name) - strlen(".pz")] = '\0';

    request->choice = choice;
    request->session = g_uri_escape_string(name, NULL, false);
    request->origin_ns = pz_trace_wall_origin(choice->trace);
    request->spans = 0;
    pz_otlp_begin(&request->out, 0, NULL);
    pz_otlp_begin_list(&request->out, "resourceSpans");
}

void pz_otlp_request_add(pz_otlp_request *request, const pz_span *call)
{
    const pz_catalog *catalog = pz_trace_catalog(request->choice->trace);
    const char *zone = pz_catalog_site(catalog, call->site)->name;
    uint32_t process = pz_catalog_track(catalog, pz_span_track(call->id))->process;
    pz_otlp_encoder *out = &request->out;

    if (request->spans && process != request->process)
        end_process(out);
    if (!request->spans++ || process != request->process) {
        request->process = process;
        begin_process(request);
    }
    pz_trace_context_ids ids = find_ids(request, call);
    pz_otlp_begin(out, PZ_OTLP_GROUP_SPAN, NULL);
    pz_otlp_id(out, PZ_OTLP_SPAN_TRACE_ID, "traceId", ids.trace_id);
    pz_otlp_id(out, PZ_OTLP_SPAN_ID, "spanId", ids.span_id);
    if (*ids.parent_span_id)
        pz_otlp_id(out, PZ_OTLP_SPAN_PARENT_ID, "parentSpanId", ids.parent_span_id);
    pz_otlp_text(out, PZ_OTLP_SPAN_NAME, "name", zone, strlen(zone));
    pz_otlp_enum(out, PZ_OTLP_SPAN_KIND, "kind", KIND_INTERNAL);
    pz_otlp_time(out, PZ_OTLP_SPAN_START, "startTimeUnixNano", request->origin_ns + call->start);
    pz_otlp_time(out, PZ_OTLP_SPAN_END, "endTimeUnixNano", request->origin_ns + pz_span_end(call));
    put_attributes(request, call);
    pz_otlp_end(out);
}

GByteArray *pz_otlp_request_finish(pz_otlp_request *request)
{
    if (request->spans)
        end_process(&request->out);
    pz_otlp_end_list(&request->out);
    g_clear_pointer(&request->session, g_free);
    return pz_otlp_finish(&request->out);
}

pz_status pz_export_otlp(pz_trace *trace, const pz_selection *selection,
                         const pz_otlp_options *options, FILE *file, uint64_t *spans, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    if (pz_trace_describe(trace)->unit != PZ_UNIT_NANOSECONDS)
        return pz_fail(err, PZ_ERR_UNSUPPORTED, "this trace has no times, which OTLP needs");
    g_auto(pz_otlp_choice) choice = {0};
    PZ_TRY(pz_otlp_choose(trace, options, &choice, err));

    g_autoptr(pz_json) json = pz_json_to_file(file, false);
    pz_otlp_request request = {{json}};
    pz_status status = PZ_OK;
    pz_otlp_request_begin(&request, &choice);
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog) && status == PZ_OK; id++) {
        if (pz_catalog_track(catalog, id)->kind != PZ_KIND_ZONE)
            continue;
        g_autoptr(pz_scan) scan =
            pz_otlp_scan(&choice, id, selection->from, selection->to, selection->progress);
        for (const pz_span *call; !ferror(file) && (call = pz_scan_next(scan));)
            if (pz_otlp_is_chosen(&choice, call))
                pz_otlp_request_add(&request, call);
        status = pz_scan_status(scan, err);
    }
    pz_otlp_request_finish(&request);
    *spans = request.spans;
    return status;
}
