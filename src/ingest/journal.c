/* SPDX-License-Identifier: MIT */
/* A save is the version, the trace's ledgers, a count, and that many streams' ids and ledgers. */
#include "ingest/journal.h"

#include "ingest/merge.h"
#include "ingest/modules.h"
#include "ingest/threads.h"

void pz_journal_write(void *context, bool whole, GByteArray *out)
{
    pz_ingest *ingest = context;
    pz_ledger_write_number(out, PZ_INGEST_STATE_VERSION);
    pz_ledger_touch(&ingest->ledgers[PZ_LEDGER_FACTS], ingest->facts);
    for (size_t i = 0; i < PZ_TRACE_LEDGERS; i++)
        pz_ledger_save(&ingest->ledgers[i], whole, out);

    g_autoptr(GPtrArray) streams = pz_ledger_list(&ingest->ledgers[PZ_LEDGER_STREAMS]);
    for (guint i = streams->len; !whole && i-- > 0;) {
        if (!((pz_stream *)streams->pdata[i])->parts.unsaved)
            g_ptr_array_remove_index_fast(streams, i);
    }
    pz_ledger_write_number(out, streams->len);
    for (guint i = 0; i < streams->len; i++) {
        pz_stream *stream = streams->pdata[i];
        pz_merge_store(stream);
        pz_ledger_write_number(out, pz_ledger_key_of(stream).id);
        for (size_t which = 0; which < PZ_STREAM_LEDGERS; which++)
            pz_ledger_save(pz_stream_table(stream, which), whole, out);
        stream->parts.unsaved = false;
    }
}

static bool load_ledgers(pz_ledger *ledgers, size_t count, pz_bytes *in)
{
    for (size_t i = 0; i < count; i++) {
        if (!pz_ledger_load(&ledgers[i], in))
            return false;
    }
    return true;
}

static bool load_save(pz_ingest *ingest, pz_bytes *in)
{
    uint64_t count;
    if (!load_ledgers(ingest->ledgers, PZ_TRACE_LEDGERS, in) || !pz_ledger_read_number(in, &count))
        return false;
    for (uint64_t id; count > 0; count--) {
        if (!pz_ledger_read_number(in, &id))
            return false;
        pz_stream *stream = pz_ledger_find(&ingest->ledgers[PZ_LEDGER_STREAMS], PZ_KEY(0, id));
        if (!stream || pz_ledger_size_of(stream) != sizeof *stream)
            return false;
        pz_stream_equip(ingest, stream);
        if (!load_ledgers(stream->parts.ledgers, PZ_STREAM_LEDGERS, in))
            return false;
    }
    return true;
}

pz_status pz_journal_load(pz_ingest *ingest, pz_error *err)
{
    const GByteArray *journal = pz_writer_journal(ingest->writer);
    pz_bytes in = journal ? (pz_bytes){journal->data, journal->len} : (pz_bytes){0};
    while (in.bytes > 0) {
        uint64_t version;
        if (!pz_ledger_read_number(&in, &version) || version != PZ_INGEST_STATE_VERSION)
            return pz_fail(err, PZ_ERR_VERSION, "%s: begun by another version of perfzone",
                           pz_writer_path(ingest->writer));
        if (!load_save(ingest, &in))
            return pz_fail(err, PZ_ERR_FORMAT, "%s: its journal is damaged",
                           pz_writer_path(ingest->writer));
    }

    g_autoptr(GPtrArray) streams = pz_ledger_list(&ingest->ledgers[PZ_LEDGER_STREAMS]);
    for (guint i = 0; i < streams->len; i++) {
        pz_stream_equip(ingest, streams->pdata[i]);
        pz_threads_restore(streams->pdata[i]);
        pz_modules_restore(streams->pdata[i]);
        pz_merge_restore(streams->pdata[i]);
    }
    return PZ_OK;
}
