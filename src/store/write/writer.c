/* SPDX-License-Identifier: MIT */
/* A writer's life: creating or resuming a trace, and finishing it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "store/format/definitions.h"
#include "store/write/writer_state.h"

static pz_writer *new_writer(const char *path, const pz_writer_options *options)
{
    pz_writer *writer = g_new0(pz_writer, 1);
    writer->path = pz_path_without_end_slash(path);
    writer->folder = writer->catalog_fd = writer->log_fd = -1;

    pz_writer_options *own = &writer->options;
    *own = options ? *options : (pz_writer_options){0};
    own->memory_bytes = own->memory_bytes ? own->memory_bytes : 24 << 20;
    own->segment_bytes = own->segment_bytes ? MIN(own->segment_bytes, 1u << 30) : 64 << 20;
    own->chunk_events =
        own->chunk_events ? MIN(own->chunk_events, PZ_CHUNK_EVENTS) : PZ_CHUNK_EVENTS;

    writer->catalog = pz_catalog_new(true);
    writer->definitions = g_byte_array_new();
    writer->changed_segments = g_hash_table_new(NULL, NULL);
    writer->journal = g_byte_array_new();
    writer->builders = g_ptr_array_new_with_free_func((GDestroyNotify)pz_builder_free);
    writer->saved_windows = g_array_new(FALSE, FALSE, sizeof(pz_saved_window));
    writer->active = g_ptr_array_new();
    writer->exposed = g_ptr_array_new();
    pz_segments_init(&writer->segments, -1, writer->path, O_RDWR);
    return writer;
}

void pz_writer_free(pz_writer *writer)
{
    if (!writer)
        return;
    pz_writer_end_commit(writer, NULL);
    g_ptr_array_unref(writer->builders);
    g_ptr_array_unref(writer->exposed);
    g_ptr_array_unref(writer->active);
    g_array_unref(writer->saved_windows);
    g_byte_array_unref(writer->journal);
    g_clear_pointer(&writer->resume_point, g_byte_array_unref);
    g_byte_array_unref(writer->definitions);
    g_hash_table_unref(writer->changed_segments);
    pz_site_totals_clear(&writer->totals);
    pz_segments_clear(&writer->segments);
    pz_catalog_free(writer->catalog);
    int fds[] = {writer->log_fd, writer->catalog_fd, writer->folder};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    g_free(writer->path);
    g_free(writer);
}

static pz_status open_folder(pz_writer *writer, const char *path, pz_error *err)
{
    writer->segments.folder = writer->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return writer->folder >= 0 ? PZ_OK : pz_fail_errno(err, "%s", writer->path);
}

/* The lock also tells readers that the writer is alive. */
static pz_status lock_catalog(pz_writer *writer, pz_error *err)
{
    if (fcntl(writer->catalog_fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return PZ_OK;
    if (errno == EAGAIN || errno == EACCES)
        return pz_fail(err, PZ_ERR_BUSY, "%s is being written by another process", writer->path);
    return pz_fail_errno(err, "cannot lock %s", writer->path);
}

static pz_status fill_new_folder(pz_writer *writer, const char *draft, pz_error *err)
{
    PZ_TRY(open_folder(writer, draft, err));
    writer->catalog_fd = pz_file_create(writer->folder, PZ_CATALOG_FILE);
    if (writer->catalog_fd < 0)
        return pz_fail_errno(err, "cannot create %s", writer->path);
    PZ_TRY(lock_catalog(writer, err));
    PZ_TRY(pz_writer_start_log(writer, err));
    if (rename(draft, writer->path) != 0 ||
        (writer->options.durable && !pz_sync_name(writer->path)))
        return pz_fail_errno(err, "cannot create %s", writer->path);
    return PZ_OK;
}

pz_status pz_writer_create(const char *path, const pz_writer_options *options, pz_writer **out,
                           pz_error *err)
{
    g_autoptr(pz_writer) writer = new_writer(path, options);
    writer->head = (pz_head){writer->options.unit, PZ_TRACE_LIVE,
                             .catalog_bytes = PZ_FILE_HEADER_BYTES, .next_segment = 1};
    struct stat info;
    if (lstat(writer->path, &info) == 0)
        return pz_fail(err, PZ_ERR_IO, "cannot create %s: it exists already", writer->path);

    /* Made under another name, so that no reader ever meets half a trace. */
    g_autofree char *draft = g_strconcat(writer->path, ".XXXXXX", NULL);
    if (!g_mkdtemp_full(draft, 0700))
        return pz_fail_errno(err, "cannot create %s", writer->path);
    pz_status status = fill_new_folder(writer, draft, err);
    if (status != PZ_OK)
        pz_remove_tree(draft);
    else
        *out = g_steal_pointer(&writer);
    return status;
}

static pz_status fail_damaged(const pz_writer *writer, const char *file, pz_error *err)
{
    return pz_fail(err, PZ_ERR_FORMAT, "%s cannot be written to again: its %s is damaged",
                   writer->path, file);
}

static bool restore_track(pz_writer *writer, uint32_t id, const pz_logged_track *logged)
{
    pz_builder *builder = pz_writer_builder(writer, id);
    pz_track *track = &builder->track;
    g_array_append_vals(builder->edge, logged->edge->data, logged->edge->len);
    if (logged->edge->len) {
        const pz_node *last = &g_array_index(logged->edge, pz_node, logged->edge->len - 1);
        pz_builder_expose(builder);
        track->last_time = last->last_time;
        track->events.first_ordinal = last->end_ordinal;
    }
    if (!pz_log_decode_pieces(logged->tail, &writer->segments.packer, &track->events) ||
        !pz_log_decode_pieces(logged->open, &writer->segments.packer, &builder->open_span))
        return false;

    g_auto(pz_walk) walk;
    pz_walk_start(&walk, &track->events);
    pz_walk_finish(&walk);
    track->depth = walk.depth;
    builder->open_ordinal = track->next_ordinal = pz_span_ordinal(walk.next_id);
    track->last_time = MAX(track->last_time, pz_events_bounds(&track->events).last_time);
    builder->logged_events = track->events.count;
    builder->logged_words = track->events.word_count;
    if (track->events.count)
        pz_builder_touch(builder);
    return true;
}

/* Readers may be following, so definitions stay, and no commit or segment number is used again. */
static bool go_back_to_resume_point(pz_writer *writer, pz_log_state *state)
{
    g_autoptr(GBytes) point = g_steal_pointer(&state->resume_point);
    pz_input commit = pz_input_in(point);
    pz_head latest = state->head;

    pz_log_state_clear(state);
    pz_log_state_init(state, true);
    g_array_set_size(writer->segments.listed, 0);
    if (pz_log_replay(state, &writer->segments, &commit) != PZ_BLOCK_OK || !state->head.commit)
        return false;
    state->head.commit = latest.commit;
    state->head.catalog_bytes = latest.catalog_bytes;
    state->head.next_segment = latest.next_segment;
    return true;
}

/* A power cut can leave any part of the last commit unwritten, and then nothing follows it. */
static bool is_torn_end(const pz_log_state *state, pz_input rest)
{
    pz_input body;
    return state->head.state != PZ_TRACE_ENDED && pz_input_left(&rest) > 0 &&
           !pz_block_find(&rest, PZ_TAG_COMMIT, &body);
}

static pz_status restore(pz_writer *writer, pz_log_state *state, pz_error *err)
{
    g_autoptr(GBytes) log = pz_file_read(writer->log_fd, PZ_FILE_HEADER_BYTES, UINT64_MAX);
    if (!log)
        return pz_fail_errno(err, "%s/" PZ_LOG_FILE, writer->path);
    pz_input commits = pz_input_in(log);
    /* A commit that a crash cut short was never acknowledged, so it may go. */
    if ((pz_log_replay(state, &writer->segments, &commits) == PZ_BLOCK_DAMAGED &&
         !is_torn_end(state, commits)) ||
        !state->head.commit)
        return fail_damaged(writer, PZ_LOG_FILE, err);
    bool goes_back = state->resume_point != NULL;
    if (goes_back && !go_back_to_resume_point(writer, state))
        return fail_damaged(writer, PZ_LOG_FILE, err);
    writer->head = writer->logged_head = state->head;
    g_array_append_vals(writer->saved_windows, state->saved_windows->data,
                        state->saved_windows->len);
    writer->log_bytes = PZ_FILE_HEADER_BYTES + g_bytes_get_size(log) - pz_input_left(&commits);
    g_byte_array_append(writer->journal, state->journal->data, state->journal->len);

    g_autoptr(GBytes) definitions =
        pz_file_read(writer->catalog_fd, PZ_FILE_HEADER_BYTES, state->head.catalog_bytes);
    if (!definitions)
        return pz_fail_errno(err, "%s/" PZ_CATALOG_FILE, writer->path);
    if (PZ_FILE_HEADER_BYTES + g_bytes_get_size(definitions) != state->head.catalog_bytes ||
        !pz_catalog_load(writer->catalog, pz_input_in(definitions)))
        return fail_damaged(writer, PZ_CATALOG_FILE, err);

    for (uint32_t id = 1; id < state->tracks->len; id++)
        if (state->tracks->pdata[id] && !restore_track(writer, id, state->tracks->pdata[id]))
            return fail_damaged(writer, PZ_LOG_FILE, err);
    return goes_back ? pz_writer_start_log(writer, err) : PZ_OK;
}

/* Removes what was written after the last commit, or dropped by it. */
static pz_status discard_uncommitted(pz_writer *writer, pz_error *err)
{
    if (ftruncate(writer->log_fd, (off_t)writer->log_bytes) != 0 ||
        ftruncate(writer->catalog_fd, (off_t)writer->head.catalog_bytes) != 0)
        return pz_fail_errno(err, "%s", writer->path);

    g_autoptr(GDir) folder = g_dir_open(writer->path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        uint32_t number = pz_segment_number_of(name);
        const pz_segment *segment = pz_segments_find(&writer->segments, number);
        struct stat info;
        if (number && !segment)
            unlinkat(writer->folder, name, 0);
        if (!segment || fstatat(writer->folder, name, &info, 0) != 0 ||
            info.st_size < segment->bytes)
            continue;
        g_autofree char *path = g_build_filename(writer->path, name, NULL);
        if (info.st_size > segment->bytes && truncate(path, segment->bytes) != 0)
            return pz_fail_errno(err, "%s", path);
    }
    return PZ_OK;
}

pz_status pz_writer_resume(const char *path, const pz_writer_options *options, pz_writer **out,
                           pz_error *err)
{
    g_autoptr(pz_writer) writer = new_writer(path, options);
    PZ_TRY(open_folder(writer, path, err));
    PZ_TRY(pz_file_open(writer->folder, path, PZ_CATALOG_FILE, O_RDWR, &writer->catalog_fd, err));
    PZ_TRY(lock_catalog(writer, err));
    PZ_TRY(pz_file_open(writer->folder, path, PZ_LOG_FILE, O_RDWR, &writer->log_fd, err));
    /* The last writer may have died before it synced the commit that we are about to act on. */
    if (writer->options.durable && (fdatasync(writer->log_fd) != 0 || fsync(writer->folder) != 0))
        return pz_fail_errno(err, "cannot write %s", writer->path);

    pz_log_state state;
    pz_log_state_init(&state, true);
    pz_status status = restore(writer, &state, err);
    pz_log_state_clear(&state);
    PZ_TRY(status);
    PZ_TRY(discard_uncommitted(writer, err));
    /* An older release must now refuse the trace, and not take what we add for damage. */
    if (!pz_file_write_header(writer->catalog_fd))
        return pz_fail_errno(err, "cannot write %s", writer->path);
    *out = g_steal_pointer(&writer);
    return PZ_OK;
}

pz_status pz_writer_finish(pz_writer *writer, pz_error *err)
{
    for (guint i = 0; i < writer->active->len; i++) {
        const pz_builder *builder = writer->active->pdata[i];
        writer->head.end = MAX(writer->head.end, builder->track.last_time);
    }
    for (guint id = 1; id < writer->builders->len; id++)
        if (writer->builders->pdata[id])
            pz_track_close(writer->builders->pdata[id], writer->head.end);
    pz_flight_finish(writer);
    writer->head.state = writer->resume_point ? PZ_TRACE_LOST : PZ_TRACE_ENDED;
    return pz_writer_start_log(writer, err);
}

pz_status pz_writer_status(const pz_writer *writer, pz_error *err)
{
    if (err && pz_writer_failed(writer))
        *err = writer->failure;
    return writer->failure.status;
}

void pz_writer_set_state(pz_writer *writer, pz_trace_state state)
{
    writer->head.state = state;
}

void pz_writer_set_wall_start(pz_writer *writer, int64_t unix_ns)
{
    writer->head.wall_start_ns = unix_ns;
}

void pz_writer_set_memory(pz_writer *writer, size_t memory_bytes)
{
    writer->options.memory_bytes = memory_bytes;
}

void pz_writer_add_lost(pz_writer *writer, uint64_t events)
{
    writer->head.lost_events += events;
}

void pz_writer_set_journal(pz_writer *writer, pz_journal_save *save, void *context)
{
    writer->save = save;
    writer->save_context = context;
}

const GByteArray *pz_writer_journal(const pz_writer *writer)
{
    return writer->journal;
}

const char *pz_writer_path(const pz_writer *writer)
{
    return writer->path;
}

const pz_catalog *pz_writer_catalog(const pz_writer *writer)
{
    return writer->catalog;
}

const GArray *pz_writer_saved_windows(const pz_writer *writer)
{
    return writer->saved_windows;
}

uint64_t pz_writer_disk_bytes(const pz_writer *writer)
{
    return pz_segments_bytes(&writer->segments) + writer->head.catalog_bytes + writer->log_bytes;
}

pz_trace_info pz_writer_describe(const pz_writer *writer)
{
    const pz_head *head = &writer->head;
    return (pz_trace_info){
        writer->path,      head->unit,
        head->state,       head->wall_start_ns,
        head->end,         head->detail_from,
        head->lost_events, pz_writer_disk_bytes(writer),
        head->commit,      head->state == PZ_TRACE_ENDED || writer->resume_point};
}
