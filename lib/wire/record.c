/* SPDX-License-Identifier: MIT */
/* The record codec. One table of layouts drives both directions, so they cannot disagree. */
#include "wire/record.h"

#include <string.h>

/* A letter for each field: n is a uint64_t, t one that is a time in ticks, s a string, b a
 * pz_bytes. */
static const char *const layouts[PZ_RECORD_KIND_COUNT] = {
    [0] = "",
    [PZ_RECORD_PROCESS] = "nnnnnnnnsssssns",
    [PZ_RECORD_APP] = "ss",
    [PZ_RECORD_CLOCK] = "nnn",
    [PZ_RECORD_SITE] = "nnnnnsssssn",
    [PZ_RECORD_MODULE] = "ntnnnnbssn",
    [PZ_RECORD_MODULE_END] = "nt",
    [PZ_RECORD_THREAD] = "nntss",
    [PZ_RECORD_THREAD_NAME] = "nnss",
    [PZ_RECORD_THREAD_END] = "nt",
    [PZ_RECORD_EVENTS] = "nnbbb",
    [PZ_RECORD_PAUSE] = "tn",
    [PZ_RECORD_LOSS] = "tnn",
    [PZ_RECORD_LOCK_NAME] = "nts",
    [PZ_RECORD_COUNTER] = "nnss",
    [PZ_RECORD_LATE_COUNTERS] = "nnb",
    [PZ_RECORD_SWITCHES] = "nb",
    [PZ_RECORD_RESIDENT] = "tn",
    [PZ_RECORD_SELF] = "tnnnnnnn",
    [PZ_RECORD_NOTICE] = "ts",
    [PZ_RECORD_WATERMARK] = "tn",
    [PZ_RECORD_END] = "tn",
    [PZ_RECORD_SYMBOL] = "nnnnb",
    [PZ_RECORD_MISSING] = "nn",
    [PZ_RECORD_STYLE] = "nnss",
    [PZ_RECORD_WINDOW] = "tn",
    [PZ_RECORD_OPEN_ZONES] = "nnbbbnnts",
    [PZ_RECORD_SAMPLE] = "nnnnb",
    [PZ_RECORD_NAMED_FRAME] = "nnsss",
    [PZ_RECORD_WAIT] = "nnnnnnnbss",
};

_Static_assert(sizeof(char *) == sizeof(uint64_t), "fields follow each other with no padding");

static const char *layout_of(uint64_t kind)
{
    return layouts[kind < PZ_RECORD_KIND_COUNT ? kind : 0];
}

static size_t field_bytes(char type)
{
    return type == 'b' ? sizeof(pz_bytes) : sizeof(uint64_t);
}

uint64_t *pz_record_ticks(pz_record *record)
{
    char *field = (char *)record + offsetof(pz_record, process);

    for (const char *type = layout_of(record->kind); *type; field += field_bytes(*type++)) {
        if (*type == 't')
            return (uint64_t *)(void *)field;
    }
    return NULL;
}

/* Encode the fields to `out`, or only measure them if it is NULL. */
static size_t put_fields(const pz_record *record, uint8_t *out)
{
    const char *field = (const char *)record + offsetof(pz_record, process);
    size_t size = 0;

    for (const char *type = layout_of(record->kind); *type; field += field_bytes(*type++)) {
        uint64_t number;
        pz_bytes tail = {NULL, 0};
        size_t terminator = *type == 's';

        if (*type == 'n' || *type == 't') {
            memcpy(&number, field, sizeof number);
        } else {
            memcpy(&tail, field, field_bytes(*type));
            if (terminator && tail.data)
                tail.bytes = strnlen((const char *)tail.data, PZ_RECORD_MAX_STRING_BYTES);
            number = tail.bytes + terminator;
        }
        if (out) {
            uint8_t *at = pz_varint_put(out + size, number);
            if (tail.data)
                memcpy(at, tail.data, tail.bytes);
            if (terminator)
                at[tail.bytes] = 0;
        }
        size += pz_varint_bytes(number) + tail.bytes + terminator;
    }
    return size;
}

size_t pz_record_bytes(const pz_record *record)
{
    size_t body = put_fields(record, NULL);
    return pz_varint_bytes(record->kind) + pz_varint_bytes(body) + body;
}

uint8_t *pz_record_encode(const pz_record *record, uint8_t *out)
{
    out = pz_varint_put(out, record->kind);
    out = pz_varint_put(out, put_fields(record, NULL));
    return out + put_fields(record, out);
}

static bool get_fields(const uint8_t *at, const uint8_t *end, pz_record *record)
{
    char *field = (char *)record + offsetof(pz_record, process);

    for (const char *type = layout_of(record->kind); *type; field += field_bytes(*type++)) {
        uint64_t number = 0;

        if (at != end && !pz_varint_get(&at, end, &number))
            return false;
        if (*type == 'n' || *type == 't') {
            memcpy(field, &number, sizeof number);
            continue;
        }
        if (number > (size_t)(end - at) || (*type == 's' && number > 0 && at[number - 1] != 0))
            return false;
        pz_bytes value = {number > 0 ? at : (const uint8_t *)"", number};
        memcpy(field, &value, field_bytes(*type));
        at += number;
    }
    return true;
}

bool pz_record_next(pz_bytes *payload, pz_record *record)
{
    if (payload->bytes == 0)
        return false;

    const uint8_t *at = payload->data;
    const uint8_t *end = at + payload->bytes;
    uint64_t length;

    if (!pz_varint_get(&at, end, &record->kind) || !pz_varint_get(&at, end, &length) ||
        length > (size_t)(end - at) || !get_fields(at, at + length, record))
        return false;
    *payload = (pz_bytes){at + length, (size_t)(end - at) - length};
    return true;
}
