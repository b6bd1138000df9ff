/* SPDX-License-Identifier: MIT */
/* Events to columns. */
#include "store/format/chunk.h"

enum {
    LOOP_EVENTS = 64,
    REPEATS_AT_ONCE = 1024 /* events; bounds what is looked at in vain when a shape changes */
};

typedef struct encoder {
    uint8_t *start[PZ_CHUNK_COLUMNS], *at[PZ_CHUNK_COLUMNS];
    bool is_noise[PZ_CHUNK_COLUMNS];
    pz_choice *choices; /* [0] is unused */
    uint32_t choice_count;
    uint16_t *slots; /* open addressing into `choices` */
    uint32_t slot_mask;
    uint16_t *choices_in; /* by context */
    GHashTable *context_of_site;
    uint64_t *previous;
    uint32_t previous_count;
} encoder;

static const pz_choice *add_choice(encoder *to, uint16_t context, uint32_t op, uint64_t shape,
                                   uint32_t slot)
{
    pz_choice *added = &to->choices[++to->choice_count];
    *added = (pz_choice){op, context, ++to->choices_in[context], shape, to->previous_count};
    for (uint32_t left = pz_shape_count(shape); left > 0; left--)
        to->previous[to->previous_count++] = 0;
    to->slots[slot] = (uint16_t)to->choice_count;

    void *site = GUINT_TO_POINTER(op >> PZ_RUN_SHIFT);
    if ((op & PZ_RUN_BEGIN) && !(added->inner_context = GPOINTER_TO_UINT(
                                     g_hash_table_lookup(to->context_of_site, site)))) {
        added->inner_context = (uint16_t)(g_hash_table_size(to->context_of_site) + 1);
        to->choices_in[added->inner_context] = 0;
        g_hash_table_insert(to->context_of_site, site, GUINT_TO_POINTER(added->inner_context));
    }
    return added;
}

PZ_HOT const pz_choice *find_choice(encoder *to, uint16_t context, uint32_t op, uint64_t shape)
{
    for (uint32_t slot = (op ^ (uint32_t)context << 16) * 0x9e3779b1u >> 16;; slot++) {
        uint32_t index = to->slots[slot &= to->slot_mask];
        const pz_choice *known = &to->choices[index];
        if (PZ_LIKELY(known->op == op && known->context == context && known->shape == shape))
            return known;
        if (index == 0)
            return add_choice(to, context, op, shape, slot);
    }
}

static inline void put(encoder *to, int column, uint64_t number)
{
    to->at[column] = pz_varint_put(to->at[column], number);
}

PZ_HOT void put_integer(uint8_t **tags, uint8_t **bytes, uint64_t difference)
{
    uint64_t number = pz_fold_sign((int64_t)difference);
    if (number < PZ_WIDE_TAG) {
        *(*tags)++ = (uint8_t)number;
        return;
    }
    size_t more_bytes = (size_t)(59 - __builtin_clzll(number)) / 8;
    memcpy(*bytes, &number, sizeof number);
    *bytes += 1 + more_bytes;
    *(*tags)++ = (uint8_t)(PZ_WIDE_TAG + 16 * more_bytes + (number >> 8 >> 8 * more_bytes));
}

PZ_HOT const uint64_t *put_arguments(encoder *to, uint64_t *previous, const uint64_t *word)
{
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
            put_integer(&to->at[PZ_CHUNK_INTEGER_TAGS], &to->at[PZ_CHUNK_INTEGER_BYTES],
                        value - *previous);
        *previous = *word++;
    }
    return word;
}

/* Moves past the event's words, of which a SPAN's first two have been put. */
PZ_HOT const uint64_t *put_words(encoder *to, const pz_choice *choice, const uint64_t *word)
{
    if (choice->op & PZ_RUN_HAS_ARGUMENTS)
        word = put_arguments(to, to->previous + choice->previous_at, word);
    if (choice->op & PZ_RUN_HAS_COUNTERS)
        for (uint32_t left = pz_counters_word_count(word); left > 0; left--)
            put(to, PZ_CHUNK_COUNTERS, *word++);
    return word;
}

/* Takes the arguments of up to `count` events, while they have the choice's shape. Gives how many.
 */
static size_t put_repeated_arguments(encoder *to, const pz_choice *choice, size_t count,
                                     const uint64_t **words)
{
    const uint64_t *word = *words, shape = choice->shape;
    uint64_t *previous = to->previous + choice->previous_at;
    size_t done = 0;

    if (shape == PZ_SHAPE_INTEGER) { /* the commonest, with its state in registers */
        uint8_t *tags = to->at[PZ_CHUNK_INTEGER_TAGS], *bytes = to->at[PZ_CHUNK_INTEGER_BYTES];
        uint64_t last = *previous;
        for (; done < count && word[0] == PZ_SHAPE_INTEGER; done++, word += 2) {
            uint64_t value = word[1];
            put_integer(&tags, &bytes, value - last);
            last = value;
        }
        *previous = last;
        to->at[PZ_CHUNK_INTEGER_TAGS] = tags;
        to->at[PZ_CHUNK_INTEGER_BYTES] = bytes;
    }
    for (; done < count && *word == shape; done++)
        word = put_arguments(to, previous, word);
    *words = word;
    return done;
}

/*
 * Takes the repeats of a childless zone whose BEGIN, that choice, was the event before `ops`.
 * They need no look-up and no stack. Gives how many events it took.
 */
__attribute__((noinline)) static size_t put_repeats(encoder *to, const pz_choice *choice,
                                                    const uint32_t *ops, size_t count,
                                                    const uint64_t **words, uint16_t *numbers)
{
    size_t pairs = pz_count_op_pairs(ops, count / 2, PZ_RUN_END, choice->op);
    if (choice->shape)
        pairs = put_repeated_arguments(to, choice, pairs, words);

    const uint16_t pair[2] = {0, choice->number};
    for (size_t i = 0; i < pairs; i++)
        memcpy(numbers + 2 * i, pair, sizeof pair);
    return 2 * pairs;
}

/* Gives how many high bytes are 0. Kept apart, so that `restrict` holds and it is vectorised. */
__attribute__((noinline)) static uint32_t split(const uint16_t *restrict values, size_t count,
                                                uint8_t *restrict low, uint8_t *restrict high)
{
    uint32_t zeros = 0;
    for (size_t done = 0; done < count; done += PZ_SPLIT_BLOCK) {
        uint8_t zeros_in_block = 0;
        for (size_t i = 0; i < PZ_SPLIT_BLOCK; i++) {
            low[done + i] = (uint8_t)values[done + i];
            high[done + i] = (uint8_t)(values[done + i] >> 8);
            zeros_in_block += high[done + i] == 0;
        }
        zeros += zeros_in_block;
    }
    return zeros;
}

/* Fills a column of low bytes, and the next with the high ones unless all are 0. */
static void put_split(encoder *to, int column, const uint16_t *values, uint32_t count)
{
    uint32_t zeros = split(values, count, to->start[column], to->start[column + 1]);
    uint32_t others = (count + PZ_SPLIT_BLOCK - 1) / PZ_SPLIT_BLOCK * PZ_SPLIT_BLOCK - zeros;
    to->at[column] += count;
    to->at[column + 1] += others ? count : 0;
    to->is_noise[column] = true;
    to->is_noise[column + 1] = others > count / 8;
}

static void pad(uint16_t *end)
{
    memset(end, 0, PZ_SPLIT_BLOCK * sizeof *end);
}

static void put_ops(encoder *to, const uint32_t *ops, uint32_t count, const uint64_t *word,
                    uint16_t *scratch)
{
    uint16_t *numbers = scratch, *outermost = scratch + count + PZ_SPLIT_BLOCK,
             *context = outermost;
    *context = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t op = ops[i];
        if (op == PZ_RUN_END) {
            numbers[i] = 0;
            context -= context > outermost;
            continue;
        }
        if (op & PZ_RUN_SPAN) {
            put(to, PZ_CHUNK_SPANS, *word++);
            put(to, PZ_CHUNK_SPANS, *word++);
        }
        const pz_choice *choice =
            find_choice(to, *context, op, op & PZ_RUN_HAS_ARGUMENTS ? *word : 0);
        numbers[i] = choice->number;
        word = put_words(to, choice, word);
        if (!(op & PZ_RUN_BEGIN)) {
            context -= context > outermost;
            continue;
        }
        *++context = choice->inner_context;
        if (i + 4 < count && PZ_UNLIKELY(((ops[i + 2] ^ op) | (ops[i + 4] ^ op)) == 0)) {
            const uint64_t *after = word;
            i += put_repeats(to, choice, ops + i + 1, MIN(count - i - 1, REPEATS_AT_ONCE), &after,
                             numbers + i + 1);
            word = after;
        }
    }
    pad(numbers + count);
    put_split(to, PZ_CHUNK_CHOICE_LOW, numbers, count);
    to->is_noise[PZ_CHUNK_CHOICE_LOW] = false; /* loops repeat */
}

/* Events that alternate as in a loop, from a begin on. Gives all the steps or-ed together. */
__attribute__((noinline)) static uint64_t put_loop_steps(const int64_t *restrict times,
                                                         uint16_t *restrict steps,
                                                         uint16_t *restrict durations)
{
    uint64_t all = 0;
    for (size_t i = 0; i < LOOP_EVENTS / 2; i++, times += 2) {
        uint64_t step = (uint64_t)(times[0] - times[-1]),
                 duration = (uint64_t)(times[1] - times[0]);
        steps[i] = (uint16_t)step;
        durations[i] = (uint16_t)duration;
        all |= step | duration;
    }
    return all;
}

static bool is_loop(const uint32_t *ops)
{
    return (ops[0] & ~ops[1] & PZ_RUN_BEGIN) &&
           memcmp(ops, ops + 2, (LOOP_EVENTS - 2) * sizeof *ops) == 0;
}

static void put_steps(encoder *to, const uint32_t *ops, const int64_t *times, uint32_t count,
                      uint16_t *scratch)
{
    uint16_t *steps = scratch, *durations = scratch + count + PZ_SPLIT_BLOCK;
    size_t duration_count = 0;
    uint32_t before = 0;
    int64_t time = times[0];

    for (size_t i = 0, next_look = 1; i < count; i++) {
        if (PZ_UNLIKELY(i == next_look)) {
            while (count - i > LOOP_EVENTS && is_loop(ops + i) &&
                   put_loop_steps(times + i, steps + i - duration_count,
                                  durations + duration_count) < PZ_LONG_STEP) {
                i += LOOP_EVENTS;
                duration_count += LOOP_EVENTS / 2;
                time = times[i - 1];
                before = ops[i - 1];
            }
            next_look = i + LOOP_EVENTS + (~ops[i] & PZ_RUN_BEGIN);
        }
        uint64_t step = (uint64_t)(times[i] - time);
        time = times[i];
        if (PZ_UNLIKELY(step >= PZ_LONG_STEP)) {
            put(to, PZ_CHUNK_LONG_STEPS, pz_fold_sign((int64_t)step));
            step = PZ_LONG_STEP;
        }
        /* Written to both, and kept by one: a branch here would often be mispredicted. */
        steps[i - duration_count] = durations[duration_count] = (uint16_t)step;
        duration_count += before & ~ops[i] & PZ_RUN_BEGIN;
        before = ops[i];
    }
    pad(steps + count - duration_count);
    pad(durations + duration_count);
    put_split(to, PZ_CHUNK_STEP_LOW, steps, count - (uint32_t)duration_count);
    put_split(to, PZ_CHUNK_DURATION_LOW, durations, (uint32_t)duration_count);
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
    if (column == PZ_CHUNK_HEAD || column == PZ_CHUNK_V1_INTEGERS)
        return 0;
    if (column < PZ_CHUNK_LONG_STEPS)
        return count + PZ_SPLIT_BLOCK;
    return PZ_VARINT_MAX_BYTES * (column == PZ_CHUNK_LONG_STEPS ? count : word_count);
}

static void put_head(GByteArray *head, const encoder *to, int64_t first_time)
{
    pz_put_signed(head, first_time);
    pz_put_number(head, to->choice_count);
    for (uint32_t i = 1; i <= to->choice_count; i++) {
        pz_put_number(head, to->choices[i].context);
        pz_put_number(head, to->choices[i].op);
        pz_put_number(head, to->choices[i].shape);
        pz_put_number(head, to->choices[i].inner_context);
    }
}

void pz_chunk_encode(const pz_events *events, uint32_t first_event, uint32_t first_word,
                     pz_packer *packer, GByteArray *out)
{
    uint32_t count = events->count - first_event, word_count = events->word_count - first_word;
    uint32_t slot_count = 1u << g_bit_storage(count + count / 2);
    g_autofree pz_choice *choices = g_new(pz_choice, count + 1);
    g_autofree uint16_t *slots = g_new0(uint16_t, slot_count);
    g_autofree uint16_t *choices_in = g_new(uint16_t, count + 1);
    g_autofree uint16_t *scratch = g_new(uint16_t, 2 * (count + PZ_SPLIT_BLOCK));
    g_autofree uint64_t *previous = g_new(uint64_t, word_count + 1);
    g_autoptr(GHashTable) context_of_site = g_hash_table_new(NULL, NULL);
    choices[0] = (pz_choice){0};
    choices_in[0] = 0;
    encoder to = {.choices = choices,
                  .slots = slots,
                  .slot_mask = slot_count - 1,
                  .choices_in = choices_in,
                  .context_of_site = context_of_site,
                  .previous = previous};

    size_t room = 0;
    for (int i = 0; i < PZ_CHUNK_COLUMNS; i++)
        room += room_for(i, count, word_count);
    g_autofree uint8_t *bytes = g_malloc(room);
    to.start[0] = to.at[0] = bytes;
    for (int i = 1; i < PZ_CHUNK_COLUMNS; i++)
        to.start[i] = to.at[i] = to.start[i - 1] + room_for(i - 1, count, word_count);

    if (count) {
        const uint32_t *ops = events->ops + first_event;
        put_ops(&to, ops, count, word_count ? events->words + first_word : previous, scratch);
        put_steps(&to, ops, events->times + first_event, count, scratch);
    }
    g_autoptr(GByteArray) head = g_byte_array_new();
    put_head(head, &to, count ? events->times[first_event] : 0);
    pz_put_number(head, first_event == 0);
    if (first_event == 0)
        put_open_zones(head, events);

    pz_column columns[PZ_CHUNK_COLUMNS] = {pz_column_of(head)};
    for (int i = 1; i < PZ_CHUNK_COLUMNS; i++)
        columns[i] = (pz_column){to.start[i], (size_t)(to.at[i] - to.start[i]), to.is_noise[i]};
    columns[PZ_CHUNK_INTEGER_TAGS].is_noise =
        pz_seems_noise(packer, columns[PZ_CHUNK_INTEGER_TAGS]);
    pz_pack(packer, columns, PZ_CHUNK_COLUMNS, out);
}
