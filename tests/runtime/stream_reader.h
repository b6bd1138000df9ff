/* SPDX-License-Identifier: MIT */
/* Records to a file in the test's own process, and reads the stream back with no ingest between. */
#ifndef PZ_TESTS_STREAM_READER_H
#define PZ_TESTS_STREAM_READER_H

#include "support/testing.h"

#include <glib.h>
#include <perfzone/perfzone.h>

#include "wire/events.h"
#include "wire/frame.h"

typedef void record_visitor(const pz_record *record);

static inline void start_recording(const char *path, size_t buffer_bytes, uint32_t overflow)
{
    pz_options options = {.struct_bytes = sizeof options,
                          .output = path,
                          .buffer_bytes = buffer_bytes,
                          .overflow = overflow};
    assert_int_equal(pz_start(&options), PZ_OK);
}

static inline void stop_and_read(const char *path, record_visitor *visit)
{
    static uint8_t scratch[PZ_FRAME_MAX_BYTES];
    g_autofree uint8_t *file = NULL;
    gsize size = 0;
    pz_record record = {0};
    pz_frame_header header;

    assert_int_equal(pz_stop(), PZ_OK);
    assert_true(g_file_get_contents(path, (char **)&file, &size, NULL));
    assert_int_equal(pz_frame_read_header(file, &header), PZ_OK);
    assert_int_equal(header.kind, PZ_FRAME_TALLY);

    size_t at = PZ_FRAME_HEADER_BYTES + header.stored_bytes;
    for (size_t sequence = 0; at < size; at += header.stored_bytes, sequence++) {
        pz_bytes payload = {0};

        assert_int_equal(pz_frame_read_header(file + at, &header), PZ_OK);
        assert_int_equal(header.sequence, sequence);
        at += PZ_FRAME_HEADER_BYTES;
        assert_int_equal(pz_frame_read_payload(&header, file + at, scratch, &payload), PZ_OK);
        while (pz_record_next(&payload, &record))
            visit(&record);
        assert_int_equal(payload.bytes, 0);
    }
    assert_int_equal(record.kind, PZ_RECORD_END);
}

#endif
