/* SPDX-License-Identifier: MIT */
/* The route that sums samples by stack and by source line: all, or those in a zone's calls. */
#include "query/calls/flame_chart.h"
#include "query/calls/frames.h"
#include "query/calls/stack_times.h"
#include "query/samples/samples.h"
#include "server/api/api.h"

enum {
    LINES_MAX = 30,
    DEPTH_MAX = 128,
    LEAST_SHARE = 1000 /* a node with less than one in this many of either time is left out */
};

/* clang-format off */
#define TIME_COLUMNS \
    {"slow_ns", PZ_CELL_INT, PZ_IN_NS, "in a slow call", .nullable = true}, \
    {"normal_ns", PZ_CELL_INT, PZ_IN_NS, "in a normal call", .nullable = true}, \
    {"total_ns", PZ_CELL_INT, PZ_IN_NS, "CPU time", .nullable = true}, \
    {"weight", PZ_CELL_INT, PZ_IN_COUNT, "weight"}, \
    {"samples", PZ_CELL_INT, PZ_IN_COUNT, "samples"}
/* clang-format on */

static const pz_row_type node_row =
    PZ_ROW_TYPE("StackNode", {"name", PZ_CELL_TEXT}, {"parent", PZ_CELL_INT, .nullable = true},
                {"depth", PZ_CELL_INT}, TIME_COLUMNS);

static const pz_row_type line_row =
    PZ_ROW_TYPE("HotLine", {"function", PZ_CELL_TEXT, .title = "function"},
                {"file", PZ_CELL_TEXT, .title = "file", .refers = PZ_TO_FILE},
                {"line", PZ_CELL_INT, .title = "line"}, TIME_COLUMNS);

const pz_row_type pz_stacks_answer = PZ_ROW_TYPE(
    "Stacks", {"partial", PZ_CELL_BOOL}, {"slow_calls", PZ_CELL_INT}, {"normal_calls", PZ_CELL_INT},
    {"weight_unit", PZ_CELL_TEXT}, TIME_COLUMNS, {"nodes", PZ_CELL_TABLE, .of = &node_row},
    {"lines", PZ_CELL_TABLE, 0, "Hot lines", &line_row});

/* A function on one path from the root, or a source line. */
typedef struct place {
    const pz_stack_frame *frame;
    uint64_t time[2]; /* in slow calls at 1, and all the rest at 0 */
    uint64_t samples;
    GHashTable *inner; /* of place, by a key that it owns; or NULL */
} place;

static void clear_place(place *outer)
{
    g_clear_pointer(&outer->inner, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(place, clear_place)

static void free_place(void *inner)
{
    clear_place(inner);
    g_free(inner);
}

static void add_to(place *sum, const place *part)
{
    sum->time[0] += part->time[0];
    sum->time[1] += part->time[1];
    sum->samples += part->samples;
}

static place *add_within(place *outer, const char *key, const pz_stack_frame *frame,
                         const place *part)
{
    if (!outer->inner)
        outer->inner = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_place);
    place *found = g_hash_table_lookup(outer->inner, key);
    if (!found) {
        found = g_memdup2(&(place){frame}, sizeof *found);
        g_hash_table_insert(outer->inner, g_strdup(key), found);
    }
    add_to(found, part);
    return found;
}

static void add_stack(const pz_stack_info *stack, const place *part, place *tree, place *lines)
{
    static const pz_stack_frame unknown = {.module = "", .function = "[no stack]", .file = ""};
    const pz_stack_frame *frames = stack->frame_count ? stack->frames : &unknown;
    uint32_t depth = MAX(pz_stack_own_depth(stack), 1);

    add_to(tree, part);
    for (uint32_t i = depth; i-- > 0 && depth - i <= DEPTH_MAX;)
        tree = add_within(tree, pz_frame_function(&frames[i]), &frames[i], part);

    /* Time in the system's libraries goes to the program's line that called them. */
    const pz_stack_frame *own = pz_stack_own_frame(stack), *frame = own ? own : frames;
    g_autofree char *key =
        g_strdup_printf("%s:%u %s", frame->file, frame->line, pz_frame_function(frame));
    add_within(lines, key, frame, part);
}

static int slowest_first(const void *left, const void *right)
{
    const place *a = *(place *const *)left, *b = *(place *const *)right;
    int side = a->time[1] != b->time[1];
    int order = (a->time[side] < b->time[side]) - (a->time[side] > b->time[side]);
    return order ? order : g_strcmp0(a->frame->function, b->frame->function);
}

static GPtrArray *sorted_within(const place *outer)
{
    GPtrArray *places = g_ptr_array_new();
    GHashTableIter each;
    if (!outer->inner)
        return places;
    g_hash_table_iter_init(&each, outer->inner);
    for (void *inner; g_hash_table_iter_next(&each, NULL, &inner);)
        g_ptr_array_add(places, inner);
    g_ptr_array_sort(places, slowest_first);
    return places;
}

static void put_times(pz_result *rows, const place *each, const pz_stack_times *times, bool is_time)
{
    for (int side = 1; side >= 0; side--)
        PZ_PUT(rows,
               PZ_KNOWN(is_time && times->calls[side], each->time[side] / times->calls[side]));
    uint64_t weight = each->time[0] + each->time[1];
    PZ_PUT(rows, PZ_KNOWN(is_time, weight), weight, each->samples);
}

static void put_nodes(pz_result *rows, const place *outer, uint32_t depth, const place *root,
                      const pz_stack_times *times, bool is_time)
{
    g_autoptr(GPtrArray) places = sorted_within(outer);
    size_t parent = pz_result_count(rows) - 1;

    for (guint i = 0; i < places->len; i++) {
        const place *each = places->pdata[i];
        if (each->time[0] <= root->time[0] / LEAST_SHARE &&
            each->time[1] <= root->time[1] / LEAST_SHARE)
            continue;
        PZ_PUT(rows, pz_frame_function(each->frame), PZ_KNOWN(depth > 0, (int64_t)parent), depth);
        put_times(rows, each, times, is_time);
        put_nodes(rows, each, depth + 1, root, times, is_time);
    }
}

static void add_sample(void *stacks, const pz_sample *sample)
{
    if (sample->stack >= ((GArray *)stacks)->len)
        return;
    pz_stack_time *sum = &g_array_index((GArray *)stacks, pz_stack_time, sample->stack);
    sum->stack = sample->stack;
    sum->time[0] += (uint64_t)sample->amount;
    sum->samples[0] += (uint64_t)sample->count;
}

static pz_status sum_all_samples(pz_request *request, pz_stack_times *times, pz_error *err)
{
    pz_selection selection;

    times->stacks = g_array_set_size(g_array_new(false, true, sizeof(pz_stack_time)),
                                     pz_catalog_stack_count(request->catalog) + 1);
    PZ_TRY(pz_request_selection(request, PZ_KIND_SAMPLE, &selection, err));
    PZ_TRY(pz_request_limit_time(request, err));
    return pz_api_put_partial(
        request, pz_samples_each(request->trace, selection, add_sample, times->stacks, err));
}

static pz_status sum_in_calls(pz_request *request, pz_stack_times *times, pz_error *err)
{
    int64_t over = INT64_MAX - 1;
    pz_scan_filter filter;

    PZ_TRY(pz_request_filter(request, &filter, err));
    PZ_TRY(pz_request_int(request, "over", 0, over, &over, err));
    PZ_TRY(pz_stack_times_query(request->trace, &filter, over, times, err));
    return pz_api_put_partial(request, PZ_OK);
}

pz_status pz_api_stacks(pz_request *request, pz_error *err)
{
    bool has_zone = pz_request_text(request, "name", pz_request_text(request, "sites", NULL));
    const char *unit = pz_samples_unit(request->catalog);
    bool is_time = !*unit;
    g_auto(pz_stack_times) times = {0};
    g_auto(place) tree = {0}, lines = {0};

    PZ_TRY((has_zone ? sum_in_calls : sum_all_samples)(request, &times, err));
    for (guint i = 0; i < times.stacks->len; i++) {
        const pz_stack_time *each = &g_array_index(times.stacks, pz_stack_time, i);
        place part = {NULL, {each->time[0], each->time[1]}, each->samples[0] + each->samples[1]};
        if (part.samples)
            add_stack(pz_catalog_stack(request->catalog, each->stack), &part, &tree, &lines);
    }

    PZ_PUT(request->answer, times.calls[1], times.calls[0], is_time ? "ns" : unit);
    put_times(request->answer, &tree, &times, is_time);
    put_nodes(pz_result_nest(request->answer), &tree, 0, &tree, &times, is_time);
    pz_result *rows = pz_result_nest(request->answer);
    g_autoptr(GPtrArray) hottest = sorted_within(&lines);
    for (guint i = 0; i < MIN(hottest->len, LINES_MAX); i++) {
        const place *each = hottest->pdata[i];
        PZ_PUT(rows, pz_frame_function(each->frame), each->frame->file, each->frame->line);
        put_times(rows, each, &times, is_time);
    }
    return PZ_OK;
}
