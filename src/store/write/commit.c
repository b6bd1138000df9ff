/* SPDX-License-Identifier: MIT */
/* Commits. Segments and the catalog are written first, so the log never names what is not there. */
#include <errno.h>
#include <string.h>

#include "base/files.h"
#include "store/format/chunk.h"
#include "store/format/definitions.h"
#include "store/write/writer_state.h"

enum {
    LOG_SLACK_BYTES = 2 << 20 /* a log is replaced once it has doubled, and grown by this much */
};

static void put_track(pz_builder *builder, bool whole, GByteArray *out)
{
    pz_writer *writer = builder->writer;
    const pz_events *events = &builder->track.events;
    bool afresh = whole || builder->edge_changed;
    writer->head.end = MAX(writer->head.end, builder->track.last_time);

    if (afresh) {
        pz_log_put_edge(out, events->track, builder->edge);
        builder->logged_events = builder->logged_words = 0;
    }
    if (events->count > builder->logged_events || (afresh && events->open_count)) {
        g_autoptr(GByteArray) piece = g_byte_array_new();
        pz_chunk_encode(events, builder->logged_events, builder->logged_words,
                        &writer->segments.packer, piece);
        pz_log_put_tail(out, events->track, piece);
    }
    const pz_events *open = &builder->open_span;
    if (open->count && builder->open_ordinal == builder->track.next_ordinal &&
        (afresh || builder->open_span_changed)) {
        g_autoptr(GByteArray) piece = g_byte_array_new();
        builder->open_span.first_ordinal = events->first_ordinal;
        pz_chunk_encode(open, 0, 0, &writer->segments.packer, piece);
        pz_log_put_open_span(out, events->track, piece);
        writer->head.end = MAX(writer->head.end, open->times[0]);
    }
    builder->logged_events = events->count;
    builder->logged_words = events->word_count;
    builder->edge_changed = builder->open_span_changed = false;
}

static void put_tracks(pz_writer *writer, bool whole, GByteArray *out)
{
    for (guint id = 1; whole && id < writer->builders->len; id++)
        if (writer->builders->pdata[id])
            put_track(writer->builders->pdata[id], true, out);
    for (guint i = 0; !whole && i < writer->active->len; i++)
        put_track(writer->active->pdata[i], false, out);

    for (guint i = writer->active->len; i-- > 0;) {
        pz_builder *builder = writer->active->pdata[i];
        builder->is_active = builder->memory_bytes > 0;
        if (!builder->is_active)
            g_ptr_array_remove_index_fast(writer->active, i);
    }
}

static void put_segments(pz_writer *writer, bool whole, GByteArray *out)
{
    for (guint i = 0; whole && i < writer->segments.listed->len; i++)
        pz_log_put_segment(out, &g_array_index(writer->segments.listed, pz_segment, i));

    GHashTableIter changed;
    g_hash_table_iter_init(&changed, writer->changed_segments);
    for (void *key; !whole && g_hash_table_iter_next(&changed, &key, NULL);) {
        const pz_segment *segment = pz_segments_find(&writer->segments, GPOINTER_TO_UINT(key));
        pz_log_put_segment(out, segment ? segment : &(pz_segment){GPOINTER_TO_UINT(key)});
    }
    g_hash_table_remove_all(writer->changed_segments);
}

static void put_windows(pz_writer *writer, bool whole, GByteArray *out)
{
    const GArray *windows = writer->saved_windows;
    for (guint i = whole ? 0 : pz_saved_windows_find(windows, writer->windows_changed_from);
         i < windows->len; i++)
        pz_log_put_window(out, &g_array_index(windows, pz_saved_window, i));
    writer->windows_changed_from = INT64_MAX;
}

static void put_journal(pz_writer *writer, bool whole, GByteArray *out)
{
    if (writer->save) {
        g_byte_array_unref(writer->journal);
        writer->journal = g_byte_array_new();
        g_autoptr(GByteArray) saved = g_byte_array_new();
        writer->save(writer->save_context, whole, saved);
        if (saved->len)
            pz_log_put_journal(out, saved);
    } else if (whole && writer->journal->len) {
        pz_log_put_journal(out, writer->journal);
    }
}

static bool heads_differ(const pz_head *a, const pz_head *b)
{
    return a->state != b->state || a->wall_start_ns != b->wall_start_ns ||
           a->lost_events != b->lost_events || a->catalog_bytes != b->catalog_bytes;
}

/* Fills `out` with the commit's block, or leaves it empty if nothing has changed. */
static pz_status prepare(pz_writer *writer, bool whole, GByteArray *out)
{
    PZ_TRY(writer->failure.status);
    size_t block = pz_block_begin(out);
    if (whole && writer->resume_point)
        pz_log_put_resume_point(out, writer->resume_point);
    put_journal(writer, whole, out);
    put_tracks(writer, whole, out);
    put_segments(writer, whole, out);
    put_windows(writer, whole, out);

    GByteArray *definitions = writer->definitions;
    if (!pz_write_at(writer->catalog_fd, definitions->data, definitions->len,
                     writer->head.catalog_bytes))
        return pz_fail_errno(&writer->failure, "cannot write %s", writer->path);
    writer->head.catalog_bytes += definitions->len;
    g_byte_array_set_size(definitions, 0);

    if (!whole && out->len == PZ_BLOCK_HEADER_BYTES &&
        !heads_differ(&writer->head, &writer->logged_head)) {
        g_byte_array_set_size(out, 0);
        return PZ_OK;
    }
    writer->head.commit++;
    writer->logged_head = writer->head;
    pz_log_put_head(out, &writer->head);
    pz_block_end(out, block, PZ_TAG_COMMIT);
    return writer->failure.status;
}

static pz_commit_job *new_job(pz_writer *writer, bool whole)
{
    pz_commit_job *job = pz_commit_job_new();
    job->folder = writer->folder;
    job->catalog_fd = writer->catalog_fd;
    job->log_fd = writer->log_fd;
    job->log_offset = whole ? 0 : writer->log_bytes;
    job->is_durable = writer->options.durable;
    job->catalog_grew = writer->definitions->len > 0 || writer->head.commit == 0;
    job->has_new_segments = writer->head.next_segment != writer->logged_head.next_segment;

    GHashTableIter changed;
    g_hash_table_iter_init(&changed, writer->changed_segments);
    for (void *key; g_hash_table_iter_next(&changed, &key, NULL);) {
        uint32_t number = GPOINTER_TO_UINT(key);
        bool is_listed = pz_segments_find(&writer->segments, number);
        g_array_append_val(is_listed ? job->grown_segments : job->dropped_segments, number);
    }
    return job;
}

pz_status pz_writer_end_commit(pz_writer *writer, pz_error *err)
{
    pz_commit_job *job = g_steal_pointer(&writer->job);
    if (job) {
        pz_commit_job_wait(job);
        writer->log_fd = job->log_fd;
        errno = job->error;
        if (job->error && !pz_writer_failed(writer))
            pz_fail_errno(&writer->failure, "cannot write %s", writer->path);
        pz_commit_job_free(job);
    }
    return pz_writer_status(writer, err);
}

void pz_writer_begin_commit(pz_writer *writer, int wake_fd)
{
    pz_writer_end_commit(writer, NULL);
    pz_flight_advance(writer);
    bool whole = writer->log_bytes >= writer->log_limit_bytes;
    pz_commit_job *job = new_job(writer, whole);
    if (prepare(writer, whole, job->block) != PZ_OK || job->block->len == 0) {
        pz_commit_job_free(job);
        return;
    }
    writer->log_bytes = (whole ? PZ_FILE_HEADER_BYTES : writer->log_bytes) + job->block->len;
    /* Retention asks for small segments when the whole trace must be small. */
    if (whole)
        writer->log_limit_bytes =
            2 * writer->log_bytes + MIN(LOG_SLACK_BYTES, writer->options.segment_bytes);
    pz_commit_job_start(writer->job = job, wake_fd);
}

bool pz_writer_is_committing(const pz_writer *writer)
{
    return writer->job && !atomic_load(&writer->job->is_done);
}

pz_status pz_writer_commit(pz_writer *writer, pz_error *err)
{
    pz_writer_begin_commit(writer, -1);
    return pz_writer_end_commit(writer, err);
}

pz_status pz_writer_start_log(pz_writer *writer, pz_error *err)
{
    writer->log_limit_bytes = 0;
    return pz_writer_commit(writer, err);
}

pz_status pz_writer_set_resume_point(pz_writer *writer, pz_error *err)
{
    g_assert(!writer->resume_point);
    PZ_TRY(pz_writer_commit(writer, err));
    GByteArray *point = g_byte_array_new();
    prepare(writer, true, point);
    writer->resume_point = point;
    /* What follows gets a log and segments of its own, which a resume can drop whole. */
    writer->log_limit_bytes = 0;
    memset(writer->open_segment, 0, sizeof writer->open_segment);
    return pz_writer_status(writer, err);
}
