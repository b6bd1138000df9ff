/* SPDX-License-Identifier: MIT */
/*
 * Retention for a flight recorder. Time is cut into short steps, and each step's leaves get a
 * segment of their own, which is deleted when it is old unless a trigger has saved it. Parents sum
 * up what is gone, so totals stay exact. See docs/internals/flight-recorder.md.
 */
#include "store/made_names.h"
#include "store/write/writer_state.h"

enum {
    STEPS_IN_LAST = 4,
    STEP_MIN_NS = 10 * 1000 * 1000,
    /* Detail is held this much longer, for triggers that are long or that arrive late. */
    GRACE_NS = 2000 * 1000 * 1000,
    FAN_OUT_BITS = 3,
    SAVED_SEGMENT_STEP_BITS = 6
};

static int64_t last_of(const pz_writer *writer)
{
    return MIN(writer->options.flight.last, PZ_TIME_MAX / 4);
}

static int64_t step_of(const pz_writer *writer)
{
    return MAX(last_of(writer) / STEPS_IN_LAST, STEP_MIN_NS);
}

static bool is_trigger(const pz_writer *writer, const pz_span *span)
{
    const pz_flight_policy *policy = &writer->options.flight;
    for (const pz_trigger *each = policy->triggers; each < policy->triggers + policy->trigger_count;
         each++) {
        if (span->duration <= each->over)
            continue;
        const pz_site_info *site = pz_catalog_site(writer->catalog, span->site);
        if (pz_trigger_watches(each, site) &&
            (each->over != PZ_OVER_BUDGET || strcmp(site->group, PZ_FRAME_GROUP_MISSED) == 0))
            return true;
    }
    return false;
}

static void join(pz_saved_window *window, const pz_saved_window *other)
{
    pz_saved_window slower = other->slowest_duration > window->slowest_duration ? *other : *window;
    slower.from = MIN(window->from, other->from);
    slower.to = MAX(window->to, other->to);
    slower.triggers = window->triggers + other->triggers;
    *window = slower;
}

/* Gives the time from which segments must be saved. */
static int64_t add_window(pz_writer *writer, const pz_span *trigger)
{
    GArray *windows = writer->saved_windows;
    int64_t from = MAX(trigger->start - last_of(writer), writer->head.detail_from);
    int64_t to = pz_span_end(trigger) + last_of(writer) / STEPS_IN_LAST;
    pz_saved_window window = {from, to, 1, trigger->id, trigger->duration, trigger->site};
    if (from > to)
        return INT64_MAX;

    for (guint i = pz_saved_windows_find(windows, from);
         i < windows->len && g_array_index(windows, pz_saved_window, i).from <= to; i++)
        join(&window, &g_array_index(windows, pz_saved_window, i));
    pz_saved_windows_put(windows, &window);
    writer->windows_changed_from = MIN(writer->windows_changed_from, from);
    return from;
}

static void save_segments_from(pz_writer *writer, int64_t time)
{
    for (guint i = 0; i < writer->segments.listed->len; i++) {
        pz_segment *segment = &g_array_index(writer->segments.listed, pz_segment, i);
        if (segment->is_saved || segment->last_time < time || segment->level >= PZ_KEPT_LEVEL)
            continue;
        segment->is_saved = true;
        g_hash_table_add(writer->changed_segments, GUINT_TO_POINTER(segment->number));
        if (writer->open_segment[false][segment->level] == segment->number)
            writer->open_segment[false][segment->level] = 0;
    }
}

void pz_flight_find_triggers(pz_builder *builder, int64_t max_duration)
{
    pz_writer *writer = builder->writer;
    const pz_flight_policy *policy = &writer->options.flight;
    bool may_have_one = false;
    for (uint32_t i = 0; i < policy->trigger_count && pz_kind_can_trigger(builder->kind->id); i++)
        may_have_one |= policy->triggers[i].over == PZ_OVER_BUDGET
                            ? builder->kind->id == PZ_KIND_FRAME
                            : max_duration > policy->triggers[i].over;
    if (!may_have_one)
        return;

    int64_t from = INT64_MAX;
    g_auto(pz_walk) walk;
    pz_walk_start(&walk, &builder->track.events);
    for (pz_span span; pz_walk_next(&walk, PZ_STILL_OPEN, &span);) {
        int64_t own = !span.flags && is_trigger(writer, &span) ? add_window(writer, &span) : from;
        from = MIN(from, own);
    }
    if (from < INT64_MAX)
        save_segments_from(writer, from);
}

/* A level is kept until the one above has summed it up in full nodes; higher levels, for longer. */
static int64_t age_limit(const pz_writer *writer, uint32_t level)
{
    uint32_t bits = level == 0 ? 0 : FAN_OUT_BITS * (level + MIN(level, 2));
    return 2 * last_of(writer) + GRACE_NS + (MIN(step_of(writer), PZ_TIME_MAX >> bits) << bits);
}

static void drop_before(pz_writer *writer, uint32_t level, int64_t time)
{
    const GArray *listed = writer->segments.listed;
    for (guint i = 0; i < listed->len && !pz_writer_failed(writer);) {
        pz_segment segment = g_array_index(listed, pz_segment, i);
        if (segment.level == level && !segment.is_saved && segment.last_time < time)
            pz_writer_drop_segment(writer, segment);
        else
            i++;
    }
}

void pz_flight_advance(pz_writer *writer)
{
    if (writer->options.flight.last == 0 || writer->resume_point)
        return;
    int64_t now = writer->head.end;
    for (guint i = 0; i < writer->active->len; i++)
        now = MAX(now, ((pz_builder *)writer->active->pdata[i])->track.last_time);
    uint64_t changed_bits = (uint64_t)(now / step_of(writer)) ^ writer->flight_step;
    if (changed_bits == 0)
        return;
    writer->flight_step ^= changed_bits;

    for (guint i = 0; i < writer->active->len; i++)
        pz_builder_seal(writer->active->pdata[i]);
    pz_writer_forget_kept_tracks(writer);
    for (uint32_t level = 0; level < PZ_KEPT_LEVEL; level++) {
        if (changed_bits >> FAN_OUT_BITS * level)
            writer->open_segment[false][level] = 0;
        if (changed_bits >> SAVED_SEGMENT_STEP_BITS)
            writer->open_segment[true][level] = 0;
        drop_before(writer, level, now - age_limit(writer, level));
    }
}

/* The lowest parents go too: their slowest calls alone could be much of a quiet program's detail.
 */
void pz_flight_finish(pz_writer *writer)
{
    if (writer->options.flight.last == 0 || writer->resume_point)
        return;
    for (uint32_t level = 0; level <= 1; level++)
        drop_before(writer, level, writer->head.end - last_of(writer));
}
