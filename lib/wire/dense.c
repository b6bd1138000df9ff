/* SPDX-License-Identifier: MIT */
/*
 * Both directions keep the same model. An op is predicted from the zone that it is in, since a zone
 * calls few others. A time has one of four codes, by whether its event and the one before are ends.
 */
#include "wire/dense.h"

#include <lz4.h>

#include "wire/events.h"
#include "wire/huffman.h"

enum {
    /* With less, the codes' descriptions outweigh what they save. */
    LEAST_CUT_BYTES = 512,
    LEAST_COLUMN_BYTES = 8,
    CONTEXTS = 256,
    REMEMBERED_OPS = 7, /* in each context */
    FIRST_NEW_OP = 1 + REMEMBERED_OPS,
    REMEMBERED_DEPTH = 64,
    TIME_CODES = 4,
    OP_CODE = TIME_CODES,
    CODES,
    EXACT_SYMBOLS = 8,
    LAST_NUMBER_SYMBOL = 251,
    SIZE_LENGTH_BITS = 5
};

typedef struct context {
    uint16_t ops[REMEMBERED_OPS];
    uint16_t oldest;
} context;

typedef struct model {
    context contexts[CONTEXTS];
    uint8_t stack[REMEMBERED_DEPTH]; /* of contexts; it wraps */
} model;

/* Where one record's events have got to. */
typedef struct place {
    unsigned depth, time_code;
} place;

PZ_HOT context *context_at(model *known, place now)
{
    return &known->contexts[now.depth ? known->stack[now.depth % REMEMBERED_DEPTH] : 0];
}

PZ_HOT void remember(context *inside, uint64_t op)
{
    inside->ops[inside->oldest] = (uint16_t)op;
    inside->oldest = (uint16_t)((inside->oldest + 1) % REMEMBERED_OPS);
}

PZ_HOT place move_past(model *known, place now, uint64_t op)
{
    unsigned ends = op == PZ_OP_END, begins = (op >= PZ_OP_BEGIN) | (op == PZ_OP_BEGIN_VALUES);
    known->stack[(now.depth + 1) % REMEMBERED_DEPTH] = (uint8_t)op;
    return (place){now.depth + begins - (ends & (now.depth > 0)),
                   (2 * now.time_code + ends) % TIME_CODES};
}

/* A number's symbol tells its length and its top three bits. These are the bits that are left. */
PZ_HOT unsigned low_bit_count(uint64_t number)
{
    return pz_bit_length(number | (EXACT_SYMBOLS - 1)) - 3;
}

/* Encoding */

typedef struct encoder {
    model known;
    pz_huffman_encoder codes[CODES];
} encoder;

_Static_assert(sizeof(encoder) <= sizeof(LZ4_stream_t), "it uses LZ4's scratch memory in turn");

/* With no `out`, these only count their symbols. */
PZ_HOT void put_symbol(pz_huffman_encoder *code, unsigned symbol, pz_bit_writer *out)
{
    if (out)
        pz_huffman_put(code, symbol, out);
    else
        code->counts[symbol]++;
}

PZ_HOT void put_number(pz_huffman_encoder *code, unsigned first_symbol, uint64_t number,
                       pz_bit_writer *out)
{
    unsigned low = low_bit_count(number);
    put_symbol(code, first_symbol + 4 * low + (unsigned)(number >> low), out);
    if (out)
        pz_bits_put_low(out, number, low);
}

PZ_HOT void put_op(pz_huffman_encoder *code, context *inside, uint64_t op, pz_bit_writer *out)
{
    unsigned symbol = 0;

    if (op != PZ_OP_END) {
        while (symbol < REMEMBERED_OPS && inside->ops[symbol] != op)
            symbol++;
        if (PZ_UNLIKELY(++symbol == FIRST_NEW_OP)) {
            put_number(code, FIRST_NEW_OP, op, out);
            remember(inside, op);
            return;
        }
    }
    put_symbol(code, symbol, out);
}

static void put_size(pz_bit_writer *out, size_t size)
{
    pz_bits_put(out, pz_bit_length(size), SIZE_LENGTH_BITS);
    pz_bits_put(out, size, pz_bit_length(size));
}

/* Takes `rest` past the next record that is worth cutting. */
static bool next_cut(pz_bytes *rest, pz_events_record *events)
{
    pz_record record;

    while (pz_record_next(rest, &record)) {
        if (record.kind == PZ_RECORD_EVENTS && record.events.ops.bytes >= LEAST_COLUMN_BYTES) {
            *events = record.events;
            return true;
        }
    }
    return false;
}

PZ_HOT bool next_event(pz_event_decoder *in, uint64_t *op, uint64_t *ticks)
{
    return pz_varint_get(&in->ops, in->ops_end, op) &&
           pz_varint_get(&in->times, in->times_end, ticks);
}

PZ_HOT void put_events(encoder *to, pz_bytes payload, uint64_t unit, pz_bit_writer *out)
{
    const uint8_t *kept = payload.data;
    const unsigned shift = pz_bit_length(unit) - 1;
    pz_events_record events;

    memset(&to->known, 0, sizeof to->known);
    while (next_cut(&payload, &events)) {
        pz_event_decoder in = pz_event_decoder_of(&events);
        place now = {0, 0};

        if (out) {
            put_size(out, events.ops.bytes);
            put_size(out, events.times.bytes);
            put_size(out, (size_t)(in.ops - kept));
        }
        kept = in.times_end;
        for (uint64_t op, ticks; next_event(&in, &op, &ticks);) {
            put_op(&to->codes[OP_CODE], context_at(&to->known, now), op, out);
            now = move_past(&to->known, now, op);
            put_number(&to->codes[now.time_code], 0,
                       unit & (unit - 1) ? ticks / unit : ticks >> shift, out);
        }
    }
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/*
 * Many counters move by several ticks at a time, which `unit` comes to be. False if the columns
 * would not come back byte for byte.
 */
static bool survey(const pz_events_record *events, uint64_t *unit)
{
    pz_event_decoder in = pz_event_decoder_of(events);
    uint64_t common = *unit, all_ops = 0;
    size_t shortest_bytes = 0;

    for (uint64_t op, ticks; next_event(&in, &op, &ticks);) {
        shortest_bytes += (pz_bit_length(op | 1) + 6) / 7 + (pz_bit_length(ticks | 1) + 6) / 7;
        all_ops |= op;
        if (PZ_UNLIKELY(common & (common - 1) ? ticks % common : ticks & (common - 1)))
            common = common_divisor(ticks, common);
    }
    *unit = common;
    return all_ops <= UINT32_MAX && shortest_bytes == events->ops.bytes + events->times.bytes &&
           (size_t)(events->times.data - in.ops_end) == pz_varint_bytes(events->times.bytes);
}

static uint8_t *copy(uint8_t *out, const uint8_t *from, const uint8_t *to)
{
    memcpy(out, from, (size_t)(to - from));
    return out + (to - from);
}

/* Copies all that is not cut out. */
static void gather_rest(pz_bytes payload, uint8_t *out)
{
    const uint8_t *kept = payload.data, *end = kept + payload.bytes;

    for (pz_events_record events; next_cut(&payload, &events);) {
        out = copy(out, kept, events.ops.data);
        kept = events.times.data + events.times.bytes;
    }
    copy(out, kept, end);
}

size_t pz_dense_encode(pz_bytes payload, void *scratch, uint8_t *out)
{
    pz_bytes unread = payload;
    size_t rest_bytes = payload.bytes;
    uint64_t unit = 0;

    for (pz_events_record events; next_cut(&unread, &events);) {
        if (!survey(&events, &unit))
            return 0;
        rest_bytes -= (size_t)(events.times.data - events.ops.data) + events.times.bytes;
    }
    if (payload.bytes - rest_bytes < LEAST_CUT_BYTES)
        return 0;
    unit += unit == 0;

    /* The rest waits at the end of `out`, and has to fit before itself once compressed. */
    uint8_t *rest = out + payload.bytes - rest_bytes;
    uint32_t sizes[2] = {(uint32_t)rest_bytes};
    gather_rest(payload, rest);
    sizes[1] = (uint32_t)LZ4_compress_fast_extState(scratch, (const char *)rest,
                                                    (char *)out + sizeof sizes, (int)rest_bytes,
                                                    (int)(rest - out) - (int)sizeof sizes, 1);
    if (sizes[1] == 0)
        return 0;
    memcpy(out, sizes, sizeof sizes);

    encoder *to = scratch;
    pz_bit_writer head = {out + sizeof sizes + sizes[1], out + payload.bytes - 1};
    memset(to->codes, 0, sizeof to->codes);
    put_events(to, payload, unit, NULL);
    pz_bits_put(&head, pz_bit_length(unit) - 1, 6);
    pz_bits_put_low(&head, unit, pz_bit_length(unit));
    for (int i = 0; i < CODES; i++)
        pz_huffman_put_code(&to->codes[i], &head);

    pz_bit_writer bits = head; /* a copy whose address goes nowhere stays in registers */
    put_events(to, payload, unit, &bits);
    uint8_t *end = pz_bits_end(&bits);
    return end ? (size_t)(end - out) : 0;
}

/* Decoding */

typedef struct decoder {
    model known;
    pz_huffman_decoder codes[CODES];
    uint64_t unit;
} decoder;

PZ_HOT uint64_t get_number(pz_bit_reader *in, unsigned symbol)
{
    symbol = symbol < LAST_NUMBER_SYMBOL ? symbol : LAST_NUMBER_SYMBOL;
    unsigned low = symbol < EXACT_SYMBOLS ? 0 : symbol / 4 - 1;
    return (uint64_t)(symbol - 4 * low) << low | pz_bits_get(in, low);
}

static size_t get_size(pz_bit_reader *in)
{
    return (size_t)pz_bits_get(in, (unsigned)pz_bits_get(in, SIZE_LENGTH_BITS));
}

PZ_HOT bool put_varint(uint8_t **at, const uint8_t *end, uint64_t value)
{
    if (PZ_UNLIKELY(end - *at < PZ_VARINT_MAX_BYTES) &&
        pz_varint_bytes(value) > (size_t)(end - *at))
        return false;
    *at = pz_varint_put(*at, value);
    return true;
}

static bool get_events(decoder *from, pz_bit_reader *bits, uint8_t *ops, const uint8_t *ops_end,
                       uint8_t *times, const uint8_t *times_end)
{
    pz_bit_reader in = *bits;

    for (place now = {0, 0}; ops < ops_end;) {
        context *inside = context_at(&from->known, now);
        unsigned symbol = pz_huffman_get(&from->codes[OP_CODE], &in);
        uint64_t op = PZ_OP_END;

        if (PZ_UNLIKELY(symbol >= FIRST_NEW_OP))
            remember(inside, op = get_number(&in, symbol - FIRST_NEW_OP));
        else if (symbol > 0)
            op = inside->ops[symbol - 1];
        now = move_past(&from->known, now, op);
        uint64_t units = get_number(&in, pz_huffman_get(&from->codes[now.time_code], &in));
        if (!put_varint(&ops, ops_end, op) || !put_varint(&times, times_end, units * from->unit))
            return false;
    }
    *bits = in;
    return times == times_end;
}

bool pz_dense_decode(pz_bytes stored, uint8_t *payload, size_t payload_bytes)
{
    uint32_t sizes[2];
    if (!pz_bytes_take(&stored, sizes, sizeof sizes) || sizes[0] > payload_bytes ||
        sizes[1] > stored.bytes)
        return false;

    /* The rest starts at the end, and moves forward piece by piece as the cuts are filled. */
    uint8_t *at = payload, *end = payload + payload_bytes, *rest = end - sizes[0];
    if (LZ4_decompress_safe((const char *)stored.data, (char *)rest, (int)sizes[1],
                            (int)sizes[0]) != (int)sizes[0])
        return false;

    pz_bit_reader in = {{stored.data + sizes[1], stored.bytes - sizes[1]}};
    decoder from;
    memset(&from.known, 0, sizeof from.known);
    from.unit = pz_bits_get(&in, 1 + (unsigned)pz_bits_get(&in, 6));
    for (int i = 0; i < CODES; i++) {
        if (!pz_huffman_get_code(&in, &from.codes[i]))
            return false;
    }
    while (at < rest && !pz_bits_overran(&in)) {
        size_t ops_bytes = get_size(&in), times_bytes = get_size(&in), kept_bytes = get_size(&in);
        if (kept_bytes > (size_t)(end - rest) ||
            ops_bytes + pz_varint_bytes(times_bytes) + times_bytes > (size_t)(rest - at))
            return false;
        memmove(at, rest, kept_bytes);
        rest += kept_bytes;

        uint8_t *ops = at + kept_bytes, *times = pz_varint_put(ops + ops_bytes, times_bytes);
        at = times + times_bytes;
        if (!get_events(&from, &in, ops, ops + ops_bytes, times, at))
            return false;
    }
    return !pz_bits_overran(&in);
}
