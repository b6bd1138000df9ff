/* SPDX-License-Identifier: MIT */
/* pz_snapshot(): writes a copy of the ring as a whole stream of its own. */
#include <stdio.h>

#include "runtime/recording.h"
#include "runtime/ring/ring.h"
#include "runtime/send/connection.h"
#include "wire/frame.h"

#define STALL_NS UINT64_C(10000000000)

typedef struct snapshot {
    const char *path;
    uint64_t ticks; /* when it was asked for */
    pz_history history;
    pz_os_file file;
    uint64_t stream, sequence;
    uint8_t *frame; /* the next, whose payload is being gathered */
    size_t payload_bytes, payload_capacity;
    pz_status status;
    const char *reason;
} snapshot;

/* pz_os_shield() passes no argument. */
static PZ_THREAD_LOCAL snapshot *under_way;

static void write_all(snapshot *out, pz_bytes data)
{
    uint64_t progress_ns = pz_os_monotonic_ns();

    while (out->status == PZ_OK && data.bytes > 0) {
        size_t written = 0;

        out->status = pz_os_file_write(&out->file, data, &written, &out->reason);
        data = (pz_bytes){data.data + written, data.bytes - written};
        if (written > 0 || out->status != PZ_OK) {
            progress_ns = pz_os_monotonic_ns();
        } else if (pz_os_monotonic_ns() - progress_ns < STALL_NS) {
            pz_os_sleep_us(1000);
        } else {
            out->status = PZ_ERR_TIMEOUT;
            out->reason = "it took no data for 10 seconds";
        }
    }
}

static void end_frame(snapshot *out)
{
    pz_bytes payload = {out->frame + PZ_FRAME_HEADER_BYTES, out->payload_bytes};

    if (payload.bytes > 0)
        write_all(out, (pz_bytes){out->frame,
                                  pz_frame_encode(PZ_FRAME_RECORDS, out->stream, out->sequence++,
                                                  payload, NULL, out->frame)});
    out->payload_bytes = 0;
}

static void put_record(void *context, pz_bytes encoded)
{
    snapshot *out = context;

    if (encoded.bytes > out->payload_capacity - out->payload_bytes)
        end_frame(out);
    memcpy(out->frame + PZ_FRAME_HEADER_BYTES + out->payload_bytes, encoded.data, encoded.bytes);
    out->payload_bytes += encoded.bytes;
}

/* Half a pass has some threads' events and not others', so the window starts with a whole one. */
static void skip_rest_of_pass(pz_history *history)
{
    uint64_t half = (history->frames.newest - history->frames.oldest) / 2;

    while (history->past.in_pass && history->frames.newest - history->frames.oldest > half &&
           history->frames.next_sequence - history->frames.oldest_sequence > 1)
        pz_history_overwrite(history);
}

static void put_frames(snapshot *out)
{
    pz_ring *frames = &out->history.frames;

    while (!pz_ring_is_empty(frames)) {
        uint8_t *frame = pz_ring_oldest(frames);
        pz_frame_header header;

        memcpy(&header, frame, sizeof header);
        pz_ring_acknowledge(frames, frames->oldest_sequence + 1);
        pz_frame_renumber(frame, out->stream, out->sequence++);
        write_all(out, (pz_bytes){frame, sizeof header + header.stored_bytes});
    }
}

static void write_stream(snapshot *out, uint8_t *scratch)
{
    skip_rest_of_pass(&out->history);
    pz_past_write(&out->history.past, &(pz_record_sink){put_record, out, scratch});
    end_frame(out);
    put_frames(out);

    pz_record end = {PZ_RECORD_END, .end = {out->ticks, PZ_END_STOPPED}};
    put_record(out, (pz_bytes){scratch, (size_t)(pz_record_encode(&end, scratch) - scratch)});
    end_frame(out);
}

static void write_file(void)
{
    snapshot *out = under_way;
    size_t scratch_bytes = pz_past_scratch_bytes(&out->history.past);

    out->payload_capacity = scratch_bytes + out->history.payload_bytes;
    size_t bytes = scratch_bytes + PZ_FRAME_HEADER_BYTES + out->payload_capacity;
    uint8_t *memory = pz_os_map(bytes);
    if (!memory) {
        out->status = PZ_ERR_MEMORY;
        return;
    }
    out->frame = memory + scratch_bytes;
    out->stream = pz_os_random() | 1;
    out->status = pz_os_file_open(&(pz_os_file_request){.path = out->path, .run = out->stream},
                                  &out->file, &out->reason);
    if (out->status == PZ_OK)
        write_stream(out, memory);
    if (out->status != PZ_OK && out->status != PZ_ERR_TIMEOUT)
        out->status = PZ_ERR_IO;
    pz_os_file_close(&out->file);
    pz_os_unmap(memory, bytes);
}

static void explain(const snapshot *out)
{
    char text[512];

    if (out->reason)
        (void)snprintf(text, sizeof text, "%.380s: %.100s", out->path, out->reason);
    pz_connection_explain(out->status == PZ_ERR_ARGUMENT ? "a snapshot needs a path"
                          : out->status == PZ_ERR_STATE  ? "nothing is recording to a ring"
                          : out->status == PZ_ERR_MEMORY ? "no memory for a copy of the ring"
                          : out->reason                  ? text
                                                         : "the library's thread did not answer");
}

pz_status pz_snapshot(const char *path)
{
    pz_os_errors errors = pz_os_save_errors();
    int cancel = pz_os_block_cancel();
    snapshot out = {.path = path};
    pz_bytes mapping;

    pz_recording_wake();
    out.ticks = pz_ticks();
    out.status = path && *path ? pz_history_copy(&out.history, &mapping) : PZ_ERR_ARGUMENT;
    if (out.status == PZ_OK) {
        under_way = &out;
        pz_inside++;
        pz_os_shield(write_file);
        pz_inside--;
        under_way = NULL;
        pz_os_unmap((void *)(uintptr_t)mapping.data, mapping.bytes);
    }
    if (out.status != PZ_OK)
        explain(&out);
    pz_os_restore_cancel(cancel);
    pz_os_restore_errors(errors);
    return out.status;
}
