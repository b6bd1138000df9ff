/* SPDX-License-Identifier: MIT */
/*
 * Stream files, through the reader, ingest and the report's sections. Checksums would stop nearly
 * every mutation at once, so the input is also cut at each magic number and fed
 * unchecked, with a crash and a resume on the way.
 */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "ingest/files/stream_file.h"
#include "ingest/ingest.h"
#include "query/result/render.h"
#include "query/sections/sections.h"
#include "support/testing.h"
#include "wire/dense.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void read_back(const char *path)
{
    g_autoptr(pz_trace) trace = NULL;
    require(pz_trace_open(path, &trace, NULL) == PZ_OK);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(pz_json) json = pz_json_to_string(text);
    pz_selection all = pz_select_all(PZ_KIND_ZONE);
    pz_json_array(json, NULL);
    for (const pz_named_section *at = pz_sections; at->name; at++) {
        g_autoptr(pz_result) answer = NULL;
        if (at->section->needs_whole_report)
            continue;
        require(pz_section_query(at->section, trace, &all, &answer, NULL) == PZ_OK);
        pz_result_json(json, NULL, answer);
    }
    /* Whatever the stream said, what was written from it is sound. */
    require(pz_trace_verify(trace, NULL, NULL) == PZ_OK && !*pz_trace_problems(trace));
}

/* The bytes as the dense form of some payload, and then as a payload to be given that form. */
static void try_dense_form(pz_bytes bytes, size_t payload_bytes)
{
    g_autofree uint8_t *payload = g_malloc(MAX(payload_bytes, bytes.bytes));
    pz_dense_decode(bytes, payload, payload_bytes);

    g_autofree void *compressor = g_malloc(pz_frame_compressor_bytes());
    g_autofree uint8_t *stored = g_malloc(bytes.bytes);
    size_t size = pz_dense_encode(bytes, compressor, stored);
    require(size == 0 || pz_dense_decode((pz_bytes){stored, size}, payload, bytes.bytes));
}

static void feed_unchecked(const uint8_t *data, size_t size, const char *path)
{
    static const pz_ingest_options options = {.resumable = true, .memory_bytes = 1 << 20};
    pz_writer *writer = NULL;
    pz_ingest *ingest = NULL;
    require(pz_writer_create(path, NULL, &writer, NULL) == PZ_OK);
    require(pz_ingest_open(writer, &options, &ingest, NULL) == PZ_OK);
    for (unsigned frame = 0; size >= PZ_FRAME_HEADER_BYTES; frame++) {
        pz_frame_header header;
        memcpy(&header, data, sizeof header);
        pz_bytes payload = {data + sizeof header, size - sizeof header};
        const uint8_t *next =
            memmem(payload.data, payload.bytes, PZ_STREAM_MAGIC, strlen(PZ_STREAM_MAGIC));
        payload.bytes = next ? (size_t)(next - payload.data) : payload.bytes;
        pz_ingest_feed(ingest, header.stream, header.sequence, payload, NULL);
        try_dense_form(payload, header.payload_bytes % PZ_FRAME_MAX_BYTES + 1);
        data += sizeof header + payload.bytes;
        size -= sizeof header + payload.bytes;
        if (frame == 2) {
            require(pz_writer_commit(writer, NULL) == PZ_OK);
            pz_ingest_free(ingest);
            pz_writer_free(writer);
            require(pz_writer_resume(path, NULL, &writer, NULL) == PZ_OK);
            require(pz_ingest_open(writer, &options, &ingest, NULL) == PZ_OK);
        }
    }
    require(pz_ingest_finish(ingest, NULL) == PZ_OK);
    pz_ingest_free(ingest);
    pz_writer_free(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *stream, *trace;
    if (!stream) {
        stream = scratch_path("input.pzs");
        trace = scratch_path("output.pz");
    }
    require(g_file_set_contents_full(stream, (const char *)data, (gssize)size,
                                     G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    if (pz_stream_file_convert(stream, trace, NULL, NULL) == PZ_OK)
        pz_remove_tree(trace);
    feed_unchecked(data, size, trace);
    read_back(trace);
    pz_remove_tree(trace);
    return 0;
}
