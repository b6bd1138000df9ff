/* SPDX-License-Identifier: MIT */
/* Keeping and storing the slowest spans. */
#include "store/summary/slowest.h"

#include "store/format/events.h"
#include "store/span.h"

typedef struct ranking {
    pz_span *spans[PZ_SLOWEST_KEPT]; /* slowest first, then NULLs */
} ranking;

static void free_ranking(void *value)
{
    for (int i = 0; i < PZ_SLOWEST_KEPT; i++)
        g_free(((ranking *)value)->spans[i]);
    g_free(value);
}

static int64_t floor_of(const ranking *ranked)
{
    const pz_span *last = ranked->spans[PZ_SLOWEST_KEPT - 1];
    return last ? last->duration + 1 : 0;
}

int64_t pz_slowest_offer(pz_slowest *slowest, const pz_span *span)
{
    if (!slowest->by_site)
        slowest->by_site = g_hash_table_new_full(NULL, NULL, NULL, free_ranking);
    ranking *ranked = g_hash_table_lookup(slowest->by_site, GUINT_TO_POINTER(span->site));
    if (!ranked) {
        ranked = g_new0(ranking, 1);
        g_hash_table_insert(slowest->by_site, GUINT_TO_POINTER(span->site), ranked);
        slowest->memory_bytes += sizeof *ranked;
    }
    if (span->duration < floor_of(ranked))
        return floor_of(ranked);

    int at = PZ_SLOWEST_KEPT - 1;
    if (ranked->spans[at])
        slowest->memory_bytes -= pz_span_copy_bytes(ranked->spans[at]);
    g_free(ranked->spans[at]);
    for (; at > 0 && (!ranked->spans[at - 1] || ranked->spans[at - 1]->duration < span->duration);
         at--)
        ranked->spans[at] = ranked->spans[at - 1];
    ranked->spans[at] = pz_span_copy(span);
    slowest->memory_bytes += pz_span_copy_bytes(span);
    return floor_of(ranked);
}

void pz_slowest_clear(pz_slowest *slowest)
{
    g_clear_pointer(&slowest->by_site, g_hash_table_unref);
    slowest->memory_bytes = 0;
}

static int by_end(const void *a, const void *b)
{
    const pz_span *x = *(const pz_span *const *)a, *y = *(const pz_span *const *)b;
    if (pz_span_end(x) != pz_span_end(y))
        return pz_span_end(x) < pz_span_end(y) ? -1 : 1;
    return x->depth != y->depth ? y->depth - x->depth : (x->id > y->id) - (x->id < y->id);
}

static void list_ranking(void *site, void *value, void *spans)
{
    (void)site;
    ranking *ranked = value;
    for (int i = 0; i < PZ_SLOWEST_KEPT && ranked->spans[i]; i++)
        g_ptr_array_add(spans, ranked->spans[i]);
}

void pz_slowest_encode(const pz_slowest *slowest, pz_packer *packer, GByteArray *out)
{
    g_autoptr(GPtrArray) spans = g_ptr_array_new();
    if (slowest->by_site)
        g_hash_table_foreach(slowest->by_site, list_ranking, spans);
    g_ptr_array_sort(spans, by_end);

    g_autoptr(GByteArray) bytes = g_byte_array_new();
    pz_span before = {0};
    for (guint i = 0; i < spans->len; i++) {
        const pz_span *span = spans->pdata[i];
        pz_put_signed(bytes, pz_span_end(span) - pz_span_end(&before));
        pz_put_number(bytes, (uint64_t)span->duration);
        pz_put_number(bytes, (uint64_t)(span->duration - span->self));
        pz_put_signed(bytes, (int64_t)(pz_span_ordinal(span->id) - pz_span_ordinal(before.id)));
        pz_put_number(bytes, span->parent ? (uint64_t)(span->id - span->parent) : 0);
        pz_put_number(bytes, span->site);
        pz_put_number(bytes, span->depth);
        pz_put_argument_words(bytes, span->argument_words);
        pz_put_counter_words(bytes, span->counter_words);
        before = *span;
    }
    pz_pack(packer, (pz_column[]){pz_column_of(bytes)}, 1, out);
}

bool pz_slowest_decode(const pz_columns *columns, uint32_t track, GPtrArray *spans)
{
    pz_input in = columns->column[0];
    g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    int64_t end = 0;
    uint64_t ordinal = 0;

    while (pz_input_left(&in)) {
        pz_span span = {0};
        end += pz_get_between(&in, -PZ_TIME_MAX - end, PZ_TIME_MAX - end);
        span.duration = (int64_t)pz_get_at_most(&in, (uint64_t)(end + PZ_TIME_MAX));
        span.start = end - span.duration;
        span.self = span.duration - (int64_t)pz_get_at_most(&in, (uint64_t)span.duration);
        ordinal = pz_span_ordinal((int64_t)(ordinal + (uint64_t)pz_get_signed(&in)));
        span.id = pz_span_id(track, ordinal);
        int64_t to_parent = (int64_t)pz_get_at_most(&in, ordinal);
        span.parent = to_parent ? span.id - to_parent : 0;
        span.site = (uint32_t)pz_get_at_most(&in, PZ_SITES_MAX);
        span.depth = (uint16_t)pz_get_at_most(&in, UINT16_MAX);

        uint32_t arguments_at = pz_get_argument_words(&in, g_array_set_size(words, 0));
        uint32_t counters_at = pz_get_counter_words(&in, words);
        if (in.failed)
            return false;
        span.argument_words = arguments_at ? &g_array_index(words, uint64_t, 0) : NULL;
        span.counter_words = counters_at ? &g_array_index(words, uint64_t, counters_at - 1) : NULL;
        g_ptr_array_add(spans, pz_span_copy(&span));
    }
    return true;
}
