/* SPDX-License-Identifier: MIT */
/* Columns to events. What passes here can be walked with no further checks. */
#include "store/format/chunk.h"

enum {
    SPAN_FLAGS = PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED
};

static void get_open_zones(pz_input *head, pz_events *events)
{
    const uint64_t ordinal_max = UINT64_C(1) << PZ_ORDINAL_BITS;
    GArray *words = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    events->first_ordinal = pz_get_at_most(head, ordinal_max);
    events->open_count = (uint32_t)pz_get_at_most(head, MIN(PZ_DEPTH_MAX, pz_input_left(head)));
    events->open = g_renew(pz_open_zone, events->open, events->open_count);
    pz_open_zone zone = {0};
    for (uint32_t i = 0; i < events->open_count; i++) {
        zone.site = (uint32_t)pz_get_at_most(head, PZ_SITES_MAX);
        zone.ordinal += pz_get_at_most(head, ordinal_max - zone.ordinal);
        zone.start += pz_get_between(head, -PZ_TIME_MAX - zone.start, PZ_TIME_MAX - zone.start);
        zone.child_time = pz_get_duration(head);
        zone.arguments_at = pz_get_argument_words(head, words);
        zone.child_counts_at = pz_get_counter_words(head, words);
        events->has_counters |= zone.child_counts_at != 0;
        events->open[i] = zone;
    }
    g_free(events->open_words);
    events->open_word_count = words->len;
    events->open_words = (uint64_t *)g_array_free(words, FALSE);
}

static bool is_valid(const pz_choice *entry)
{
    uint32_t code = entry->op & PZ_RUN_CODE_MASK, above = entry->op >> PZ_RUN_SHIFT;
    if ((entry->shape != 0) != ((entry->op & PZ_RUN_HAS_ARGUMENTS) != 0))
        return false;
    if (code == PZ_RUN_END)
        return !entry->shape && above <= SPAN_FLAGS;
    if (code == PZ_RUN_BEGIN && (entry->op & PZ_RUN_HAS_COUNTERS))
        return false;
    return code != PZ_RUN_CODE_MASK && above <= PZ_SITES_MAX;
}

static uint64_t get_integer(pz_input *from)
{
    pz_input *tags = &from[PZ_CHUNK_INTEGER_TAGS];
    if (tags->at == tags->end)
        return pz_get_number(&from[PZ_CHUNK_V1_INTEGERS]);
    uint64_t tag = *tags->at++;
    if (tag < PZ_WIDE_TAG)
        return tag;

    pz_input *bytes = &from[PZ_CHUNK_INTEGER_BYTES];
    size_t size = 1 + (tag - PZ_WIDE_TAG) / 16;
    uint64_t low = 0;
    if (PZ_LIKELY(pz_input_left(bytes) >= sizeof low))
        memcpy(&low, bytes->at, sizeof low);
    else if (pz_input_left(bytes) >= size)
        memcpy(&low, bytes->at, size);
    else
        return pz_input_fail(bytes);
    bytes->at += size;
    return (low & UINT64_MAX >> (64 - 8 * size)) | tag % 16 << (8 * size - 1) << 1;
}

static void get_arguments(pz_input *from, uint64_t shape, uint64_t *previous, pz_events *events)
{
    pz_events_put_word(events, shape);
    for (; shape; shape >>= PZ_SHAPE_BITS, previous++) {
        if ((shape & PZ_SHAPE_MASK) == PZ_SHAPE_STRING) {
            pz_input *strings = &from[PZ_CHUNK_STRINGS];
            uint64_t length = pz_get_at_most(strings, PZ_NULL_STRING_LENGTH);
            pz_input text = {0};
            if (length != PZ_NULL_STRING_LENGTH)
                text = pz_get_bytes(strings, length);
            pz_events_put_string(events, (const char *)text.at, pz_input_left(&text));
            continue;
        }
        if ((shape & PZ_SHAPE_MASK) == PZ_SHAPE_REAL)
            *previous ^= __builtin_bswap64(pz_get_number(&from[PZ_CHUNK_REALS]));
        else
            *previous += (uint64_t)pz_unfold_sign(get_integer(from));
        pz_events_put_word(events, *previous);
    }
}

static void get_words(pz_input *from, const pz_choice *entry, int64_t time, uint64_t *previous,
                      pz_events *events)
{
    if ((entry->op & PZ_RUN_CODE_MASK) == PZ_RUN_SPAN) {
        pz_input *spans = &from[PZ_CHUNK_SPANS];
        pz_events_put_word(events, pz_get_at_most(spans, (uint64_t)(time + PZ_TIME_MAX)));
        pz_events_put_word(events, pz_get_number(spans) & (0xffff00 | SPAN_FLAGS | PZ_RUN_AMENDS));
    }
    if (entry->shape)
        get_arguments(from, entry->shape, previous + entry->previous_at, events);
    if (entry->op & PZ_RUN_HAS_COUNTERS) {
        uint64_t masks = pz_get_number(&from[PZ_CHUNK_COUNTERS]);
        events->has_counters = true;
        pz_events_put_word(events, masks);
        for (uint32_t left = pz_counters_word_count(&masks) - 1; left > 0; left--)
            pz_events_put_word(events, pz_get_number(&from[PZ_CHUNK_COUNTERS]));
    }
}

/*
 * A context's choices lie together: a plain END, then the rest by number. Its menu is where they
 * start, and in the high half how many there are.
 */
typedef uint64_t menu;

typedef struct decoder {
    pz_input from[PZ_CHUNK_COLUMNS];
    pz_choice *choices;
    menu outermost;
    menu *inner_menus; /* beside `choices`: what a BEGIN opens, or 0 */
    uint64_t *previous;
} decoder;

static const menu ONE_CHOICE = UINT64_C(1) << 32;

static bool get_choices(decoder *state)
{
    pz_input *head = &state->from[PZ_CHUNK_HEAD];
    uint32_t count = (uint32_t)pz_get_at_most(head, MIN(PZ_CHUNK_EVENTS, pz_input_left(head)));
    uint32_t previous_count = 0;
    g_autofree pz_choice *listed = g_new(pz_choice, count + 1);
    g_autofree menu *menus = g_new0(menu, count + 1);

    for (pz_choice *choice = listed; choice < listed + count; choice++) {
        choice->context = (uint16_t)pz_get_at_most(head, count);
        choice->op = (uint32_t)pz_get_at_most(head, UINT32_MAX);
        choice->shape = pz_get_number(head);
        choice->inner_context = (uint16_t)pz_get_at_most(head, count);
        choice->number = (uint16_t)((menus[choice->context] += ONE_CHOICE) / ONE_CHOICE);
        choice->previous_at = previous_count;
        previous_count += pz_shape_count(choice->shape);
        if (!is_valid(choice))
            return false;
    }
    for (uint32_t context = 0, first = 0; context <= count; context++) {
        /* A context with only its END borrows the first one, so that places fit 16 bits. */
        uint32_t others = (uint32_t)(menus[context] / ONE_CHOICE);
        menus[context] += ONE_CHOICE + (others ? first : 0);
        first += others ? others + 1 : 0;
    }
    state->outermost = menus[0];
    state->choices = g_new0(pz_choice, 2 * count + 1);
    state->inner_menus = g_new0(menu, 2 * count + 1);
    for (const pz_choice *choice = listed; choice < listed + count; choice++) {
        uint32_t place = (uint32_t)menus[choice->context] + choice->number;
        state->choices[place] = *choice;
        state->inner_menus[place] = choice->op & PZ_RUN_BEGIN ? menus[choice->inner_context] : 0;
    }
    state->previous = g_new0(uint64_t, previous_count + 1);
    return true;
}

/* Joins a column of low bytes with the next, which is empty if all its bytes are 0. */
__attribute__((noinline)) static bool join(const pz_input *low, uint16_t *restrict values)
{
    const pz_input *high = low + 1;
    size_t count = pz_input_left(low), done = 0;
    if (pz_input_left(high) && pz_input_left(high) != count)
        return false;

    const uint8_t *restrict lows = low->at, *restrict highs = pz_input_left(high) ? high->at : lows;
    uint8_t kept = pz_input_left(high) ? 0xff : 0;
    for (; done + PZ_SPLIT_BLOCK <= count; done += PZ_SPLIT_BLOCK)
        for (size_t i = 0; i < PZ_SPLIT_BLOCK; i++)
            values[done + i] = (uint16_t)(lows[done + i] | (highs[done + i] & kept) << 8);
    for (; done < count; done++)
        values[done] = (uint16_t)(lows[done] | (highs[done] & kept) << 8);
    return true;
}

/*
 * Events are decoded in three short loops, each of which fits the registers. Begins and ends come
 * in no order that a branch could predict, so none of them branches on that.
 */

/* Turns each event's number into its place in `choices`. */
__attribute__((noinline)) static bool find_places(const decoder *state, uint16_t *numbers,
                                                  size_t count)
{
    g_autofree menu *stack = g_new(menu, count + 2);
    const menu *inner_menus = state->inner_menus;
    menu current = stack[0] = state->outermost;

    for (size_t i = 0, depth = 0; i < count; i++) {
        if (PZ_UNLIKELY(numbers[i] >= current / ONE_CHOICE))
            return false;
        size_t place = (uint32_t)current + numbers[i];
        menu inner = inner_menus[place], outer = stack[depth], is_end = -(menu)(inner == 0);
        numbers[i] = (uint16_t)place;
        stack[depth + 1] = current;
        current = inner | (outer & is_end);
        depth = depth + 1 + (is_end & (-1 - (size_t)(depth > 0)));
    }
    return true;
}

/* Fills in the ops, and gives how many of the events took a duration. */
__attribute__((noinline)) static size_t merge_steps(const pz_choice *choices,
                                                    const uint16_t *places, const uint16_t *steps,
                                                    const uint16_t *durations, size_t count,
                                                    uint32_t *ops, uint16_t *merged)
{
    size_t duration_count = 0, before = 0;
    for (size_t i = 0; i < count; i++) {
        size_t op = choices[places[i]].op, is_duration = before & ~op & PZ_RUN_BEGIN;
        size_t step = steps[i - duration_count], duration = durations[duration_count];
        merged[i] = (uint16_t)(step ^ ((step ^ duration) & -is_duration));
        ops[i] = (uint32_t)op;
        duration_count += is_duration;
        before = op;
    }
    return duration_count;
}

__attribute__((noinline)) static bool add_up(decoder *state, const uint16_t *places,
                                             const uint16_t *steps, size_t count, int64_t time,
                                             pz_events *events)
{
    const uint32_t *ops = events->ops + events->count;
    int64_t *times = events->times + events->count;
    for (size_t i = 0; i < count; i++) {
        if (PZ_UNLIKELY(steps[i] == PZ_LONG_STEP))
            time += pz_get_between(&state->from[PZ_CHUNK_LONG_STEPS], -PZ_TIME_MAX - time,
                                   PZ_TIME_MAX - time);
        else if (PZ_UNLIKELY((time += steps[i]) > PZ_TIME_MAX))
            return false;
        times[i] = time;
        if (ops[i] & (PZ_RUN_SPAN | PZ_RUN_HAS_ARGUMENTS | PZ_RUN_HAS_COUNTERS))
            get_words(state->from, &state->choices[places[i]], time, state->previous, events);
    }
    events->count += (uint32_t)count;
    return true;
}

static bool get_events(decoder *state, int64_t time, pz_events *events)
{
    pz_input *from = state->from;
    size_t count = pz_input_left(&from[PZ_CHUNK_CHOICE_LOW]);
    size_t step_count = pz_input_left(&from[PZ_CHUNK_STEP_LOW]);
    if (count > PZ_CHUNK_EVENTS - events->count ||
        step_count + pz_input_left(&from[PZ_CHUNK_DURATION_LOW]) != count)
        return false;
    if (count == 0)
        return true;

    /* Durations follow the other steps. Damage may send either reader on, but not out. */
    g_autofree uint16_t *places = g_new0(uint16_t, 3 * count + 1);
    uint16_t *steps = places + count, *durations = steps + step_count, *merged = steps + count + 1;
    if (!join(&from[PZ_CHUNK_CHOICE_LOW], places) || !join(&from[PZ_CHUNK_STEP_LOW], steps) ||
        !join(&from[PZ_CHUNK_DURATION_LOW], durations) || !find_places(state, places, count))
        return false;

    pz_events_reserve(events, (uint32_t)count);
    return merge_steps(state->choices, places, steps, durations, count, events->ops + events->count,
                       merged) == count - step_count &&
           add_up(state, places, merged, count, time, events);
}

bool pz_chunk_decode(const pz_columns *columns, pz_events *events)
{
    decoder state = {0};
    pz_input *head = &state.from[PZ_CHUNK_HEAD];
    memcpy(state.from, columns->column, sizeof state.from);

    int64_t first_time = pz_get_time(head);
    bool sound = get_choices(&state);
    if (sound && pz_get_number(head))
        get_open_zones(head, events);
    sound = sound && get_events(&state, first_time, events);
    for (int i = 0; i < PZ_CHUNK_COLUMNS; i++)
        sound &= !state.from[i].failed;
    g_free(state.choices);
    g_free(state.inner_menus);
    g_free(state.previous);
    return sound;
}
