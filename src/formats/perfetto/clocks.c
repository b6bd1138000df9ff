/* SPDX-License-Identifier: MIT */
/* Arithmetic is unsigned, and so wraps: a time that makes no sense is refused later. */
#include "formats/perfetto/clocks.h"

enum {
    SNAPSHOT_CLOCKS_MAX = 16,
    SNAPSHOTS_MAX = 1 << 16,
    HOPS_MAX = 3
};

typedef struct clock_reading {
    uint64_t clock, ns;
} clock_reading;

typedef struct snapshot {
    guint count;
    clock_reading readings[SNAPSHOT_CLOCKS_MAX];
} snapshot;

/* From `ns` on, a clock is `offset` behind the trace's. */
typedef struct clock_offset {
    uint64_t ns, offset;
} clock_offset;

/* One that only a sequence knows, or that it reads in its own unit. */
typedef struct own_clock {
    uint64_t clock, unit_ns, last_ns;
    bool is_incremental;
    uint64_t shared, offset; /* adding the offset gives a time on that shared clock */
} own_clock;

static bool is_of_a_sequence(uint64_t clock)
{
    return clock >= 64 && clock < 128;
}

static own_clock read_clock(pz_proto message)
{
    enum {
        ID = 1,
        TIMESTAMP = 2,
        IS_INCREMENTAL = 3,
        UNIT_NS = 4
    };
    uint64_t unit_ns = pz_proto_find(message, UNIT_NS).value;
    unit_ns += !unit_ns;
    return (own_clock){pz_proto_find(message, ID).value, unit_ns,
                       pz_proto_find(message, TIMESTAMP).value * unit_ns,
                       pz_proto_find(message, IS_INCREMENTAL).value != 0};
}

static snapshot read_shared(pz_proto message)
{
    snapshot found = {0};
    for (pz_proto_field field;
         found.count < SNAPSHOT_CLOCKS_MAX && pz_proto_next(&message, &field);) {
        own_clock clock = read_clock(field.bytes);
        if (field.number == 1 && clock.clock && !is_of_a_sequence(clock.clock))
            found.readings[found.count++] = (clock_reading){clock.clock, clock.last_ns};
    }
    return found;
}

void pz_perfetto_clocks_init(pz_perfetto_clocks *clocks)
{
    *clocks = (pz_perfetto_clocks){g_array_new(false, false, sizeof(snapshot))};
}

void pz_perfetto_clocks_clear(pz_perfetto_clocks *clocks)
{
    g_array_unref(clocks->snapshots);
    g_clear_pointer(&clocks->offsets, g_hash_table_unref);
}

void pz_perfetto_clocks_add(pz_perfetto_clocks *clocks, pz_proto message)
{
    snapshot added = read_shared(message);
    if (added.count > 1 && clocks->snapshots->len < SNAPSHOTS_MAX)
        g_array_append_val(clocks->snapshots, added);
    if (!clocks->primary)
        clocks->primary = pz_proto_find(message, 2).value;
}

static own_clock *find_own(GArray *own, uint64_t clock)
{
    for (guint i = 0; own && i < own->len; i++)
        if (g_array_index(own, own_clock, i).clock == clock)
            return &g_array_index(own, own_clock, i);
    return NULL;
}

void pz_perfetto_own_clocks_add(GArray **own, pz_proto message)
{
    snapshot shared = read_shared(message);
    for (pz_proto_field field; pz_proto_next(&message, &field);) {
        own_clock clock = read_clock(field.bytes);
        if (!is_of_a_sequence(clock.clock) && clock.unit_ns == 1 && !clock.is_incremental)
            continue;
        clock.shared = clock.clock;
        if (is_of_a_sequence(clock.clock) && shared.count) {
            clock.shared = shared.readings[0].clock;
            clock.offset = shared.readings[0].ns - clock.last_ns;
        }
        own_clock *known = find_own(*own, clock.clock);
        if (!*own)
            *own = g_array_new(false, false, sizeof clock);
        if (known)
            *known = clock;
        else if ((*own)->len < SNAPSHOT_CLOCKS_MAX)
            g_array_append_val(*own, clock);
    }
}

/* By the last snapshot before the time or, if there is none, the first. */
static bool to_primary(const pz_perfetto_clocks *clocks, clock_reading time, uint64_t *ns)
{
    const GArray *offsets = g_hash_table_lookup(clocks->offsets, GSIZE_TO_POINTER(time.clock));
    *ns = time.ns;
    if (!offsets)
        return time.clock == clocks->primary;
    guint low = 0;
    for (guint high = offsets->len; high - low > 1;) {
        guint middle = (low + high) / 2;
        if (g_array_index(offsets, clock_offset, middle).ns <= time.ns)
            low = middle;
        else
            high = middle;
    }
    *ns += g_array_index(offsets, clock_offset, low).offset;
    return true;
}

static int compare_offsets(gconstpointer left, gconstpointer right)
{
    const clock_offset *a = left, *b = right;
    return (a->ns > b->ns) - (a->ns < b->ns);
}

/* Links each clock that shares a snapshot with one that is linked. */
static void link_next_hop(pz_perfetto_clocks *clocks)
{
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    for (guint s = 0; s < clocks->snapshots->len; s++) {
        const snapshot *shot = &g_array_index(clocks->snapshots, snapshot, s);
        uint64_t now = 0, ns;
        bool is_linked = false;
        for (guint i = 0; i < shot->count && !is_linked; i++)
            is_linked = to_primary(clocks, shot->readings[i], &now);
        for (guint i = 0; i < shot->count && is_linked; i++) {
            clock_reading reading = shot->readings[i];
            if (to_primary(clocks, reading, &ns))
                continue;
            GArray *offsets = g_hash_table_lookup(found, GSIZE_TO_POINTER(reading.clock));
            if (!offsets)
                offsets = g_array_new(false, false, sizeof(clock_offset));
            g_array_append_vals(offsets, &(clock_offset){reading.ns, now - reading.ns}, 1);
            g_hash_table_insert(found, GSIZE_TO_POINTER(reading.clock), offsets);
        }
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, found);
    for (gpointer clock, offsets; g_hash_table_iter_next(&each, &clock, &offsets);) {
        g_array_sort(offsets, compare_offsets);
        g_hash_table_insert(clocks->offsets, clock, offsets);
    }
}

static void link_to(pz_perfetto_clocks *clocks, uint64_t primary)
{
    clocks->primary = primary;
    g_hash_table_remove_all(clocks->offsets);
    for (int hop = 0; hop < HOPS_MAX; hop++)
        link_next_hop(clocks);
}

bool pz_perfetto_clocks_convert(pz_perfetto_clocks *clocks, GArray *own, uint64_t clock,
                                uint64_t reading, int64_t *ns)
{
    /* A time that names no clock is on the trace's. */
    uint64_t unnamed = clocks->primary ? clocks->primary : PZ_CLOCK_BOOTTIME, converted;
    clock_reading time = {clock ? clock : unnamed, reading};
    own_clock *local = find_own(own, clock);
    if (local) {
        local->last_ns = reading * local->unit_ns + (local->is_incremental ? local->last_ns : 0);
        time = (clock_reading){local->shared, local->last_ns + local->offset};
    }
    if (is_of_a_sequence(time.clock))
        return false;
    if (!clocks->offsets) {
        clocks->offsets = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
        link_to(clocks, unnamed);
        if (!to_primary(clocks, time, &converted))
            link_to(clocks, time.clock);
    }
    bool is_linked = to_primary(clocks, time, &converted);
    *ns = (int64_t)converted;
    return is_linked;
}
