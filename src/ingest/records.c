/* SPDX-License-Identifier: MIT */
/* The dispatch of records, and those that speak of the whole process. */
#include "ingest/records.h"

#include <inttypes.h>
#include <perfzone/counters.h>
#include <string.h>

#include "ingest/events.h"
#include "ingest/kinds/gaps.h"
#include "ingest/kinds/late_counters.h"
#include "ingest/kinds/locks.h"
#include "ingest/kinds/samples.h"
#include "ingest/kinds/series.h"
#include "ingest/kinds/waits.h"
#include "ingest/kinds/window.h"
#include "ingest/names/modules.h"
#include "ingest/names/naming.h"
#include "ingest/names/sites.h"
#include "ingest/observed.h"
#include "store/labels.h"
#include "store/missing.h"
#include "store/properties.h"

#define DRIFT_PERIOD_NS INT64_C(10000000000)

/* A trace's clock is never corrected, so over days it parts from the time of day. */
static void note_drift(pz_ingest *ingest, const pz_clock_record *sample)
{
    const int64_t step_ns = 5000000; /* more than a pause between reading the two clocks */
    const char *noted =
        pz_catalog_property(pz_writer_catalog(ingest->writer), PZ_PROPERTY_WALL_DRIFT);
    uint64_t drift = sample->wall_ns - (sample->monotonic_ns - ingest->facts->origin_ns) -
                     (uint64_t)pz_writer_describe(ingest->writer).wall_start_ns;
    int64_t change = (int64_t)(drift - (uint64_t)g_ascii_strtoll(noted, NULL, 10));
    if (change > -step_ns && change < step_ns)
        return;
    g_autofree char *text = g_strdup_printf("%" PRId64, (int64_t)drift);
    pz_writer_set_property(ingest->writer, PZ_PROPERTY_WALL_DRIFT, text);
}

/* The first sample of a stream places it on the trace's time line. */
static void add_clock(pz_stream *stream, const pz_clock_record *sample)
{
    pz_ingest *ingest = stream->parts.ingest;
    pz_ingest_facts *facts = ingest->facts;
    if (!facts->has_origin) {
        uint64_t asked = ingest->options.start_monotonic_ns;
        facts->has_origin = true;
        facts->origin_ns = asked && asked < sample->monotonic_ns ? asked : sample->monotonic_ns;
        if (sample->wall_ns)
            pz_writer_set_wall_start(
                ingest->writer,
                (int64_t)(sample->wall_ns - (sample->monotonic_ns - facts->origin_ns)));
    }
    if (sample->wall_ns && stream->clock.count > 0 &&
        pz_clock_from_monotonic(&stream->clock, sample->monotonic_ns) / DRIFT_PERIOD_NS >
            stream->clock.samples[stream->clock.count - 1].time / DRIFT_PERIOD_NS)
        note_drift(ingest, sample);
    if (stream->clock.count == 0) {
        /* Moving a process keeps its durations true; holding its times at 0 would not. */
        stream->clock.origin_ns = MIN(facts->origin_ns, sample->monotonic_ns);
        if (sample->monotonic_ns < facts->origin_ns)
            pz_ingest_notice(ingest,
                             "a process that began %" PRIu64 " ns before the trace is shown that "
                             "much later",
                             facts->origin_ns - sample->monotonic_ns);
        stream->latest = pz_clock_from_monotonic(&stream->clock, sample->monotonic_ns);
    }
    if (pz_clock_add(&stream->clock, sample->ticks, sample->monotonic_ns))
        pz_ingest_notice(ingest, "the timestamp counter jumped, as when a machine sleeps; time "
                                 "spent asleep is left out");
    stream->parts.line = (pz_clock_line){0};
}

static void set_property(pz_stream *stream, const char *key, const char *value, bool replace)
{
    if (*value && (replace || !*pz_catalog_property(pz_stream_catalog(stream), key)))
        pz_writer_set_property(pz_stream_writer(stream), key, value);
}

/* The trace is named for the first process with a runtime, not for a shell that started it. */
static bool names_the_trace(const pz_stream *stream)
{
    return stream->process == stream->parts.ingest->facts->earlier_processes + 1;
}

static const char *or_else(const char *text, const char *otherwise)
{
    return text && *text ? text : otherwise;
}

/* Labels named app, build and host take the place of the process's own. `*labels` holds them. */
static pz_process_record apply_labels(pz_ingest *ingest, pz_process_record record, GStrv *labels)
{
    if (record.is_observed) {
        record.app = or_else(ingest->options.app, record.app);
        record.build = or_else(ingest->options.build, record.build);
        record.labels = or_else(ingest->options.labels, record.labels);
    }
    bool is_clean;
    *labels = pz_labels_parse(record.labels, &is_clean);
    if (!is_clean)
        pz_ingest_notice(ingest, "PERFZONE_LABELS has a part that is not NAME=VALUE: %.200s",
                         record.labels);
    record.app = or_else(pz_label_value(*labels, "app"), record.app);
    record.build = or_else(pz_label_value(*labels, "build"), record.build);
    record.host = or_else(pz_label_value(*labels, "host"), record.host);
    return record;
}

static void begin_process(pz_stream *stream, const pz_process_record *sent)
{
    pz_ingest *ingest = stream->parts.ingest;
    g_auto(GStrv) labels = NULL;
    const pz_process_record labelled = apply_labels(ingest, *sent, &labels), *record = &labelled;
    pz_saved_map *pids = &ingest->maps[PZ_MAP_PIDS];
    const uint32_t *parent = pz_saved_map_find(pids, PZ_KEY(0, record->parent_pid));
    pz_process_info info = {.id = pz_observed_find_process(ingest, record),
                            .parent = parent ? *parent : 0,
                            .pid = (int64_t)record->pid,
                            .name = record->app,
                            .command = record->command,
                            .build = record->build,
                            .labels = record->labels};
    stream->is_observed = record->is_observed != 0;
    stream->process =
        info.id && stream->is_observed ? info.id : pz_writer_define_process(ingest->writer, &info);
    pz_observed_note_process(stream, record);
    if (stream->is_observed)
        ingest->facts->totals.streams--;
    else if (ingest->facts->totals.streams == 1)
        ingest->facts->earlier_processes = stream->process - 1;
    *(uint32_t *)pz_saved_map_put(pids, PZ_KEY(0, record->pid), sizeof(uint32_t)) = stream->process;
    ingest->facts->defined_bytes += sizeof info + strlen(info.name) + strlen(info.command) +
                                    strlen(info.build) + strlen(info.labels);

    if (names_the_trace(stream)) {
        bool replaces = !stream->is_observed && ingest->facts->totals.streams == 1 &&
                        (info.id || stream->process > 1);
        set_property(stream, "app", record->app, replaces);
        set_property(stream, "build", record->build, !stream->is_observed);
        set_property(stream, "host", record->host, !stream->is_observed);
        set_property(stream, "labels", record->labels, !stream->is_observed);
        set_property(stream, "command", record->command, replaces);
        set_property(stream, "system", record->system, false);
    }
    add_clock(stream, &(pz_clock_record){record->start_ticks, record->start_monotonic_ns,
                                         record->start_wall_ns});
}

static void rename_process(pz_stream *stream, const pz_app_record *record)
{
    if (!pz_ingest_has_room(stream->parts.ingest))
        return;
    pz_process_info info = *pz_catalog_process(pz_stream_catalog(stream), stream->process);
    g_auto(GStrv) labels = pz_labels_parse(info.labels, NULL);
    info.name = or_else(pz_label_value(labels, "app"), or_else(record->app, info.name));
    info.build = or_else(pz_label_value(labels, "build"), or_else(record->build, info.build));
    pz_writer_define_process(pz_stream_writer(stream), &info);
    stream->parts.ingest->facts->defined_bytes +=
        sizeof info + strlen(info.name) + strlen(info.command) + strlen(info.build);
    if (names_the_trace(stream)) {
        set_property(stream, "app", info.name, true);
        set_property(stream, "build", info.build, true);
    }
}

static void define_counter(pz_stream *stream, const pz_counter_record *record)
{
    if (record->index >= G_N_ELEMENTS(stream->counters))
        return;
    const pz_catalog *catalog = pz_stream_catalog(stream);
    uint32_t id = pz_catalog_counter_count(catalog);
    while (id > 0 && strcmp(pz_catalog_counter(catalog, id)->name, record->name) != 0)
        id--;
    if (id == 0) {
        const char *reason = *record->reason ? record->reason : "it could not be counted";
        pz_counter_info info = {.name = record->name,
                                .problem = record->status > PZ_COUNT_ESTIMATED ? reason : ""};
        id = pz_writer_define_counter(pz_stream_writer(stream), &info);
    }
    if (id == 0)
        pz_ingest_notice(stream->parts.ingest, "counters past the first %d were left out",
                         PZ_TRACE_COUNTERS_MAX);
    stream->counters[record->index] = (uint8_t)id;
}

static void add_self(pz_stream *stream, const pz_self_record *self)
{
    const struct {
        const char *name;
        double value;
    } plots[] = {
        {PZ_SELF_SENDER_CPU, (double)self->sender_cpu_ns},
        {PZ_SELF_WAIT, (double)self->wait_ns},
        {PZ_SELF_SENT, (double)self->sent_bytes},
        {PZ_SELF_EVENTS, (double)self->events},
        {PZ_SELF_OVERHEAD, (double)self->overhead_ns},
        {PZ_SELF_FILL, 100 * (double)self->filled_bytes / (double)MAX(self->pool_bytes, 1)},
    };
    int64_t time = pz_stream_time(stream, self->ticks);
    for (size_t i = 0; i < G_N_ELEMENTS(plots); i++)
        pz_series_plot(
            stream,
            pz_stream_kind_site(stream, PZ_KIND_PLOT, plots[i].name, PZ_PLOT_GROUP_SELF)->id, time,
            plots[i].value);
}

static void set_property_of(pz_stream *stream, const char *prefix, const char *name,
                            const char *value)
{
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    if (strcmp(pz_catalog_property(pz_stream_catalog(stream), key), value) == 0 ||
        !pz_ingest_has_room(stream->parts.ingest))
        return;
    stream->parts.ingest->facts->defined_bytes += strlen(key) + strlen(value);
    pz_writer_set_property(pz_stream_writer(stream), key, value);
}

static void set_style(pz_stream *stream, const pz_style_record *style)
{
    char number[16] = "";
    if (style->subject == PZ_STYLE_THREAD_GROUP) {
        g_snprintf(number, sizeof number, "%" PRId32, (int32_t)style->number);
        set_property_of(stream, PZ_PROPERTY_GROUP_ORDER, style->name, number);
    } else if (style->subject == PZ_STYLE_PLOT) {
        if (style->number != 0)
            g_snprintf(number, sizeof number, "#%06" PRIx64, style->number & 0xffffff);
        set_property_of(stream, PZ_PROPERTY_PLOT_COLOUR, style->name, number);
        set_property_of(stream, PZ_PROPERTY_PLOT_UNIT, style->name, style->unit);
    }
}

static void live_until(pz_stream *stream, uint64_t ticks)
{
    int64_t time = pz_stream_time(stream, ticks);
    stream->latest = MAX(stream->latest, time);
}

bool pz_records_apply(pz_stream *stream, const pz_record *record)
{
    if (stream->process == 0 && record->kind != PZ_RECORD_PROCESS)
        stream->process = pz_writer_define_process(pz_stream_writer(stream), &(pz_process_info){0});

    switch (record->kind) {
    case PZ_RECORD_PROCESS:
        if (stream->process == 0)
            begin_process(stream, &record->process);
        break;
    case PZ_RECORD_APP:
        rename_process(stream, &record->app);
        break;
    case PZ_RECORD_CLOCK:
        add_clock(stream, &record->clock);
        break;
    case PZ_RECORD_SITE:
        pz_sites_add(stream, &record->site);
        break;
    case PZ_RECORD_MODULE:
        pz_modules_add(stream, &record->module);
        break;
    case PZ_RECORD_MODULE_END:
        pz_modules_end(stream, &record->module_end);
        break;
    case PZ_RECORD_SYMBOL:
        pz_modules_add_symbol(stream, &record->symbol);
        break;
    case PZ_RECORD_THREAD:
        pz_threads_add(stream, &record->thread);
        break;
    case PZ_RECORD_THREAD_NAME:
        pz_threads_rename(stream, &record->thread_name);
        break;
    case PZ_RECORD_THREAD_END:
        pz_threads_end(stream, &record->thread_end);
        break;
    case PZ_RECORD_EVENTS:
        return pz_events_apply(stream, &record->events);
    case PZ_RECORD_WINDOW:
        pz_window_begin(stream, &record->window);
        break;
    case PZ_RECORD_OPEN_ZONES:
        return pz_window_open_zones(stream, &record->open_zones);
    case PZ_RECORD_PAUSE:
        pz_gaps_pause(stream, &record->pause);
        pz_observed_note_pause(stream, pz_stream_time(stream, record->pause.ticks),
                               record->pause.paused != 0);
        break;
    case PZ_RECORD_LOSS:
        pz_gaps_loss(stream, &record->loss);
        break;
    case PZ_RECORD_LOCK_NAME:
        pz_locks_queue_name(stream, &record->lock_name);
        break;
    case PZ_RECORD_COUNTER:
        define_counter(stream, &record->counter);
        break;
    case PZ_RECORD_LATE_COUNTERS:
        pz_late_add(stream, &record->late_counters);
        break;
    case PZ_RECORD_SWITCHES:
        pz_threads_switch(stream, &record->switches);
        break;
    case PZ_RECORD_SAMPLE:
        pz_samples_add(stream, &record->sample);
        break;
    case PZ_RECORD_WAIT:
        pz_waits_add(stream, &record->wait);
        break;
    case PZ_RECORD_NAMED_FRAME:
        pz_naming_add_frame(stream->parts.ingest, &record->named_frame);
        break;
    case PZ_RECORD_RESIDENT:
        pz_series_plot(
            stream,
            pz_stream_kind_site(stream, PZ_KIND_PLOT, PZ_PLOT_RESIDENT, PZ_PLOT_GROUP_MEMORY)->id,
            pz_stream_time(stream, record->resident.ticks), (double)record->resident.bytes);
        break;
    case PZ_RECORD_SELF:
        add_self(stream, &record->self);
        break;
    case PZ_RECORD_STYLE:
        set_style(stream, &record->style);
        break;
    case PZ_RECORD_NOTICE:
        pz_ingest_notice(stream->parts.ingest, "%s", record->notice.text);
        break;
    case PZ_RECORD_MISSING:
        pz_missing_add(pz_stream_writer(stream), record->missing.cause, record->missing.processes);
        break;
    case PZ_RECORD_WATERMARK:
        live_until(stream, record->watermark.ticks);
        if (!record->watermark.in_pass)
            pz_gaps_recover(stream, record->watermark.ticks);
        stream->watermark_ticks = MAX(stream->watermark_ticks, record->watermark.ticks);
        break;
    case PZ_RECORD_END:
        live_until(stream, record->end.ticks);
        if (stream->is_observed)
            pz_observed_end_process(stream, record->end.ticks);
        stream->ending = true;
        stream->stopped = record->end.reason == PZ_END_STOPPED;
        break;
    default:
        break;
    }
    return true;
}
