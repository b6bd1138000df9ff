/* SPDX-License-Identifier: MIT */
/* Requests in a row are one request. The collector's file exporter puts its length before each. */
#include "formats/otlp/batches.h"

#include "formats/json_walk.h"
#include "formats/otlp/fields.h"
#include "formats/otlp/otlp.h"

enum {
    PREFIX_BYTES = 4,
    TRACE_ID_BYTES = 16,
    HEAD_BYTES = 64 << 10
};

static bool is_json(const uint8_t *head, size_t size)
{
    static const char *const keys[] = {"resourceSpans",   "resource_spans", "batches",
                                       "resourceMetrics", "resourceLogs",   NULL};
    return pz_json_starts_with_key(head, size, keys);
}

static bool descend(pz_proto *message, uint64_t number)
{
    for (pz_proto_field field;
         pz_proto_next_of_head(message, &field) && field.type == PZ_PROTO_BYTES;) {
        if (field.number == number) {
            *message = field.bytes;
            return true;
        }
    }
    return false;
}

static bool is_protobuf(const uint8_t *head, size_t size)
{
    bool is_broken = false;
    pz_proto at = {head, head + size, &is_broken};
    return size && *head == (PZ_OTLP_REQUEST_BATCH << 3 | PZ_PROTO_BYTES) &&
           descend(&at, PZ_OTLP_REQUEST_BATCH) && descend(&at, PZ_OTLP_BATCH_GROUP) &&
           descend(&at, PZ_OTLP_GROUP_SPAN) && descend(&at, PZ_OTLP_SPAN_TRACE_ID) &&
           pz_proto_size(at) == TRACE_ID_BYTES;
}

static bool has_prefixes(const uint8_t *head, size_t size)
{
    return size > PREFIX_BYTES && !is_protobuf(head, size) &&
           is_protobuf(head + PREFIX_BYTES, size - PREFIX_BYTES);
}

bool pz_otlp_recognises(const uint8_t *head, size_t size)
{
    return is_json(head, size) || is_protobuf(head, size) || has_prefixes(head, size);
}

static pz_status read_protobuf(const pz_import_task *task, bool is_prefixed, pz_otlp_visit *visit,
                               void *context, pz_error *err)
{
    g_auto(pz_source) source = {0};
    PZ_TRY(pz_source_open(&source, task, err));
    for (uint64_t request_end = is_prefixed ? 0 : UINT64_MAX;;) {
        pz_proto_field batch;
        uint32_t length;
        if (source.offset >= request_end) {
            size_t got = pz_source_read(&source, &length, PREFIX_BYTES);
            source.is_cut = got && got < PREFIX_BYTES;
            if (got < PREFIX_BYTES)
                break;
            request_end = source.offset + GUINT32_FROM_BE(length);
        } else if (!pz_source_next_field(&source, &batch)) {
            source.is_cut |= is_prefixed;
            break;
        } else if (batch.number == PZ_OTLP_REQUEST_BATCH) {
            PZ_TRY(visit(context, batch.bytes, err));
        }
    }
    return pz_source_status(&source, err);
}

pz_status pz_otlp_read_batches(const pz_import_task *task, pz_otlp_visit *visit, void *context,
                               pz_error *err)
{
    g_auto(pz_source) source = {0};
    PZ_TRY(pz_source_open(&source, task, err));
    g_autofree uint8_t *head = g_malloc(HEAD_BYTES);
    size_t size = pz_source_read(&source, head, HEAD_BYTES);
    return is_json(head, size) ? pz_otlp_read_json(task, visit, context, err)
                               : read_protobuf(task, has_prefixes(head, size), visit, context, err);
}
