/* SPDX-License-Identifier: MIT */
/* Events to columns. */
#include "store/chunk.h"

typedef struct encoder {
    uint8_t *start[PZ_CHUNK_COLUMNS], *at[PZ_CHUNK_COLUMNS];
    GArray *ops;      /* of pz_chunk_op */
    GArray *previous; /* of uint64_t */
    uint16_t *slots;  /* open addressing: 1 + index into ops */
    uint32_t slot_mask;
} encoder;

static uint32_t add_op(encoder *to, uint32_t op, uint64_t shape, uint32_t slot)
{
    pz_chunk_op added = {op, to->previous->len, shape};
    g_array_append_val(to->ops, added);
    g_array_set_size(to->previous, to->previous->len + pz_shape_count(shape));
    to->slots[slot] = (uint16_t)to->ops->len;
    return to->ops->len - 1;
}

static inline uint32_t index_of_op(encoder *to, uint32_t op, uint64_t shape)
{
    for (uint32_t slot = op * 0x9e3779b1u >> 15;; slot++) {
        uint32_t entry = to->slots[slot &= to->slot_mask];
        if (entry == 0)
            return add_op(to, op, shape, slot);
        const pz_chunk_op *known = &g_array_index(to->ops, pz_chunk_op, entry - 1);
        if (known->op == op && known->shape == shape)
            return entry - 1;
    }
}

static inline void put(encoder *to, int column, uint64_t number)
{
    to->at[column] = pz_varint_put(to->at[column], number);
}

static inline const uint64_t *put_arguments(encoder *to, uint32_t index, const uint64_t *word)
{
    uint32_t previous_at = g_array_index(to->ops, pz_chunk_op, index).previous_at;
    uint64_t *previous = &g_array_index(to->previous, uint64_t, previous_at);

    for (uint64_t shape = *word++; shape; shape >>= PZ_SHAPE_BITS, previous++) {
        uint64_t value = *word;
        if ((shape & PZ_SHAPE_MASK) == PZ_SHAPE_STRING) {
            put(to, PZ_CHUNK_STRINGS, value);
            if (value != PZ_NULL_STRING_LENGTH)
                to->at[PZ_CHUNK_STRINGS] = mempcpy(to->at[PZ_CHUNK_STRINGS], word + 1, value);
            word += pz_string_word_count(value);
            continue;
        }
        if ((shape & PZ_SHAPE_MASK) == PZ_SHAPE_REAL)
            put(to, PZ_CHUNK_REALS, __builtin_bswap64(value ^ *previous));
        else
            put(to, PZ_CHUNK_INTEGERS, pz_fold_sign((int64_t)(value - *previous)));
        *previous = *word++;
    }
    return word;
}

/* Gives the op's index, and moves `*words` past the event's words. */
static inline uint32_t put_words(encoder *to, uint32_t op, const uint64_t **words)
{
    const uint64_t *word = *words;
    if ((op & PZ_RUN_CODE_MASK) == PZ_RUN_SPAN) {
        put(to, PZ_CHUNK_SPANS, *word++);
        put(to, PZ_CHUNK_SPANS, *word++);
    }
    uint32_t index = index_of_op(to, op, op & PZ_RUN_HAS_ARGUMENTS ? *word : 0);
    if (op & PZ_RUN_HAS_ARGUMENTS)
        word = put_arguments(to, index, word);
    if (op & PZ_RUN_HAS_COUNTERS)
        for (uint32_t left = pz_counters_word_count(word); left > 0; left--)
            put(to, PZ_CHUNK_COUNTERS, *word++);
    *words = word;
    return index;
}

static void put_ops(encoder *to, const uint32_t *ops, uint32_t count, const uint64_t *word)
{
    uint8_t *low = to->start[PZ_CHUNK_OP_LOW], *high = to->start[PZ_CHUNK_OP_HIGH];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = ops[i] & (PZ_RUN_SPAN | PZ_RUN_HAS_ARGUMENTS | PZ_RUN_HAS_COUNTERS)
                             ? put_words(to, ops[i], &word)
                             : index_of_op(to, ops[i], 0);
        low[i] = (uint8_t)index;
        high[i] = (uint8_t)(index >> 8);
    }
    to->at[PZ_CHUNK_OP_LOW] += count;
    to->at[PZ_CHUNK_OP_HIGH] += to->ops->len > 256 ? count : 0;
}

static void put_steps(encoder *to, const uint32_t *ops, const int64_t *times, uint32_t count)
{
    /* The four columns lie `count` apart, so one offset picks the pair with no branch. */
    uint8_t *bytes = to->start[PZ_CHUNK_STEP_LOW];
    size_t step_at = 0, duration_at = 2 * (size_t)count;
    uint32_t after_begin = 0;
    int64_t time = count ? times[0] : 0;

    for (uint32_t i = 0; i < count; i++) {
        uint64_t step = (uint64_t)(times[i] - time);
        time = times[i];
        if (step >= PZ_LONG_STEP) {
            put(to, PZ_CHUNK_LONG_STEPS, pz_fold_sign((int64_t)step));
            step = PZ_LONG_STEP;
        }
        uint32_t is_duration = after_begin & ~ops[i];
        size_t at = step_at + ((duration_at - step_at) & -(size_t)is_duration);
        bytes[at] = (uint8_t)step;
        bytes[at + count] = (uint8_t)(step >> 8);
        duration_at += is_duration;
        step_at += is_duration ^ 1;
        after_begin = ops[i] & PZ_RUN_BEGIN;
    }
    to->at[PZ_CHUNK_STEP_LOW] += step_at;
    to->at[PZ_CHUNK_STEP_HIGH] += step_at;
    to->at[PZ_CHUNK_DURATION_LOW] += count - step_at;
    to->at[PZ_CHUNK_DURATION_HIGH] += count - step_at;
}

static const uint64_t *open_words_at(const pz_events *events, uint32_t at)
{
    return at ? events->open_words + at - 1 : NULL;
}

static void put_open_zones(GByteArray *head, const pz_events *events)
{
    pz_put_number(head, events->first_ordinal);
    pz_put_number(head, events->open_count);
    pz_open_zone outer = {0};
    for (uint32_t i = 0; i < events->open_count; outer = events->open[i++]) {
        const pz_open_zone *zone = &events->open[i];
        pz_put_number(head, zone->site);
        pz_put_number(head, zone->ordinal - outer.ordinal);
        pz_put_signed(head, zone->start - outer.start);
        pz_put_number(head, (uint64_t)zone->child_time);
        pz_put_argument_words(head, open_words_at(events, zone->arguments_at));
        pz_put_counter_words(head, open_words_at(events, zone->child_counts_at));
    }
}

static size_t room_for(int column, size_t count, size_t word_count)
{
    if (column == PZ_CHUNK_HEAD)
        return 0;
    if (column < PZ_CHUNK_LONG_STEPS)
        return count;
    return PZ_VARINT_MAX_BYTES * (column == PZ_CHUNK_LONG_STEPS ? count : word_count);
}

void pz_chunk_encode(const pz_events *events, uint32_t first_event, uint32_t first_word,
                     pz_packer *packer, GByteArray *out)
{
    uint32_t count = events->count - first_event, word_count = events->word_count - first_word;
    g_autoptr(GArray) ops = g_array_new(FALSE, FALSE, sizeof(pz_chunk_op));
    g_autoptr(GArray) previous = g_array_sized_new(FALSE, TRUE, sizeof(uint64_t), 1);
    uint32_t slot_count = 1u << g_bit_storage(count + count / 2);
    g_autofree uint16_t *slots = g_new0(uint16_t, slot_count);
    encoder to = {.ops = ops, .previous = previous, .slots = slots, .slot_mask = slot_count - 1};

    size_t room = 1;
    for (int i = 0; i < PZ_CHUNK_COLUMNS; i++)
        room += room_for(i, count, word_count);
    g_autofree uint8_t *scratch = g_malloc(room);
    to.start[0] = to.at[0] = scratch;
    for (int i = 1; i < PZ_CHUNK_COLUMNS; i++)
        to.start[i] = to.at[i] = to.start[i - 1] + room_for(i - 1, count, word_count);

    if (count) {
        put_ops(&to, events->ops + first_event, count,
                word_count ? events->words + first_word : NULL);
        put_steps(&to, events->ops + first_event, events->times + first_event, count);
    }

    g_autoptr(GByteArray) head = g_byte_array_new();
    pz_put_signed(head, count ? events->times[first_event] : 0);
    pz_put_number(head, ops->len);
    for (uint32_t i = 0; i < ops->len; i++) {
        pz_put_number(head, g_array_index(ops, pz_chunk_op, i).op);
        pz_put_number(head, g_array_index(ops, pz_chunk_op, i).shape);
    }
    pz_put_number(head, first_event == 0);
    if (first_event == 0)
        put_open_zones(head, events);

    pz_column columns[PZ_CHUNK_COLUMNS] = {pz_column_of(head)};
    for (int i = 1; i < PZ_CHUNK_COLUMNS; i++)
        columns[i] = (pz_column){to.start[i], (size_t)(to.at[i] - to.start[i]),
                                 i >= PZ_CHUNK_STEP_LOW && i <= PZ_CHUNK_LONG_STEPS};
    pz_pack(packer, columns, PZ_CHUNK_COLUMNS, out);
}
