/* SPDX-License-Identifier: MIT */
/*
 * Finding a call's path means sorting and merging its blocks, which is too slow to do for every
 * call. A route remembers the answer for one sequence of blocks.
 */
#include "pt/calls/tally.h"

#include <stdlib.h>

enum {
    FUNCTION_PATHS_MAX = 4096,
    PATHS_MAX = 1 << 16,
    VISITS_MAX = 1 << 21,
    ROUTES = 1 << 16,
    ROUTE_WORDS_MAX = 1 << 23,
    LOOPS_MAX = 64,
    CALLERS_MAX = 64
};

/*
 * The words are the path's visit for each of the call's, and then for each loop: its index, a
 * count, and that many of the call's visits which ran its head.
 */
typedef struct pz_pt_route {
    uint64_t key;
    pz_pt_path_tally *path;
    uint32_t visit_count, word_count;
    uint32_t words[];
} route;

static void free_path(void *pointer)
{
    pz_pt_path_tally *path = pointer;

    g_array_unref(path->visits);
    g_hash_table_unref(path->visit_by_block);
    g_array_unref(path->loops);
    g_array_unref(path->callers);
    g_free(path);
}

static void free_tally(void *pointer)
{
    g_ptr_array_unref(((pz_pt_tally *)pointer)->paths);
    g_free(pointer);
}

void pz_pt_tallies_init(pz_pt_tallies *tallies)
{
    *tallies = (pz_pt_tallies){g_ptr_array_new_with_free_func(free_tally),
                               g_ptr_array_new_with_free_func(free_path),
                               g_hash_table_new(NULL, NULL),
                               g_new0(route *, ROUTES),
                               g_ptr_array_new(),
                               .unknown = {.name = "[unknown]", .owner = &tallies->unknown}};
}

static void forget_routes(pz_pt_tallies *tallies)
{
    for (guint i = 0; i < tallies->used_slots->len; i++)
        g_clear_pointer((route **)tallies->used_slots->pdata[i], g_free);
    g_ptr_array_set_size(tallies->used_slots, 0);
    tallies->route_words = 0;
}

void pz_pt_tallies_clear(pz_pt_tallies *tallies)
{
    forget_routes(tallies);
    g_free(tallies->routes);
    g_ptr_array_unref(tallies->used_slots);
    g_hash_table_unref(tallies->path_by_key);
    g_ptr_array_unref(tallies->paths);
    g_ptr_array_unref(tallies->functions);
}

static pz_pt_path_tally *new_path(pz_pt_tallies *tallies, pz_pt_tally *tally)
{
    pz_pt_path_tally *path = g_new(pz_pt_path_tally, 1);

    *path = (pz_pt_path_tally){tally,
                               tallies->paths->len,
                               .visits = g_array_new(false, false, sizeof(pz_pt_visit)),
                               .visit_by_block = g_hash_table_new(NULL, NULL),
                               .loops = g_array_new(false, false, sizeof(pz_pt_loop_tally)),
                               .callers = g_array_new(false, false, sizeof(pz_pt_caller_tally))};
    g_ptr_array_add(tallies->paths, path);
    return path;
}

pz_pt_tally *pz_pt_tally_of(pz_pt_tallies *tallies, pz_pt_function *function)
{
    if (!function->tally) {
        function->tally = g_new(pz_pt_tally, 1);
        *function->tally =
            (pz_pt_tally){function, g_ptr_array_new(), new_path(tallies, function->tally)};
        g_ptr_array_add(tallies->functions, function->tally);
    }
    return function->tally;
}

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

static int compare_blocks(const void *left, const void *right)
{
    const pz_pt_block *a = *(pz_pt_block *const *)left, *b = *(pz_pt_block *const *)right;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Blocks overlap, and interrupts cut them, so the key is made of the bytes that they cover. */
static uint64_t path_key(const pz_pt_call *call)
{
    g_autofree pz_pt_block **blocks = g_new(pz_pt_block *, call->visit_count + 1);
    uint64_t key = mix(0, (uintptr_t)call->function), end = 0;

    for (uint32_t i = 0; i < call->visit_count; i++)
        blocks[i] = call->visits[i].block;
    qsort(blocks, call->visit_count, sizeof *blocks, compare_blocks);
    for (uint32_t i = 0; i < call->visit_count; i++) {
        if (i == 0 || blocks[i]->offset > end)
            key = mix(mix(key, end), blocks[i]->offset);
        end = MAX(end, blocks[i]->offset + blocks[i]->bytes);
    }
    return mix(key, end);
}

static pz_pt_path_tally *find_path(pz_pt_tallies *tallies, const pz_pt_call *call)
{
    pz_pt_tally *tally = pz_pt_tally_of(tallies, call->function);
    void *key = GSIZE_TO_POINTER(path_key(call));
    pz_pt_path_tally *path = g_hash_table_lookup(tallies->path_by_key, key);

    if (path)
        return path;
    bool is_full = tallies->paths->len >= PATHS_MAX || tallies->visit_count >= VISITS_MAX;
    if (tally->paths->len >= (is_full ? 1 : FUNCTION_PATHS_MAX))
        return tally->other;
    path = new_path(tallies, tally);
    g_ptr_array_add(tally->paths, path);
    g_hash_table_insert(tallies->path_by_key, key, path);
    return path;
}

static uint32_t find_visit(pz_pt_tallies *tallies, pz_pt_path_tally *path, pz_pt_block *block)
{
    uint32_t count = GPOINTER_TO_UINT(g_hash_table_lookup(path->visit_by_block, block));

    if (!count) {
        count = g_array_append_vals(path->visits, &(pz_pt_visit){block}, 1)->len;
        g_hash_table_insert(path->visit_by_block, block, GUINT_TO_POINTER(count));
        tallies->visit_count++;
    }
    return count - 1;
}

static uint32_t find_loop(pz_pt_path_tally *path, uint64_t head_offset)
{
    uint32_t index = 0;

    while (index < path->loops->len &&
           g_array_index(path->loops, pz_pt_loop_tally, index).head_offset != head_offset)
        index++;
    if (index == path->loops->len && index < LOOPS_MAX)
        g_array_append_vals(path->loops, &(pz_pt_loop_tally){head_offset}, 1);
    return index;
}

static void plan_loops(pz_pt_path_tally *path, const pz_pt_call *call, GArray *words)
{
    uint64_t planned = 0;

    for (uint32_t i = 0; i < call->visit_count; i++) {
        const pz_pt_block *latch = call->visits[i].block;
        uint64_t head = latch->offset + latch->bytes + latch->displacement;
        if ((latch->branch != PZ_X86_CONDITIONAL && latch->branch != PZ_X86_JUMP) ||
            latch->displacement >= 0 || (latch->function && head < latch->function->offset))
            continue;
        uint32_t loop = find_loop(path, head);
        if (loop == LOOPS_MAX || planned >> loop & 1)
            continue;
        planned |= 1ULL << loop;

        guint count_at = g_array_append_vals(words, ((uint32_t[]){loop, 0}), 2)->len - 1;
        for (uint32_t v = 0; v < call->visit_count; v++) {
            if (head - call->visits[v].block->offset < call->visits[v].block->bytes)
                g_array_append_val(words, v);
        }
        g_array_index(words, uint32_t, count_at) = words->len - count_at - 1;
    }
}

static route *plan_route(pz_pt_tallies *tallies, const pz_pt_call *call, uint64_t key)
{
    pz_pt_path_tally *path = find_path(tallies, call);
    g_autoptr(GArray) words =
        g_array_sized_new(false, false, sizeof(uint32_t), call->visit_count + 16);

    for (uint32_t i = 0; i < call->visit_count; i++) {
        uint32_t visit = find_visit(tallies, path, call->visits[i].block);
        g_array_append_val(words, visit);
    }
    if (path != path->of->other)
        plan_loops(path, call, words);

    route *made = g_malloc(sizeof *made + words->len * sizeof *made->words);
    *made = (route){key, path, call->visit_count, words->len};
    memcpy(made->words, words->data, words->len * sizeof *made->words);
    return made;
}

static const route *find_route(pz_pt_tallies *tallies, const pz_pt_call *call)
{
    uint64_t key = (uintptr_t)call->function;

    for (uint32_t i = 0; i < call->visit_count; i++)
        key = mix(key, (uintptr_t)call->visits[i].block << 7);

    route **slot = &tallies->routes[key % ROUTES];
    if (*slot && (*slot)->key == key && (*slot)->visit_count == call->visit_count)
        return *slot;
    if (tallies->route_words > ROUTE_WORDS_MAX)
        forget_routes(tallies);
    if (*slot)
        tallies->route_words -= (*slot)->word_count;
    else
        g_ptr_array_add(tallies->used_slots, slot);
    g_free(*slot);
    *slot = plan_route(tallies, call, key);
    tallies->route_words += (*slot)->word_count;
    return *slot;
}

/* Callers past the limit count as not seen. */
static void count_caller(pz_pt_path_tally *path, const pz_pt_function *function)
{
    for (guint i = 0; i < path->callers->len; i++) {
        pz_pt_caller_tally *caller = &g_array_index(path->callers, pz_pt_caller_tally, i);
        if (caller->function == function) {
            caller->calls++;
            return;
        }
    }
    if (function && path->callers->len >= CALLERS_MAX)
        count_caller(path, NULL);
    else
        g_array_append_vals(path->callers, &(pz_pt_caller_tally){function, 1}, 1);
}

pz_pt_path_tally *pz_pt_tally_call(pz_pt_tallies *tallies, const pz_pt_call *call)
{
    const route *known = find_route(tallies, call);
    pz_pt_path_tally *path = known->path;
    const uint32_t *word = known->words;

    for (uint32_t i = 0; i < call->visit_count; i++) {
        pz_pt_visit *total = &g_array_index(path->visits, pz_pt_visit, *word++);
        total->runs += call->visits[i].runs;
        total->taken += call->visits[i].taken;
        total->cycles += call->visits[i].cycles;
    }
    while (word < known->words + known->word_count) {
        pz_pt_loop_tally *loop = &g_array_index(path->loops, pz_pt_loop_tally, *word++);
        uint64_t trips = 0;
        for (uint32_t left = *word++; left; left--)
            trips += call->visits[*word++].runs;
        pz_pt_spread_add(&loop->trips, trips);
    }
    pz_pt_spread_add(&path->instructions, call->instructions);
    pz_pt_spread_add(&path->cycles, call->cycles);
    count_caller(path, call->caller);
    return path;
}

static int compare_calls(const void *left, const void *right)
{
    uint64_t a = (*(pz_pt_path_tally *const *)left)->instructions.count;
    uint64_t b = (*(pz_pt_path_tally *const *)right)->instructions.count;

    return (a < b) - (a > b);
}

void pz_pt_tallies_number(pz_pt_tallies *tallies)
{
    g_autoptr(GHashTable) last_numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) ranked = g_ptr_array_copy(tallies->paths, NULL, NULL);

    g_ptr_array_set_free_func(ranked, NULL);
    g_ptr_array_sort(ranked, compare_calls);
    for (guint i = 0; i < ranked->len; i++) {
        pz_pt_path_tally *path = ranked->pdata[i];
        char *name = (char *)path->of->function->name;
        if (path == path->of->other)
            continue;
        path->number = GPOINTER_TO_UINT(g_hash_table_lookup(last_numbers, name)) + 1;
        g_hash_table_insert(last_numbers, name, GUINT_TO_POINTER(path->number));
    }
    for (guint i = 0; i < tallies->functions->len; i++)
        g_ptr_array_sort(((pz_pt_tally *)tallies->functions->pdata[i])->paths, compare_calls);
}
