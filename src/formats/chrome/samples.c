/* SPDX-License-Identifier: MIT */
/*
 * A piece of a V8 profile lists nodes, then samples, then the time from each sample to the next,
 * and may say only after that whose it is. So the two lists meet again in a sort, `lists`, and a
 * second sort, `timed`, puts each profile's samples in order. A .cpuprofile is a single piece.
 */
#include "formats/chrome/samples.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "formats/chrome/call_tree.h"
#include "formats/json_walk.h"
#include "formats/notices.h"

enum {
    TABLES_MAX_BYTES = 512 << 20,
    ID_MAX_BYTES = 32
};

/* The rows of `lists`, in the order in which they must be met. */
enum {
    ROW_PROFILE,
    ROW_NODE,
    ROW_DELTA
};

typedef struct profile {
    uint64_t tree;
    pz_chrome_owner *thread; /* NULL until its start is known */
    int64_t start, time, end;
    int64_t covered_until; /* by profiles of its thread that started earlier */
} profile;

typedef struct timed_sample {
    pz_chrome_owner *thread;
    const profile *profile; /* NULL for the trace format's own */
    pz_call_node *node;
    uint64_t weight;
} timed_sample;

typedef struct node_text {
    char id[ID_MAX_BYTES], parent[ID_MAX_BYTES];
    pz_stack_frame frame;
} node_text;

/* What the event, or the item of "samples", that is being read has said so far. */
typedef struct item {
    char phase[4], id[ID_MAX_BYTES], frame[ID_MAX_BYTES], pid[64], tid[64];
    int64_t time, start, end, weight;
    bool has_time, has_start;
    int64_t counts[ROW_DELTA + 1];
} item;

struct pz_chrome_samples {
    pz_chrome_importer *importer;
    bool is_cpuprofile;
    pz_sorter *lists, *timed;
    pz_call_nodes nodes;
    GHashTable *profiles; /* by tree */
    GHashTable *threads;  /* by tid, for samples that have no pid */

    uint64_t piece;
    item item;
    node_text node;
    GArray *piece_nodes; /* node_text; one with no function only links a child to its parent */
    guint first_child;
    uint64_t v8_count, unusable, repeated;
};

pz_chrome_samples *pz_chrome_samples_new(pz_chrome_importer *importer)
{
    const pz_import_task *task = importer->task;
    pz_chrome_samples *s = g_new0(pz_chrome_samples, 1);
    s->importer = importer;
    s->lists = pz_sorter_new(pz_writer_path(task->writer), task->sort_bytes);
    s->timed = pz_sorter_new(pz_writer_path(task->writer), task->sort_bytes);
    pz_call_nodes_init(&s->nodes);
    s->profiles = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    s->threads = g_hash_table_new(NULL, NULL);
    s->piece_nodes = g_array_new(false, false, sizeof(node_text));
    return s;
}

void pz_chrome_samples_free(pz_chrome_samples *s)
{
    pz_sorter_free(s->lists);
    pz_sorter_free(s->timed);
    pz_call_nodes_clear(&s->nodes);
    g_hash_table_unref(s->profiles);
    g_hash_table_unref(s->threads);
    g_array_unref(s->piece_nodes);
    g_free(s);
}

#define COPY(to, text) g_strlcpy(to, text, sizeof(to))
#define IS(text, word) (strcmp(text, word) == 0)

static const char *after(const char *path, const char *prefix)
{
    return g_str_has_prefix(path, prefix) ? path + strlen(prefix) : NULL;
}

static void take_node_part(pz_chrome_samples *s, const char *path, const pz_json_token *token)
{
    node_text *node = &s->node;
    if (!*path && token->step == PZ_JSON_OBJECT) {
        *node = (node_text){.frame.function = "(anonymous)"};
        s->first_child = s->piece_nodes->len;
    } else if (!*path && token->step == PZ_JSON_OBJECT_END) {
        for (guint i = s->first_child; i < s->piece_nodes->len; i++)
            COPY(g_array_index(s->piece_nodes, node_text, i).parent, node->id);
        g_array_append_val(s->piece_nodes, *node);
    } else if (token->step != PZ_JSON_VALUE) {
        return;
    } else if (IS(path, "/id")) {
        COPY(node->id, token->text);
    } else if (IS(path, "/parent")) {
        COPY(node->parent, token->text);
    } else if (IS(path, "/children")) {
        node_text link = {0};
        COPY(link.id, token->text);
        g_array_append_val(s->piece_nodes, link);
    } else if (IS(path, "/callFrame/functionName") && *token->text) {
        node->frame.function = pz_call_nodes_text(&s->nodes, token->text);
    } else if (IS(path, "/callFrame/url")) {
        const char *local = after(token->text, "file://");
        node->frame.file = pz_call_nodes_text(&s->nodes, local ? local : token->text);
    } else if (IS(path, "/callFrame/lineNumber")) {
        node->frame.line = (uint32_t)strtol(token->text, NULL, 10) + 1; /* from 0; -1 is none */
    }
}

static void add_row(pz_chrome_samples *s, int row, const void *bytes, size_t size)
{
    int64_t index = row == ROW_PROFILE ? -1 : s->item.counts[row]++;
    pz_sorter_add(s->lists, (pz_sort_key){s->piece, index, row}, bytes, size);
}

static void take_profile_part(pz_chrome_samples *s, const char *path, const pz_json_token *token)
{
    const char *of_node = after(path, "/nodes");
    int64_t delta;
    if (of_node)
        take_node_part(s, of_node, token);
    else if (token->step != PZ_JSON_VALUE)
        return;
    else if (IS(path, "/samples"))
        add_row(s, ROW_NODE, token->text, MIN(token->length, ID_MAX_BYTES - 1));
    else if (IS(path, "/timeDeltas") && pz_chrome_parse_time(token->text, &delta))
        add_row(s, ROW_DELTA, &delta, sizeof delta);
    else if (IS(path, "/startTime"))
        s->item.has_start = pz_chrome_parse_time(token->text, &s->item.start);
    else if (IS(path, "/endTime") && !pz_chrome_parse_time(token->text, &s->item.end))
        s->item.end = 0;
}

static void widen_range(pz_chrome_importer *importer, int64_t time)
{
    importer->origin = MIN(importer->origin, time);
    importer->end = MAX(importer->end, time);
}

static void end_piece(pz_chrome_samples *s)
{
    const item *it = &s->item;
    uint64_t tree =
        XXH3_64bits_withSeed(it->id, strlen(it->id), XXH3_64bits(it->pid, strlen(it->pid)));
    tree += s->is_cpuprofile ? s->piece : 0;
    profile *p = g_hash_table_lookup(s->profiles, GSIZE_TO_POINTER(tree));
    if (!p) {
        g_hash_table_insert(s->profiles, GSIZE_TO_POINTER(tree), p = g_new0(profile, 1));
        p->tree = tree;
        s->nodes.bytes += 2 * sizeof *p;
    }
    /* Later pieces come from the profiler's thread, not from the one that it samples. */
    if (it->has_start && !p->thread) {
        p->thread = pz_chrome_find_owner(s->importer, it->pid, *it->tid ? it->tid : it->pid);
        p->start = p->time = it->start;
        widen_range(s->importer, it->start);
    }
    p->end = it->end ? it->end : p->end;

    for (guint i = 0; i < s->piece_nodes->len; i++) {
        const node_text *text = &g_array_index(s->piece_nodes, node_text, i);
        pz_call_node *node = pz_call_nodes_get(&s->nodes, tree, text->id);
        if (text->frame.function)
            node->frame = text->frame;
        if (*text->parent)
            node->parent = pz_call_nodes_get(&s->nodes, tree, text->parent);
    }
    if (it->counts[ROW_NODE] == it->counts[ROW_DELTA])
        add_row(s, ROW_PROFILE, &tree, sizeof tree);
}

static pz_chrome_owner *thread_of_item(pz_chrome_samples *s)
{
    const item *it = &s->item;
    pz_chrome_owner *known =
        *it->pid ? NULL
                 : g_hash_table_lookup(s->threads, GSIZE_TO_POINTER(strtoll(it->tid, NULL, 10)));
    return known ? known
                 : pz_chrome_find_owner(s->importer, *it->pid ? it->pid : it->tid,
                                        *it->tid ? it->tid : it->pid);
}

static void add_timed(pz_chrome_samples *s, int64_t time, timed_sample sample)
{
    pz_sort_key key = {sample.profile ? sample.profile->tree : 0, time,
                       (int64_t)pz_sorter_count(s->timed)};
    pz_sorter_add(s->timed, key, &sample, sizeof sample);
    widen_range(s->importer, time);
}

static void end_item(pz_chrome_samples *s, bool is_sample)
{
    const item *it = &s->item;
    if (s->is_cpuprofile ||
        (is_sample && (it->has_start || it->end || s->piece_nodes->len || it->counts[ROW_NODE])))
        end_piece(s);
    else if (is_sample && it->has_time && *it->frame && it->weight > 0)
        add_timed(s, it->time,
                  (timed_sample){thread_of_item(s), NULL,
                                 pz_call_nodes_get(&s->nodes, 0, it->frame), (uint64_t)it->weight});
    else
        s->unusable += is_sample;
}

static void take_item_part(pz_chrome_samples *s, const char *path, const pz_json_token *token,
                           bool is_event)
{
    item *it = &s->item;
    const char *of_data = s->is_cpuprofile ? path : after(path, "/args/data");
    if (!*path && token->step == PZ_JSON_OBJECT) {
        *it = (item){.weight = 1};
        s->piece++;
        g_array_set_size(s->piece_nodes, 0);
    } else if (!*path && token->step == PZ_JSON_OBJECT_END) {
        end_item(s, !is_event || IS(it->phase, "P"));
    } else if (of_data) {
        const char *of_profile = after(of_data, "/cpuProfile");
        take_profile_part(s, of_profile ? of_profile : of_data, token);
    } else if (token->step != PZ_JSON_VALUE) {
        return;
    } else if (IS(path, "/ph")) {
        COPY(it->phase, token->text);
    } else if (IS(path, "/ts")) {
        it->has_time = pz_chrome_parse_time(token->text, &it->time);
    } else if (IS(path, "/pid")) {
        COPY(it->pid, token->text);
    } else if (IS(path, "/tid")) {
        COPY(it->tid, token->text);
    } else if (IS(path, "/id") || IS(path, "/id2/local")) {
        COPY(it->id, token->text);
    } else if (IS(path, "/sf")) {
        COPY(it->frame, token->text);
    } else if (IS(path, "/weight")) {
        it->weight = strtoll(token->text, NULL, 10);
    }
}

static void take_stack_frame_part(pz_chrome_samples *s, const pz_json_token *token)
{
    if (token->depth == 2 && token->step == PZ_JSON_OBJECT)
        COPY(s->node.id, token->key);
    if (token->depth != 3 || token->step != PZ_JSON_VALUE)
        return;
    pz_call_node *node = pz_call_nodes_get(&s->nodes, 0, s->node.id);
    if (IS(token->key, "name"))
        node->frame.function = pz_call_nodes_text(&s->nodes, token->text);
    else if (IS(token->key, "category"))
        node->frame.module = pz_call_nodes_text(&s->nodes, token->text);
    else if (IS(token->key, "parent"))
        node->parent = pz_call_nodes_get(&s->nodes, 0, token->text);
}

static pz_status take_token(void *context, const pz_json_token *token, pz_error *err)
{
    pz_chrome_samples *s = context;
    const char *path = token->path, *rest;
    if (s->is_cpuprofile || s->importer->remarks.is_bare_list)
        take_item_part(s, path, token, true);
    else if ((rest = after(path, "/traceEvents")))
        take_item_part(s, rest, token, true);
    else if ((rest = after(path, "/samples")))
        take_item_part(s, rest, token, false);
    else if (after(path, "/stackFrames/"))
        take_stack_frame_part(s, token);

    if (s->nodes.bytes + s->piece_nodes->len * sizeof(node_text) > TABLES_MAX_BYTES)
        return pz_fail(err, PZ_ERR_LIMIT, "%s has over %d MiB of stack frames",
                       s->importer->task->path, TABLES_MAX_BYTES >> 20);
    return pz_chrome_check_owners(s->importer, err);
}

static void join_lists(pz_chrome_samples *s)
{
    profile *p = NULL;
    uint64_t piece = 0;
    char id[ID_MAX_BYTES] = "";
    for (const pz_sort_record *record; (record = pz_sorter_next(s->lists));) {
        int64_t number;
        p = record->key.group == piece ? p : NULL;
        piece = record->key.group;
        if (record->key.second == ROW_NODE) {
            *(char *)mempcpy(id, record->bytes, record->size) = '\0';
            s->unusable += !p || !p->thread;
            continue;
        }
        memcpy(&number, record->bytes, sizeof number);
        if (record->key.second == ROW_PROFILE) {
            p = g_hash_table_lookup(s->profiles, GSIZE_TO_POINTER(number));
        } else if (p && p->thread) {
            pz_call_node *node = pz_call_nodes_find(&s->nodes, p->tree, id);
            p->time = CLAMP(p->time + number, PZ_CHROME_TIME_MIN_NS, PZ_CHROME_TIME_MAX_NS);
            add_timed(s, p->time, (timed_sample){p->thread, p, node});
            s->v8_count++;
        }
    }
}

static int compare_profiles(gconstpointer left, gconstpointer right)
{
    const profile *a = left, *b = right;
    if (a->thread != b->thread)
        return (uintptr_t)a->thread < (uintptr_t)b->thread ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

/* Two profilers may watch a thread at once, and its time must count only once. */
static void find_overlaps(pz_chrome_samples *s)
{
    g_autoptr(GList) profiles = g_list_sort(g_hash_table_get_values(s->profiles), compare_profiles);
    const profile *previous = NULL;
    for (const GList *each = profiles; each; previous = each->data, each = each->next) {
        profile *p = each->data;
        p->covered_until = previous && previous->thread == p->thread
                               ? MAX(previous->covered_until, MAX(previous->time, previous->end))
                               : INT64_MIN;
    }
}

pz_status pz_chrome_samples_read(pz_chrome_samples *s, bool is_cpuprofile, pz_error *err)
{
    const GPtrArray *owners = s->importer->owners;
    for (guint i = owners->len; i-- > 0;) {
        pz_chrome_owner *owner = owners->pdata[i];
        if (owner->process)
            g_hash_table_insert(s->threads, GSIZE_TO_POINTER(owner->number), owner);
    }
    s->is_cpuprofile = is_cpuprofile;
    PZ_TRY(pz_json_walk(s->importer->task, !is_cpuprofile, take_token, s, err));
    join_lists(s);
    find_overlaps(s);
    PZ_TRY(pz_sorter_status(s->lists, err));
    if (is_cpuprofile && (s->unusable || !s->importer->owners->len))
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s is not a whole .cpuprofile: it needs \"startTime\", and as many "
                       "\"timeDeltas\" as \"samples\"",
                       s->importer->task->path);
    return PZ_OK;
}

static pz_status write_sample(pz_chrome_samples *s, pz_sample_writer *out, int64_t time,
                              const timed_sample *sample, uint64_t *idle, pz_error *err)
{
    const char *function = sample->node ? sample->node->frame.function : NULL;
    /* The two sorts of weight cannot be added up, so V8's are preferred. */
    if (!function || (s->v8_count && !sample->profile)) {
        s->unusable++;
        return PZ_OK;
    }
    if (sample->profile && time < sample->profile->covered_until) {
        s->repeated++;
        return PZ_OK;
    }
    if (sample->profile && IS(function, "(idle)")) {
        ++*idle;
        return PZ_OK;
    }
    return pz_sample_writer_add(
        out,
        &(pz_imported_sample){pz_chrome_thread_id(s->importer, sample->thread),
                              pz_call_node_stack(sample->node, out), time - s->importer->origin,
                              sample->weight, 1},
        err);
}

pz_status pz_chrome_samples_write(pz_chrome_samples *s, pz_error *err)
{
    pz_writer *writer = s->importer->writer;
    bool is_counted = !s->v8_count && pz_sorter_count(s->timed);
    g_autoptr(pz_sample_writer) out =
        pz_sample_writer_new(writer, is_counted ? "counts" : NULL, true);
    uint64_t idle = 0;
    for (const pz_sort_record *record = pz_sorter_next(s->timed); record;) {
        timed_sample sample;
        memcpy(&sample, record->bytes, sizeof sample);
        pz_sort_key key = record->key;
        record = pz_sorter_next(s->timed);
        /* V8's sample stands for the time until the next, or until the profile's end. */
        if (record && record->key.group == key.group && sample.profile)
            sample.weight = (uint64_t)(record->key.first - key.first);
        else if (sample.profile && sample.profile->end)
            sample.weight = (uint64_t)MAX(sample.profile->end - key.first, 0);
        PZ_TRY(write_sample(s, out, key.first, &sample, &idle, err));
    }
    pz_notice_count(writer, "skipped samples of a time that another profile covers", s->repeated);
    pz_notice_count(writer, "skipped samples of an idle thread", idle);
    pz_notice_count(writer, "skipped stack samples with no usable time, weight or frame",
                    s->unusable);
    pz_sample_writer_finish(out);
    return pz_sorter_status(s->timed, err);
}
