/* SPDX-License-Identifier: MIT */
/* A journal entry is the version, the trace's maps, a count, and each stream's id and maps. */
#include "ingest/state/journal.h"

#include "ingest/kinds/async.h"
#include "ingest/kinds/fiber_queue.h"
#include "ingest/kinds/fibers.h"
#include "ingest/merge.h"
#include "ingest/names/modules.h"
#include "ingest/state/journal_v1.h"
#include "ingest/threads.h"

enum {
    /* Raise it only if an older server, which skips what it does not know, would go wrong. */
    STATE_VERSION = 2
};

/* A map with changes is written as its number, counted from 1, and a blob. A 0 ends the list. */
static void save_maps(pz_saved_map *maps, size_t count, bool whole, GByteArray *out)
{
    g_autoptr(GByteArray) saved = g_byte_array_new();
    for (size_t i = 0; i < count; i++) {
        pz_saved_map_save(&maps[i], whole, g_byte_array_set_size(saved, 0));
        if (saved->len) {
            pz_put_number(out, i + 1);
            pz_put_blob(out, saved->data, saved->len);
        }
    }
    pz_put_number(out, 0);
}

void pz_journal_write(void *context, bool whole, GByteArray *out)
{
    pz_ingest *ingest = context;
    pz_put_number(out, STATE_VERSION);
    pz_saved_map_touch(&ingest->maps[PZ_MAP_FACTS], ingest->facts);
    save_maps(ingest->maps, PZ_TRACE_MAPS, whole, out);

    g_autoptr(GPtrArray) streams = pz_saved_map_list(&ingest->maps[PZ_MAP_STREAMS]);
    for (guint i = streams->len; !whole && i-- > 0;) {
        if (!((pz_stream *)streams->pdata[i])->parts.unsaved)
            g_ptr_array_remove_index_fast(streams, i);
    }
    pz_put_number(out, streams->len);
    for (guint i = 0; i < streams->len; i++) {
        pz_stream *stream = streams->pdata[i];
        pz_merge_store(stream);
        pz_fiber_queue_store(stream);
        pz_put_number(out, pz_saved_map_key_of(stream).id);
        save_maps(stream->parts.maps, PZ_STREAM_MAPS, whole, out);
        stream->parts.unsaved = false;
    }
}

static bool load_maps(pz_saved_map *maps, size_t count, pz_input *in)
{
    for (uint64_t number; (number = pz_get_number(in)) != 0;) {
        pz_input saved = pz_get_blob(in);
        if (number <= count && !pz_saved_map_load(&maps[number - 1], saved))
            return false;
    }
    return !in->failed;
}

static bool load_save(pz_ingest *ingest, pz_input *in)
{
    if (!load_maps(ingest->maps, PZ_TRACE_MAPS, in))
        return false;
    for (uint64_t count = pz_get_number(in); count > 0; count--) {
        pz_stream *stream =
            pz_saved_map_find(&ingest->maps[PZ_MAP_STREAMS], PZ_KEY(0, pz_get_number(in)));
        if (!stream)
            return false;
        pz_stream_equip(ingest, stream);
        if (!load_maps(stream->parts.maps, PZ_STREAM_MAPS, in))
            return false;
    }
    return !in->failed;
}

static bool load_v1_save(pz_ingest *ingest, pz_input *in)
{
    g_autoptr(GByteArray) converted = g_byte_array_new();
    pz_journal_convert_v1(in, converted);
    pz_input save = pz_input_of(converted->data, converted->len);
    return !in->failed && load_save(ingest, &save);
}

pz_status pz_journal_load(pz_ingest *ingest, pz_error *err)
{
    const GByteArray *journal = pz_writer_journal(ingest->writer);
    for (pz_input in = pz_input_of(journal->data, journal->len); pz_input_left(&in);) {
        uint64_t version = pz_get_number(&in);
        if (version > STATE_VERSION)
            return pz_fail(err, PZ_ERR_VERSION, "%s: begun by a newer version of perfzone",
                           pz_writer_path(ingest->writer));
        if (version == 0 || !(version == 1 ? load_v1_save : load_save)(ingest, &in))
            return pz_fail(err, PZ_ERR_FORMAT, "%s: its journal is damaged",
                           pz_writer_path(ingest->writer));
    }

    /* What restoring changes belongs in the next save. */
    ingest->account.saving = ingest->options.resumable;
    g_autoptr(GPtrArray) streams = pz_saved_map_list(&ingest->maps[PZ_MAP_STREAMS]);
    for (guint i = 0; i < streams->len; i++) {
        pz_stream_equip(ingest, streams->pdata[i]);
        pz_threads_restore(streams->pdata[i]);
        pz_modules_restore(streams->pdata[i]);
        pz_merge_restore(streams->pdata[i]);
        pz_async_restore(streams->pdata[i]);
        pz_fibers_restore(streams->pdata[i]);
        pz_fiber_queue_restore(streams->pdata[i]);
    }
    return PZ_OK;
}
