/* SPDX-License-Identifier: MIT */
/* The spool's file, and its replay into the store. */
#include "pt/calls/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"

typedef struct open_call {
    int64_t id;
    pz_pt_path_tally *path;
    uint16_t marks;
} open_call;

typedef struct lane {
    const pz_pt_thread *thread;
    uint32_t process, track;
    pz_track *zones;
    GArray *open; /* open_call; it only grows */
} lane;

typedef struct player {
    const pz_pt_replay *replay;
    lane *lanes, *lane;
    GHashTable *processes; /* by pid */
    uint64_t time, origin;
    pz_counts counts;
    GString *notes[1 << PZ_PT_MARK_BITS];
} player;

pz_status pz_pt_spool_open(pz_pt_spool *spool, const char *folder, pz_error *err)
{
    g_autofree char *path = g_build_filename(folder, "spool-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        return pz_fail_errno(err, "cannot write in %s", folder);
    unlink(path);
    *spool = (pz_pt_spool){fd, .block = g_malloc0(PZ_PT_SPOOL_BLOCK_BYTES)};
    return PZ_OK;
}

void pz_pt_spool_close(pz_pt_spool *spool)
{
    close(spool->fd);
    g_free(spool->block);
}

static void write_at(pz_pt_spool *spool, const void *bytes, size_t size, uint64_t offset)
{
    if (!spool->failure && !pz_write_at(spool->fd, bytes, size, offset))
        spool->failure = errno;
}

void pz_pt_spool_flush(pz_pt_spool *spool)
{
    write_at(spool, spool->block, spool->used, spool->written);
    spool->written += spool->used;
    spool->used = 0;
}

void pz_pt_spool_label(pz_pt_spool *spool, uint64_t place, uint32_t path_index, uint16_t marks)
{
    uint64_t label = GUINT64_TO_LE(path_index | (uint64_t)marks << 32);

    if (place >= spool->written)
        memcpy(spool->block + (place - spool->written), &label, PZ_PT_SPOOL_LABEL_BYTES);
    else
        write_at(spool, &label, PZ_PT_SPOOL_LABEL_BYTES, place);
}

static const GString *note_for(player *self, uint16_t marks)
{
    static const char *const words[PZ_PT_MARK_BITS] = {
        "tail call",    "handler", "interrupted", "callees not traced", "return not traced",
        "began unseen", "unwound", "not traced",  "trace lost",         "unfinished"};

    if (!self->notes[marks]) {
        GString *note = self->notes[marks] = g_string_new(NULL);
        for (int bit = 0; bit < PZ_PT_MARK_BITS; bit++) {
            if (marks >> bit & 1)
                g_string_append_printf(note, "%s%s", note->len ? ", " : "", words[bit]);
        }
    }
    return self->notes[marks];
}

static const pz_site_info *define_site(pz_writer *writer, const pz_pt_function *function,
                                       bool has_note)
{
    static const pz_parameter parameters[] = {{"path", PZ_VALUE_PATH}, {"note", PZ_VALUE_STRING}};
    pz_site_info site = {.kind = PZ_KIND_ZONE,
                         .name = function->name,
                         .function = function->name,
                         .parameter_count = has_note ? 2 : 1,
                         .parameters = parameters};

    if (function->module)
        pz_pt_module_line(function->module, function->offset, &site.file, &site.line);
    return pz_writer_define_site(writer, &site);
}

static void begin_call(player *self, const uint8_t *bytes, int64_t time)
{
    uint64_t label = 0;
    memcpy(&label, bytes, PZ_PT_SPOOL_LABEL_BYTES);
    label = GUINT64_FROM_LE(label);

    open_call call = {0, self->replay->tallies->paths->pdata[(uint32_t)label], label >> 32};
    const pz_site_info **site = &call.path->of->sites[call.marks != 0];
    pz_value values[2] = {{.uint = call.path->number}};
    if (!*site)
        *site = define_site(self->replay->writer, call.path->of->function, call.marks);
    if (call.marks) {
        const GString *note = note_for(self, call.marks);
        values[1].string.text = note->str;
        values[1].string.length = note->len;
    }

    lane *on = self->lane;
    uint32_t depth = on->zones->depth;
    call.id = pz_track_begin(on->zones, *site, time, values);
    if (depth >= on->open->len)
        g_array_set_size(on->open, depth + 1);
    g_array_index(on->open, open_call, depth) = call;
}

static void end_call(player *self, int64_t time, uint64_t instructions, uint64_t cycles)
{
    lane *on = self->lane;
    const open_call *call = &g_array_index(on->open, open_call, on->zones->depth - 1);
    uint64_t cost = self->replay->has_cycles ? cycles : instructions;
    uint16_t flags = (call->marks & PZ_PT_MARKS_INCOMPLETE ? PZ_SPAN_INCOMPLETE : 0) |
                     (call->marks & PZ_PT_MARK_UNFINISHED ? PZ_SPAN_UNFINISHED : 0);

    if (!(call->marks & PZ_PT_MARKS_NO_PATH) &&
        (cost > call->path->slowest_cost || !call->path->slowest_call)) {
        call->path->slowest_cost = cost;
        call->path->slowest_call = call->id;
    }
    self->counts.values[0] = instructions;
    self->counts.values[1] = cycles;
    pz_track_end(on->zones, time, flags, &self->counts);
}

static void enter_lane(player *self, uint64_t index)
{
    pz_writer *writer = self->replay->writer;
    const pz_pt_thread *thread = self->replay->threads->pdata[index];
    lane *on = self->lane = &self->lanes[index];

    if (on->zones)
        return;
    void *pid = GINT_TO_POINTER(thread->pid);
    on->process = GPOINTER_TO_UINT(g_hash_table_lookup(self->processes, pid));
    if (!on->process) {
        on->process = pz_writer_define_process(
            writer, &(pz_process_info){.pid = thread->pid, .name = thread->name});
        g_hash_table_insert(self->processes, pid, GUINT_TO_POINTER(on->process));
    }
    on->track = pz_writer_define_track(writer, &(pz_track_info){.kind = PZ_KIND_ZONE,
                                                                .process = on->process,
                                                                .tid = thread->tid,
                                                                .name = thread->name});
    on->thread = thread;
    on->zones = pz_writer_track(writer, on->track);
    on->open = g_array_new(false, false, sizeof(open_call));
}

static void add_span(player *self, const pz_site_info *site, int64_t start, int64_t end,
                     const pz_value *values)
{
    pz_writer *writer = self->replay->writer;
    const lane *on = self->lane;
    uint32_t track = pz_catalog_thread_track(pz_writer_catalog(writer), on->track, site->kind);

    if (!track)
        track = pz_writer_define_track(writer, &(pz_track_info){.kind = site->kind,
                                                                .process = on->process,
                                                                .thread = on->track,
                                                                .tid = on->thread->tid});
    pz_track_add(pz_writer_track(writer, track), pz_writer_define_site(writer, site), start, end, 0,
                 0, values, NULL);
}

static void play_record(player *self, pz_input *in)
{
    static const pz_parameter written[] = {{"value", PZ_VALUE_UINT}, {"ip", PZ_VALUE_POINTER}};
    pz_pt_spooled kind = *in->at++;

    self->time += pz_get_signed(in);
    int64_t time =
        self->time > self->origin ? (int64_t)MIN(self->time - self->origin, INT64_MAX / 4) : 0;
    if (kind == PZ_PT_SPOOLED_BEGIN) {
        begin_call(self, in->at, time);
        in->at += PZ_PT_SPOOL_LABEL_BYTES;
        return;
    }

    uint64_t first = pz_get_number(in);
    uint64_t second = pz_get_number(in);
    if (kind == PZ_PT_SPOOLED_END)
        end_call(self, time, first, second);
    else if (kind == PZ_PT_SPOOLED_THREAD)
        enter_lane(self, first);
    else if (kind == PZ_PT_SPOOLED_GAP)
        add_span(self, &(pz_site_info){.kind = PZ_KIND_GAP, .name = pz_pt_loss_text(second)},
                 time - (int64_t)MIN(first, (uint64_t)time), time, NULL);
    else
        add_span(self,
                 &(pz_site_info){.kind = PZ_KIND_MESSAGE,
                                 .name = "ptwrite",
                                 .parameter_count = G_N_ELEMENTS(written),
                                 .parameters = written},
                 time, time, (pz_value[]){{.uint = first}, {.uint = second}});
}

static pz_status play_all(player *self, pz_pt_spool *spool, pz_error *err)
{
    for (uint64_t done = 0; done < spool->written;) {
        size_t size = MIN(spool->written - done, PZ_PT_SPOOL_BLOCK_BYTES);
        size_t margin = done + size < spool->written ? PZ_PT_SPOOL_RECORD_MAX : 0;
        if (!pz_read_at(spool->fd, spool->block, size, done))
            return pz_fail_errno(err, "cannot read back the decoded calls");

        pz_input in = pz_input_of(spool->block, size);
        while (pz_input_left(&in) > margin)
            play_record(self, &in);
        done += in.at - spool->block;
        if (!pz_progress_step(self->replay->progress, spool->written + done, 2 * spool->written))
            return pz_fail_cancelled(err);
    }
    return PZ_OK;
}

pz_status pz_pt_spool_replay(pz_pt_spool *spool, const pz_pt_replay *replay, pz_error *err)
{
    pz_pt_spool_flush(spool);
    if ((errno = spool->failure))
        return pz_fail_errno(err, "cannot write in %s", pz_writer_path(replay->writer));

    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autofree lane *lanes = g_new0(lane, replay->threads->len + 1);
    /* Cycles are read only at some branches, so a call's are an estimate. */
    player self = {replay,
                   lanes,
                   lanes,
                   processes,
                   .origin = replay->has_time ? spool->first_time : 0,
                   .counts = {replay->has_cycles ? 3 : 1, replay->has_cycles ? 2 : 0}};

    pz_writer_define_counter(replay->writer, &(pz_counter_info){.name = "instructions"});
    if (replay->has_cycles)
        pz_writer_define_counter(replay->writer, &(pz_counter_info){.name = "cycles"});
    pz_status status = play_all(&self, spool, err);

    for (guint i = 0; i < replay->threads->len; i++)
        g_clear_pointer(&lanes[i].open, g_array_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(self.notes); i++) {
        if (self.notes[i])
            g_string_free(self.notes[i], true);
    }
    return status;
}
