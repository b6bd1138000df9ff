/* SPDX-License-Identifier: MIT */
/* perf writes each processor's records in turn, so they are first sorted by time. */
#include <sys/stat.h>

#include "formats/notices.h"
#include "formats/perf/perf.h"
#include "formats/perf/stack.h"
#include "formats/perf/tasks.h"
#include "formats/profiles/sample_writer.h"
#include "formats/sorter.h"

enum {
    PROGRESS_STEP = 1 << 12,
    COMMIT_STEP = 1 << 18
};

typedef struct importer {
    const pz_import_task *task;
    pz_sorter *sorter;
    GByteArray *packed;
    struct perf_event_attr chosen; /* the event whose samples are kept */
    bool has_samples, has_switches, is_cancelled;
    int64_t origin, end;
    uint64_t lost, other_samples;
} importer;

/* In the sort, the record's four runs of bytes follow. */
typedef struct stored_record {
    pz_perf_record record;
    uint32_t event_type;
    uint64_t event, register_mask;
} stored_record;

static bool stop_at_a_sample(G_GNUC_UNUSED void *context, const pz_perf_record *record)
{
    return record->type != PERF_RECORD_SAMPLE;
}

bool pz_perf_samples_recognises(const char *path)
{
    g_autoptr(pz_pt_recording) recording = NULL;
    return pz_perf_walk(path, stop_at_a_sample, NULL, &recording, NULL) == PZ_OK &&
           !recording->has_pt;
}

/* A hybrid processor has an event for each kind of core, told apart by the upper half. */
static uint64_t event_of(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE ? (uint32_t)attr->config : attr->config;
}

static bool is_software(const struct perf_event_attr *attr, uint64_t event)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == event;
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
}

static int rank_of(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HARDWARE && event_of(attr) == PERF_COUNT_HW_CPU_CYCLES)
        return 2;
    return is_clock(attr) ? 3 : !is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES);
}

static char *unit_of(const struct perf_event_attr *attr)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache references",
                                           "cache misses", "branches",     "branch misses"};
    static const char *const software[] = {
        NULL,         NULL,           "page faults", "context switches",
        "migrations", "minor faults", "major faults"};
    uint64_t event = event_of(attr);
    if (attr->type == PERF_TYPE_HARDWARE && event < G_N_ELEMENTS(hardware))
        return g_strdup(hardware[event]);
    if (attr->type == PERF_TYPE_SOFTWARE && event < G_N_ELEMENTS(software))
        return g_strdup(software[event]);
    return g_strdup_printf("events of type %u, config 0x%" G_GINT64_MODIFIER "x", attr->type,
                           event);
}

static void store(importer *im, const pz_perf_record *record)
{
    stored_record head = {*record, record->attr->type, event_of(record->attr),
                          record->attr->sample_regs_user};
    const pz_perf_cursor parts[] = {record->body, record->chain, record->registers, record->stack};
    g_byte_array_append(g_byte_array_set_size(im->packed, 0), (const void *)&head, sizeof head);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_byte_array_append(im->packed, parts[i].at, (guint)parts[i].left);
    int64_t time = (int64_t)MIN(record->time, PZ_TIME_MAX);
    if (time) {
        im->origin = MIN(im->origin, time);
        im->end = MAX(im->end, time);
    }
    pz_sort_key key = {0, time, (int64_t)pz_sorter_count(im->sorter)};
    pz_sorter_add(im->sorter, key, im->packed->data, im->packed->len);
}

static pz_perf_record load(const pz_sort_record *stored, struct perf_event_attr *attr)
{
    stored_record head;
    memcpy(&head, stored->bytes, sizeof head);
    pz_perf_record *record = &head.record;
    pz_perf_cursor *parts[] = {&record->body, &record->chain, &record->registers, &record->stack};
    const uint8_t *at = stored->bytes + sizeof head;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); at += parts[i++]->left)
        parts[i]->at = at;
    *attr = (struct perf_event_attr){
        .type = head.event_type, .config = head.event, .sample_regs_user = head.register_mask};
    record->attr = attr;
    return *record;
}

static bool take_record(void *context, const pz_perf_record *record)
{
    importer *im = context;
    pz_perf_cursor body = record->body;
    switch (record->type) {
    case PERF_RECORD_LOST:
        pz_perf_skip(&body, 1, 8);
        im->lost += pz_perf_take(&body, 8);
        return true;
    case PERF_RECORD_SAMPLE:
        if (!im->has_samples || rank_of(record->attr) > rank_of(&im->chosen))
            im->chosen = *record->attr;
        im->has_samples = true;
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        im->has_switches |= record->time != 0;
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        break;
    default:
        return true;
    }
    store(im, record);
    if (pz_sorter_count(im->sorter) % PROGRESS_STEP == 0)
        im->is_cancelled = !pz_progress_step(im->task->progress, 0, 0);
    return !im->is_cancelled && pz_sorter_status(im->sorter, NULL) == PZ_OK;
}

static pz_status take_sample(importer *im, pz_perf_tasks *tasks, pz_sample_writer *samples,
                             const pz_perf_record *record, int64_t time, GArray *frames,
                             pz_error *err)
{
    bool is_chosen =
        record->attr->type == im->chosen.type && event_of(record->attr) == event_of(&im->chosen);
    bool is_switch = im->has_switches && is_software(record->attr, PERF_COUNT_SW_CONTEXT_SWITCHES);
    if (!is_chosen && !is_switch) {
        im->other_samples++;
        return PZ_OK;
    }
    pz_perf_thread *thread = pz_perf_tasks_thread(tasks, record->pid, record->tid);
    guint kernel_count =
        pz_perf_sample_frames(tasks->code, &thread->process->space, record, frames);
    uint32_t stack = pz_sample_writer_stack(samples, (void *)frames->data, frames->len);
    if (is_switch) {
        thread->switch_stack = stack;
        thread->switch_call = kernel_count < frames->len
                                  ? g_array_index(frames, pz_stack_frame, kernel_count).function
                                  : NULL;
    }
    if (!is_chosen)
        return PZ_OK;
    pz_sample_mode mode =
        pz_perf_cpu_mode(record) == PERF_RECORD_MISC_KERNEL ? PZ_SAMPLE_KERNEL : PZ_SAMPLE_USER;
    return pz_sample_writer_add(samples,
                                &(pz_imported_sample){pz_perf_thread_id(tasks, thread), stack, time,
                                                      record->period, 1, mode},
                                err);
}

static pz_status replay(importer *im, pz_perf_tasks *tasks, pz_error *err)
{
    const pz_import_task *task = im->task;
    g_autofree char *unit = im->has_samples ? unit_of(&im->chosen) : NULL;
    bool has_times = !im->has_samples || im->chosen.sample_type & PERF_SAMPLE_TIME;
    g_autoptr(pz_sample_writer) samples = pz_sample_writer_new(task->writer, unit, has_times);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(pz_stack_frame));
    uint64_t done = 0;
    for (const pz_sort_record *stored; (stored = pz_sorter_next(im->sorter));) {
        struct perf_event_attr attr;
        pz_perf_record record = load(stored, &attr);
        int64_t time = MAX(stored->key.first - im->origin, 0);
        if (record.type == PERF_RECORD_SAMPLE)
            PZ_TRY(take_sample(im, tasks, samples, &record, time, frames, err));
        else
            pz_perf_tasks_apply(tasks, &record, time);
        if (pz_perf_tasks_are_too_many(tasks))
            return pz_fail(err, PZ_ERR_LIMIT,
                           "%s has over 262,144 threads, or over 4 million mappings at once",
                           task->path);
        if (++done % PROGRESS_STEP == 0 &&
            !pz_progress_step(task->progress, done, pz_sorter_count(im->sorter)))
            return pz_fail_cancelled(err);
        if (done % COMMIT_STEP == 0)
            PZ_TRY(pz_writer_commit(task->writer, err));
    }
    pz_sample_writer_finish(samples);
    pz_notice_count(task->writer, "skipped samples of other events", im->other_samples);
    return pz_sorter_status(im->sorter, err);
}

pz_status pz_perf_samples_import(const pz_import_task *task, pz_error *err)
{
    g_autoptr(pz_sorter) sorter = pz_sorter_new(pz_writer_path(task->writer), task->sort_bytes);
    g_autoptr(GByteArray) packed = g_byte_array_new();
    g_autoptr(pz_pt_recording) recording = NULL;
    importer im = {task, sorter, packed, .origin = PZ_TIME_MAX};
    PZ_TRY(pz_perf_walk(task->path, take_record, &im, &recording, err));
    PZ_TRY(im.is_cancelled ? pz_fail_cancelled(err) : pz_sorter_status(sorter, err));
    const GPtrArray *warnings = recording->warnings;
    if (!im.has_samples && !im.has_switches)
        return pz_fail(err, PZ_ERR_FORMAT, "%s holds no samples, context switches or Intel PT%s%s",
                       task->path, warnings->len ? ": " : "",
                       warnings->len ? (char *)warnings->pdata[0] : "");
    for (guint i = 0; i < warnings->len; i++)
        pz_writer_add_notice(task->writer, warnings->pdata[i]);
    pz_notice_count(task->writer, "records that perf lost while recording", im.lost);
    pz_writer_add_lost(task->writer, im.lost);

    struct stat info;
    if (stat(task->path, &info) != 0)
        return pz_fail_errno(err, "cannot open %s", task->path);
    pz_perf_code *code = pz_perf_code_new(task->writer, recording->build_ids, info.st_mtime);
    pz_perf_tasks tasks;
    pz_perf_tasks_init(&tasks, task->writer, code);
    pz_status status = replay(&im, &tasks, err);
    pz_perf_tasks_clear(&tasks, MAX(im.end - im.origin, 0));
    pz_perf_code_free(code);
    return status;
}
