/* SPDX-License-Identifier: MIT */
/* The layouts of our markers and of the kernel's events. Nothing in a record is taken on trust. */
#include "counters/etw/records.h"

#include <string.h>

static const GUID marker_guid = {
    0x7d1c54e2, 0x9b3a, 0x4f68, {0xa1, 0x5e, 0x70, 0x7a, 0x63, 0x6e, 0x74, 0x01}};

enum {
    MARKER_OPEN = 10,
    MARKER_CLOSE,
    MARKER_FENCE
}; /* types below 10 are ETW's own */

/* 24 bytes up to version 4, 28 in version 5; all begin with the new and the old thread. */
enum {
    SWITCH_MIN_BYTES = 24
};

static bool write_event(TRACEHANDLE logger, UCHAR type, const void *payload, size_t bytes)
{
    struct {
        EVENT_TRACE_HEADER header;
        unsigned char payload[sizeof(pz_etw_fence)];
    } event;
    memset(&event.header, 0, sizeof event.header);
    event.header.Size = (USHORT)(sizeof event.header + bytes);
    event.header.Class.Type = type;
    event.header.Guid = marker_guid;
    event.header.Flags = WNODE_FLAG_TRACED_GUID;
    memcpy(event.payload, payload, bytes);
    return pz_etw()->write(logger, &event.header) == ERROR_SUCCESS;
}

bool pz_etw_write_marker(TRACEHANDLE logger, uint64_t region, bool closing)
{
    return write_event(logger, closing ? MARKER_CLOSE : MARKER_OPEN, &region, sizeof region);
}

bool pz_etw_write_fence(TRACEHANDLE logger, const pz_etw_fence *fence)
{
    return write_event(logger, MARKER_FENCE, fence, sizeof *fence);
}

static bool is_from(const EVENT_RECORD *record, const GUID *provider)
{
    return memcmp(&record->EventHeader.ProviderId, provider, sizeof *provider) == 0;
}

/* NULL for an event with no counters, such as those logged before the counters were set. */
static const uint64_t *read_totals(pz_etw_decoder *decoder, const EVENT_RECORD *record,
                                   uint64_t *totals)
{
    totals[decoder->source_count] = (uint64_t)record->EventHeader.TimeStamp.QuadPart;
    if (!decoder->source_count)
        return totals;
    for (USHORT i = 0; i < record->ExtendedDataCount; i++) {
        const EVENT_HEADER_EXTENDED_DATA_ITEM *item = &record->ExtendedData[i];
        if (item->ExtType != EVENT_HEADER_EXT_TYPE_PMC_COUNTERS ||
            item->DataSize != decoder->source_count * sizeof *totals)
            continue;
        memcpy(totals, (const void *)(uintptr_t)item->DataPtr, item->DataSize);
        for (uint32_t source = 0; !decoder->saw_counts && source < decoder->source_count; source++)
            decoder->saw_counts = totals[source] != 0;
        return totals;
    }
    return NULL;
}

static void decode_switch(pz_etw_decoder *decoder, const EVENT_RECORD *record,
                          const pz_etw_event *event)
{
    uint32_t new_and_old[2];
    if (record->UserDataLength < SWITCH_MIN_BYTES) {
        pz_etw_account_lost(decoder->account);
        return;
    }
    memcpy(new_and_old, record->UserData, sizeof new_and_old);
    pz_etw_account_switch(decoder->account, event, new_and_old[1], new_and_old[0]);
}

static bool decode_marker(pz_etw_decoder *decoder, const EVENT_RECORD *record,
                          const pz_etw_event *event, pz_etw_fence *fence)
{
    UCHAR type = record->EventHeader.EventDescriptor.Opcode;
    uint64_t region;
    if (type == MARKER_FENCE && record->UserDataLength >= sizeof *fence) {
        memcpy(fence, record->UserData, sizeof *fence);
        pz_etw_account_fence(decoder->account, fence);
        return true;
    }
    if ((type == MARKER_OPEN || type == MARKER_CLOSE) && record->UserDataLength >= sizeof region) {
        memcpy(&region, record->UserData, sizeof region);
        pz_etw_account_marker(decoder->account, event, record->EventHeader.ThreadId, region,
                              type == MARKER_CLOSE);
    }
    return false;
}

bool pz_etw_decode(pz_etw_decoder *decoder, const EVENT_RECORD *record, pz_etw_fence *fence)
{
    uint64_t totals[PZ_ETW_MAX_COUNTERS];
    UCHAR opcode = record->EventHeader.EventDescriptor.Opcode;
    pz_etw_event event = {.ticks = (uint64_t)record->EventHeader.TimeStamp.QuadPart,
                          .cpu = GetEventProcessorIndex(record)};

    if (is_from(record, &pz_etw_perf_info_guid)) {
        event.counters = read_totals(decoder, record, totals);
        if (opcode == PZ_ETW_OPCODE_ENTER)
            pz_etw_account_enter(decoder->account, &event);
        else if (opcode == PZ_ETW_OPCODE_EXIT)
            pz_etw_account_exit(decoder->account, &event);
    } else if (is_from(record, &pz_etw_thread_guid) && opcode == PZ_ETW_OPCODE_SWITCH) {
        event.counters = read_totals(decoder, record, totals);
        decode_switch(decoder, record, &event);
    } else if (is_from(record, &marker_guid)) {
        return decode_marker(decoder, record, &event, fence);
    } else if (is_from(record, &pz_etw_lost_guid)) {
        pz_etw_account_lost(decoder->account);
    }
    return false;
}
