/* SPDX-License-Identifier: MIT */
/* Opening a trace, and following its log. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "store/format/definitions.h"
#include "store/read/reader.h"

enum {
    PROBLEMS_MAX = 20,
    HOLD_ATTEMPTS_MAX = 100,
    DEFAULT_CACHE_BYTES = 48 << 20
};

void pz_trace_note(pz_trace *trace, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *line = trace->problems->len < PROBLEMS_MAX
                                ? g_strdup_vprintf(format, values)
                                : g_strdup_printf("%s has more damage", trace->info.path);
    va_end(values);
    if (!g_ptr_array_find_with_equal_func(trace->problems, line, g_str_equal, NULL))
        g_ptr_array_add(trace->problems, g_steal_pointer(&line));
}

const char *const *pz_trace_problems(const pz_trace *trace)
{
    return (const char *const *)trace->problems->pdata;
}

pz_shortfall *pz_trace_shortfall(pz_trace *trace)
{
    return &trace->shortfall;
}

const GArray *pz_trace_saved_windows(const pz_trace *trace)
{
    return trace->state.saved_windows;
}

/* The earliest time from which no span is missing up to `time`. It may be later than that. */
static int64_t start_of_detail(const pz_trace *trace, int64_t time)
{
    time = MIN(time, trace->info.detail_from - 1);
    const pz_saved_window *saved = pz_saved_window_during(trace->state.saved_windows, time, time);
    return saved ? saved->from : trace->info.detail_from;
}

bool pz_trace_has_detail(const pz_trace *trace, int64_t from, int64_t to)
{
    return trace->info.detail_from <= 0 || MAX(from, 0) >= start_of_detail(trace, to);
}

void pz_trace_keep_to_detail(pz_trace *trace, pz_selection *selection)
{
    if (!pz_trace_lacks_detail(trace, selection))
        return;
    selection->from = start_of_detail(trace, MAX(selection->to, 1) - 1);
    trace->shortfall.dropped_before = MAX(trace->shortfall.dropped_before, selection->from);
}

static bool has_writer(const pz_trace *trace)
{
    struct flock probe = {.l_type = F_RDLCK};
    return fcntl(trace->catalog_fd, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

/* Starts again from the first commit if the writer has replaced the log. */
static pz_status follow_new_log(pz_trace *trace, pz_error *err)
{
    struct stat named, held;
    if (fstatat(trace->segments.folder, PZ_LOG_FILE, &named, 0) != 0)
        return pz_fail_errno(err, "%s/" PZ_LOG_FILE, trace->info.path);
    if (trace->log_fd >= 0 && fstat(trace->log_fd, &held) == 0 && held.st_ino == named.st_ino)
        return PZ_OK;

    int fd;
    PZ_TRY(pz_file_open(trace->segments.folder, trace->info.path, PZ_LOG_FILE, O_RDONLY, &fd, err));
    if (trace->log_fd >= 0)
        close(trace->log_fd);
    trace->log_fd = fd;
    trace->log_bytes = PZ_FILE_HEADER_BYTES;
    pz_log_state_clear(&trace->state);
    pz_log_state_init(&trace->state, false);
    pz_segments_close_files(&trace->segments);
    g_array_set_size(trace->segments.listed, 0);
    return PZ_OK;
}

static pz_status read_log(pz_trace *trace, bool is_written, pz_error *err)
{
    PZ_TRY(follow_new_log(trace, err));
    g_autoptr(GBytes) bytes = pz_file_read(trace->log_fd, trace->log_bytes, UINT64_MAX);
    if (!bytes)
        return pz_fail_errno(err, "%s/" PZ_LOG_FILE, trace->info.path);

    pz_input commits = pz_input_in(bytes);
    pz_block_result result = pz_log_replay(&trace->state, &trace->segments, &commits);
    trace->log_bytes += g_bytes_get_size(bytes) - pz_input_left(&commits);
    const char *fault = result == PZ_BLOCK_DAMAGED ? "damaged" : "truncated";
    if (trace->state.head.commit == 0)
        return pz_fail(err, PZ_ERR_FORMAT, "%s/" PZ_LOG_FILE " is %s", trace->info.path, fault);
    if (result != PZ_BLOCK_OK && !is_written && !has_writer(trace))
        pz_trace_note(trace, "%s/" PZ_LOG_FILE " is %s at byte %s; all before that is shown",
                      trace->info.path, fault, pz_format_count(trace->log_bytes).text);
    return PZ_OK;
}

static pz_status read_catalog(pz_trace *trace, pz_error *err)
{
    uint64_t wanted = trace->state.head.catalog_bytes;
    if (wanted <= trace->catalog_bytes)
        return PZ_OK;
    g_autoptr(GBytes) bytes = pz_file_read(trace->catalog_fd, trace->catalog_bytes, wanted);
    if (!bytes)
        return pz_fail_errno(err, "%s/" PZ_CATALOG_FILE, trace->info.path);

    bool is_cut = wanted != UINT64_MAX && trace->catalog_bytes + g_bytes_get_size(bytes) < wanted;
    if (!pz_catalog_load(trace->catalog, pz_input_in(bytes)) || is_cut)
        pz_trace_note(trace, "%s/" PZ_CATALOG_FILE " is %s; some names and threads are missing",
                      trace->info.path, is_cut ? "truncated" : "damaged");
    trace->catalog_bytes = wanted;
    return PZ_OK;
}

/* With no log, the trace is the leaves that its segments hold. */
static void rebuild_log(pz_trace *trace, const pz_error *why)
{
    pz_trace_note(trace, "%s; the trace was pieced together from its chunks", why->message);
    g_array_set_size(trace->segments.listed, 0);
    g_autoptr(GDir) folder = g_dir_open(trace->info.path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        struct stat info;
        if (pz_segment_number_of(name) && fstatat(trace->segments.folder, name, &info, 0) == 0)
            pz_segments_list(&trace->segments,
                             &(pz_segment){pz_segment_number_of(name), 0, (uint32_t)info.st_size});
    }
    pz_trace_salvage(trace);
    pz_log_state_clear(&trace->state);
    trace->state = trace->salvaged;
    trace->salvaged = (pz_log_state){0};

    pz_head *head = &trace->state.head;
    *head = (pz_head){.state = PZ_TRACE_LOST, .commit = 1, .catalog_bytes = UINT64_MAX};
    for (guint id = 0; id < trace->state.tracks->len; id++) {
        const pz_logged_track *track = trace->state.tracks->pdata[id];
        for (guint i = 0; track && i < track->edge->len; i++)
            head->end = MAX(head->end, g_array_index(track->edge, pz_node, i).last_time);
    }
    trace->is_salvaged = true;
}

/* Retention may have come and gone since the log was read. */
static bool has_newer_log(const pz_trace *trace, const struct stat *before)
{
    struct stat now;
    return fstatat(trace->segments.folder, PZ_LOG_FILE, &now, 0) == 0 &&
           (now.st_ino != before->st_ino || now.st_size != before->st_size);
}

static void check_segment_sizes(pz_trace *trace, bool is_written, const struct stat *log)
{
    for (guint i = 0; i < trace->segments.listed->len; i++) {
        const pz_segment *segment = &g_array_index(trace->segments.listed, pz_segment, i);
        pz_segment_name name = pz_segment_name_of(segment->number);
        struct stat info;
        if (fstatat(trace->segments.folder, name.text, &info, 0) != 0) {
            if (is_written || has_writer(trace) || has_newer_log(trace, log))
                continue;
            pz_trace_note(trace, "%s/%s is missing", trace->info.path, name.text);
            trace->lacks_files = true;
        } else if (info.st_size < segment->bytes) {
            pz_trace_note(trace, "%s/%s is truncated: it has %s of %s bytes; %s", trace->info.path,
                          name.text, pz_format_count((uint64_t)info.st_size).text,
                          pz_format_count(segment->bytes).text,
                          segment->level ? "queries will be slower"
                                         : "calls after the cut are left only in summaries");
        }
    }
}

static pz_status adopt_commit(pz_trace *trace, bool is_written, pz_error *err)
{
    const pz_head *head = &trace->state.head;
    if (head->commit != trace->info.commit) {
        PZ_TRY(read_catalog(trace, err));
        pz_cache_forget_without(&trace->leaves, PZ_KEY_SEGMENT_BITS);
        g_hash_table_remove_all(trace->tail_nodes);
        pz_log_state_clear(&trace->salvaged);
    }
    trace->info = (pz_trace_info){
        .path = trace->info.path,
        .unit = head->unit,
        .state = head->state == PZ_TRACE_LIVE && !is_written ? PZ_TRACE_LOST : head->state,
        .wall_start_ns = head->wall_start_ns,
        .end = head->end,
        .detail_from = head->detail_from,
        .copied_from =
            g_ascii_strtoll(pz_catalog_property(trace->catalog, PZ_PROPERTY_COPIED_FROM), NULL, 10),
        .lost_events = head->lost_events,
        .disk_bytes = pz_segments_bytes(&trace->segments) +
                      (trace->is_salvaged ? 0 : trace->catalog_bytes + trace->log_bytes),
        .commit = head->commit,
        .is_concluded = head->state == PZ_TRACE_ENDED || trace->state.resume_point,
    };
    return PZ_OK;
}

pz_status pz_trace_refresh(pz_trace *trace, pz_error *err)
{
    if (trace->is_salvaged)
        return PZ_OK;
    /* Asked first: a writer that finishes meanwhile must not look as if it had died. */
    bool is_written = has_writer(trace);
    PZ_TRY(read_log(trace, is_written, err));
    return adopt_commit(trace, is_written, err);
}

pz_status pz_trace_hold(pz_trace *trace, pz_error *err)
{
    trace->shortfall = (pz_shortfall){0};
    PZ_TRY(pz_trace_refresh(trace, err));
    /* Retention commits before it deletes, so a file that is gone is not in a later commit. */
    for (int attempt = 1; !pz_segments_hold(&trace->segments) && attempt < HOLD_ATTEMPTS_MAX;
         attempt++) {
        uint64_t commit = trace->info.commit;
        PZ_TRY(pz_trace_refresh(trace, err));
        if (trace->info.commit == commit)
            break;
    }
    return PZ_OK;
}

void pz_trace_release(pz_trace *trace)
{
    pz_segments_release(&trace->segments);
}

static pz_status load(pz_trace *trace, pz_error *err)
{
    const char *path = trace->info.path;
    int folder = trace->segments.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno != ENOTDIR)
        return pz_fail_errno(err, "%s", path);
    if (folder < 0 || (faccessat(folder, PZ_CATALOG_FILE, F_OK, 0) != 0 && errno == ENOENT))
        return pz_fail(err, PZ_ERR_FORMAT, "%s is not a perfzone trace", path);
    PZ_TRY(pz_file_open(folder, path, PZ_CATALOG_FILE, O_RDONLY, &trace->catalog_fd, err));

    pz_error why;
    struct stat log = {0};
    fstatat(folder, PZ_LOG_FILE, &log, 0);
    bool is_written = has_writer(trace);
    pz_status status = read_log(trace, is_written, &why);
    if (status == PZ_ERR_FORMAT || status == PZ_ERR_NOT_FOUND)
        rebuild_log(trace, &why);
    else if (status != PZ_OK)
        return pz_fail(err, status, "%s", why.message);
    check_segment_sizes(trace, is_written, &log);
    return adopt_commit(trace, is_written, err);
}

pz_status pz_trace_open(const char *path, pz_trace **out, pz_error *err)
{
    g_autoptr(pz_trace) trace = g_new0(pz_trace, 1);
    trace->info.path = g_strdup(path);
    trace->catalog = pz_catalog_new(false);
    trace->catalog_fd = trace->log_fd = -1;
    trace->catalog_bytes = PZ_FILE_HEADER_BYTES;
    trace->problems = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    trace->tail_nodes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    pz_segments_init(&trace->segments, -1, trace->info.path, O_RDONLY);
    pz_cache_init(&trace->summaries);
    pz_cache_init(&trace->leaves);
    pz_trace_set_cache(trace, DEFAULT_CACHE_BYTES);

    PZ_TRY(load(trace, err));
    *out = g_steal_pointer(&trace);
    return PZ_OK;
}

void pz_trace_close(pz_trace *trace)
{
    if (!trace)
        return;
    int fds[] = {trace->log_fd, trace->catalog_fd, trace->segments.folder};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    pz_cache_clear(&trace->summaries);
    pz_cache_clear(&trace->leaves);
    pz_segments_clear(&trace->segments);
    pz_log_state_clear(&trace->state);
    pz_log_state_clear(&trace->salvaged);
    pz_catalog_free(trace->catalog);
    g_hash_table_unref(trace->tail_nodes);
    g_ptr_array_unref(trace->problems);
    g_free((char *)trace->info.path);
    g_free(trace);
}

void pz_trace_set_cache(pz_trace *trace, size_t bytes)
{
    pz_cache_set_limit(&trace->summaries, bytes / 3);
    pz_cache_set_limit(&trace->leaves, bytes - bytes / 3);
}

static pz_status visit_attachments(pz_trace *trace, pz_file_visitor *visit, void *context,
                                   pz_error *err)
{
    g_autoptr(GDir) folder = g_dir_open(trace->info.path, 0, NULL);
    if (!folder)
        return pz_fail_errno(err, "cannot list %s", trace->info.path);
    for (const char *name; (name = g_dir_read_name(folder));) {
        struct stat info;
        if (!g_str_has_suffix(name, ".blob") ||
            fstatat(trace->segments.folder, name, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(info.st_mode))
            continue;
        int fd;
        PZ_TRY(pz_file_open(trace->segments.folder, trace->info.path, name, O_RDONLY, &fd, err));
        pz_status status = visit(context, name, fd, (uint64_t)info.st_size, err);
        close(fd);
        PZ_TRY(status);
    }
    return PZ_OK;
}

pz_status pz_trace_visit_files(pz_trace *trace, pz_file_visitor *visit, void *context,
                               pz_error *err)
{
    PZ_TRY(visit(context, PZ_CATALOG_FILE, trace->catalog_fd, trace->catalog_bytes, err));
    PZ_TRY(visit(context, PZ_LOG_FILE, trace->log_fd, trace->log_bytes, err));
    PZ_TRY(visit_attachments(trace, visit, context, err));
    for (guint i = 0; i < trace->segments.listed->len; i++) {
        const pz_segment *segment = &g_array_index(trace->segments.listed, pz_segment, i);
        int fd;
        pz_status status = pz_segments_open(&trace->segments, segment->number, &fd, err);
        if (status == PZ_ERR_NOT_FOUND && trace->lacks_files)
            continue;
        PZ_TRY(status);
        PZ_TRY(visit(context, pz_segment_name_of(segment->number).text, fd, segment->bytes, err));
    }
    return PZ_OK;
}

const pz_trace_info *pz_trace_describe(const pz_trace *trace)
{
    return &trace->info;
}

const pz_catalog *pz_trace_catalog(const pz_trace *trace)
{
    return trace->catalog;
}
