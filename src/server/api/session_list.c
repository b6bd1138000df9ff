/* SPDX-License-Identifier: MIT */
/* The list of sessions. The server chooses, groups and orders them, so a page needs only a few. */
#include <stdlib.h>
#include <string.h>

#include "server/api/session_row.h"
#include "store/conditions.h"
#include "store/labels.h"

#define SORT_KEYS "started|state|app|build|host|length|zones|lost_events|disk_bytes"

enum {
    STARTED,
    STATE,
    APP,
    BUILD,
    HOST,
    LENGTH,
    ZONES,
    LOST_EVENTS,
    DISK_BYTES
};

enum {
    GROUPS_MAX = 1000
};

static const pz_row_type group_row = PZ_ROW_TYPE(
    "SessionGroup", {"value", PZ_CELL_TEXT, .nullable = true}, {"sessions", PZ_CELL_INT},
    {"live", PZ_CELL_INT}, {"last_started", PZ_CELL_ID, .nullable = true}, {"zones", PZ_CELL_INT},
    {"lost_events", PZ_CELL_INT}, {"disk_bytes", PZ_CELL_INT});

const pz_row_type pz_sessions_answer =
    PZ_ROW_TYPE("SessionList", {"sessions", PZ_CELL_TABLE, .of = &pz_session_row},
                {"all_count", PZ_CELL_INT}, {"count", PZ_CELL_INT}, {"live_count", PZ_CELL_INT},
                {"label_names", PZ_CELL_LIST, .of = &pz_text_row}, {"group_count", PZ_CELL_INT},
                {"groups", PZ_CELL_TABLE, .of = &group_row});

typedef struct group {
    const char *value;
    uint64_t sessions, live, zones, lost_events, disk_bytes;
    int64_t last_started;
} group;

typedef struct lister {
    pz_condition *where;
    const char *word;
    int key, sign;
    GHashTable *labels; /* by their text, which most sessions share with others */
} lister;

static char **own_labels(const lister *self, const pz_session_facts *facts)
{
    char **labels = g_hash_table_lookup(self->labels, facts->labels);
    if (!labels)
        g_hash_table_insert(self->labels, (char *)facts->labels,
                            labels = pz_labels_parse(facts->labels, NULL));
    return labels;
}

static const char *label_of(const lister *self, const pz_session_facts *facts, const char *name)
{
    const char *value = strcmp(name, "app") == 0     ? facts->app
                        : strcmp(name, "build") == 0 ? facts->build
                        : strcmp(name, "host") == 0  ? facts->host
                                                    : pz_label_value(own_labels(self, facts), name);
    return value ? value : "";
}

static bool is_chosen(const lister *self, const pz_session_facts *facts)
{
    for (const pz_condition *each = self->where; each->name; each++)
        if (!pz_condition_holds(each, label_of(self, facts, each->name)))
            return false;
    const char *texts[] = {facts->id, facts->app, facts->build, facts->host, facts->labels};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (strcasestr(texts[i], self->word))
            return true;
    return false;
}

static int compare(const void *left, const void *right, void *context)
{
    const lister *self = context;
    const pz_session_facts *sides[] = {*(pz_session_facts **)left, *(pz_session_facts **)right};
    const char *texts[2];
    int64_t numbers[2];
    for (int i = 0; i < 2; i++) {
        const pz_session_facts *facts = sides[i];
        const pz_trace_info *info = &facts->info;
        texts[i] = self->key == APP     ? facts->app
                   : self->key == BUILD ? facts->build
                   : self->key == HOST  ? facts->host
                                        : "";
        numbers[i] = (int64_t[]){[STARTED] = info->wall_start_ns,
                                 [STATE] = info->state,
                                 [LENGTH] = info->end,
                                 [ZONES] = (int64_t)facts->zones,
                                 [LOST_EVENTS] = (int64_t)info->lost_events,
                                 [DISK_BYTES] = (int64_t)info->disk_bytes}[self->key];
    }
    int order = strcmp(texts[0], texts[1]);
    return self->sign * (order ? order : (numbers[0] > numbers[1]) - (numbers[0] < numbers[1]));
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char **)left, *(char **)right);
}

static void put_label_names(const lister *self, const GArray *list, pz_result *rows)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char *const *name = (const char *[]){"app", "build", "host", NULL}; *name; name++)
        g_hash_table_add(names, (char *)*name);
    for (guint i = 0; i < list->len; i++)
        for (char **name = own_labels(self, &g_array_index(list, pz_session_facts, i)); *name;
             name += 2)
            g_hash_table_add(names, *name);
    guint count;
    g_autofree char **sorted = (char **)g_hash_table_get_keys_as_array(names, &count);
    qsort(sorted, count, sizeof *sorted, by_text);
    for (guint i = 0; i < count; i++)
        PZ_PUT(rows, sorted[i]);
}

/* The sessions come newest first, and so do their groups. */
static void put_groups(const lister *self, const GPtrArray *chosen, const char *name,
                       pz_result *answer)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_value = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; name && i < chosen->len; i++) {
        const pz_session_facts *facts = chosen->pdata[i];
        group blank = {label_of(self, facts, name), .last_started = facts->info.wall_start_ns};
        group *own = g_hash_table_lookup(by_value, blank.value);
        if (!own) {
            g_ptr_array_add(groups, own = g_memdup2(&blank, sizeof blank));
            g_hash_table_insert(by_value, (char *)own->value, own);
        }
        own->sessions++;
        own->live += facts->info.state == PZ_TRACE_LIVE;
        own->zones += facts->zones;
        own->lost_events += facts->info.lost_events;
        own->disk_bytes += facts->info.disk_bytes;
    }
    PZ_PUT(answer, groups->len);
    pz_result *rows = pz_result_nest(answer);
    for (guint i = 0; i < MIN(groups->len, GROUPS_MAX); i++) {
        const group *each = groups->pdata[i];
        PZ_PUT(rows, PZ_KNOWN(*each->value, each->value), each->sessions, each->live,
               pz_cell_reference(each->last_started), each->zones, each->lost_events,
               each->disk_bytes);
    }
}

pz_status pz_api_sessions(pz_request *request, pz_error *err)
{
    g_auto(GStrv) texts = pz_request_texts(request, "where");
    g_autoptr(pz_condition) where = NULL;
    int64_t limit = INT32_MAX, offset = 0;
    int key = STARTED, order = 1;
    PZ_TRY(pz_conditions_parse(texts, &where, err));
    PZ_TRY(pz_request_int(request, "limit", 0, INT32_MAX, &limit, err));
    PZ_TRY(pz_request_int(request, "offset", 0, INT32_MAX, &offset, err));
    PZ_TRY(pz_request_choice(request, "sort", SORT_KEYS, &key, err));
    PZ_TRY(pz_request_choice(request, "order", "asc|desc", &order, err));

    g_autoptr(GArray) list = pz_sessions_list(request->sessions);
    g_autoptr(GHashTable) labels =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_strfreev);
    lister self = {where, pz_request_text(request, "q", ""), key, order ? -1 : 1, labels};
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    uint64_t live = 0;
    for (guint i = 0; i < list->len; i++) {
        pz_session_facts *facts = &g_array_index(list, pz_session_facts, i);
        if (!is_chosen(&self, facts))
            continue;
        g_ptr_array_add(chosen, facts);
        live += facts->info.state == PZ_TRACE_LIVE;
    }
    pz_result *rows = pz_result_nest(request->answer);
    PZ_PUT(request->answer, list->len, chosen->len, live);
    put_label_names(&self, list, pz_result_nest(request->answer));
    put_groups(&self, chosen, pz_request_text(request, "by", NULL), request->answer);
    g_ptr_array_sort_with_data(chosen, compare, &self);
    for (int64_t i = offset; i < MIN(offset + limit, chosen->len); i++)
        pz_session_put(rows, chosen->pdata[i]);
    return PZ_OK;
}
