/* SPDX-License-Identifier: MIT */
/*
 * The virtual table behind every table of spans. Constraints narrow the store's scan, and SQLite
 * checks them again on each row, so a filter may pass too much but never too little.
 */
#include "query/sql/cursor.h"
#include "store/span.h"

static void list_site(pz_sql_table *t, const char *name, uint32_t id)
{
    GArray *ids = g_hash_table_lookup(t->sites, name);
    if (!ids) {
        ids = g_array_new(false, false, sizeof id);
        g_hash_table_insert(t->sites, (void *)name, ids);
    }
    g_array_append_val(ids, id);
}

static void index_sites(pz_sql_table *t)
{
    if (t->sites)
        return;
    t->sites = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    t->sites_with_items = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t id = 1; id <= pz_catalog_site_count(pz_sql_catalog(t)); id++) {
        const pz_site_info *site = pz_catalog_site(pz_sql_catalog(t), id);
        if (site->kind != t->schema->kind)
            continue;
        if (t->schema->items == PZ_SQL_SPANS)
            list_site(t, site->name, id);
        for (uint32_t i = 0; t->schema->items == PZ_SQL_ARGUMENTS && i < site->parameter_count; i++)
            list_site(t, site->parameters[i].name, id);
        if (site->parameter_count)
            g_array_append_val(t->sites_with_items, id);
    }
}

static int connect_table(sqlite3 *db, void *source, int argc, const char *const *argv,
                         sqlite3_vtab **out, char **message)
{
    (void)argc, (void)message;
    const GPtrArray *tables = ((pz_sql_source *)source)->tables;
    const pz_span_table *schema = NULL;
    for (guint i = 0; i < tables->len; i++)
        if (strcmp(((pz_span_table *)tables->pdata[i])->name, argv[2]) == 0)
            schema = tables->pdata[i];
    if (!schema)
        return SQLITE_ERROR;
    g_autofree char *columns = pz_span_table_columns(schema);
    g_autofree char *declaration = g_strconcat("CREATE TABLE x", columns, NULL);
    int code = sqlite3_declare_vtab(db, declaration);
    if (code == SQLITE_OK)
        *out = g_memdup2(&(pz_sql_table){.source = source, .schema = schema}, sizeof(pz_sql_table));
    return code;
}

static int disconnect_table(sqlite3_vtab *base)
{
    pz_sql_table *t = (pz_sql_table *)base;
    g_clear_pointer(&t->sites, g_hash_table_unref);
    g_clear_pointer(&t->sites_with_items, g_array_unref);
    g_free(t);
    return SQLITE_OK;
}

/* How many rows a constraint lets through, for each that it is given; 1 if it is of no use. */
static double selectivity(const pz_sql_table *t, pz_column_origin origin, int op)
{
    bool equal = op == SQLITE_INDEX_CONSTRAINT_EQ;
    bool bound = op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ||
                 op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
    if (origin == PZ_FROM_ID || origin == PZ_FROM_START || origin == PZ_FROM_DURATION)
        return bound ? 0.1 : !equal ? 1 : origin == PZ_FROM_ID ? 1e-6 : 1e-3;
    if (!equal)
        return 1;
    if (origin == PZ_FROM_NAME && t->schema->items != PZ_SQL_SPANS)
        return t->schema->items == PZ_SQL_ARGUMENTS ? 0.25 : 1;
    if (origin == PZ_FROM_NAME || origin == PZ_FROM_SITE)
        return 0.02;
    if (origin == PZ_FROM_THREAD)
        return 0.25;
    return origin == PZ_FROM_PARENT ? 1e-4 : 1;
}

/* The plan is text that EXPLAIN QUERY PLAN shows, such as "name= duration_ns> ". */
static int plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const pz_sql_table *t = (pz_sql_table *)base;
    sqlite3_str *steps = sqlite3_str_new(NULL);
    double rows = 1e6;
    for (int i = 0, used = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (!constraint->usable || constraint->iColumn < 0 ||
            sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") != 0)
            continue;
        const pz_kind_column *column = &t->schema->columns[constraint->iColumn];
        int op = constraint->op;
        double kept = selectivity(t, column->origin, op);
        if (kept == 1)
            continue;
        rows *= kept;
        info->aConstraintUsage[i].argvIndex = ++used;
        sqlite3_str_appendf(steps, "%s%c ", column->name,
                            op == SQLITE_INDEX_CONSTRAINT_EQ ? '='
                            : op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE
                                ? '>'
                                : '<');
    }
    info->idxStr = sqlite3_str_finish(steps);
    info->needToFreeIdxStr = true;
    info->estimatedRows = (sqlite3_int64)MAX(rows, 1);
    /* An id from `zones` is at hand when its arguments are looked up, but not the reverse. */
    info->estimatedCost = MAX(rows, 1) * (t->schema->items == PZ_SQL_SPANS ? 1 : 2);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
    pz_sql_cursor *c = g_new0(pz_sql_cursor, 1);
    c->text = g_string_new(NULL);
    g_ptr_array_add(((pz_sql_table *)base)->source->cursors, c);
    *out = &c->base;
    return SQLITE_OK;
}

static void rewind_cursor(pz_sql_cursor *c)
{
    c->span = NULL;
    g_clear_pointer(&c->scan, pz_scan_close);
    g_clear_pointer(&c->single, g_free);
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    pz_sql_cursor *c = (pz_sql_cursor *)base;
    g_ptr_array_remove_fast(((pz_sql_table *)base->pVtab)->source->cursors, c);
    rewind_cursor(c);
    g_string_free(c->text, true);
    g_free(c);
    return SQLITE_OK;
}

/* Makes `span` the cursor's, and says whether it has any row. */
static bool enter(pz_sql_cursor *c, const pz_span *span)
{
    const pz_sql_table *t = (pz_sql_table *)c->base.pVtab;
    c->site = pz_catalog_site(pz_sql_catalog(t), span->site);
    c->item = 0;
    c->item_count = 1;
    if (t->schema->items == PZ_SQL_ARGUMENTS) {
        uint32_t count = pz_span_arguments(span, c->site, c->values);
        c->item_count = MIN(count, pz_site_argument_count(c->site));
    } else if (t->schema->items == PZ_SQL_COUNTERS) {
        c->item_count = MIN(pz_catalog_counter_count(pz_sql_catalog(t)), PZ_TRACE_COUNTERS_MAX);
        pz_span_counts(span, &c->counts);
    }
    c->span = c->item_count ? span : NULL;
    return c->span;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    pz_sql_cursor *c = (pz_sql_cursor *)base;
    if (c->span && ++c->item < c->item_count)
        return SQLITE_OK;
    c->span = NULL;
    if (!c->scan)
        return SQLITE_OK;
    for (const pz_span *span; (span = pz_scan_next(c->scan));)
        if (enter(c, span))
            return SQLITE_OK;
    return pz_scan_status(c->scan, NULL) == PZ_OK ? SQLITE_OK : SQLITE_INTERRUPT;
}

/* A join nearly always asks for the span that another cursor is on, or for a recent parent. */
static const pz_span *find_span(pz_sql_source *source, int64_t id)
{
    for (guint i = 0; i < source->cursors->len; i++) {
        const pz_sql_cursor *other = source->cursors->pdata[i];
        if (other->span && other->span->id == id)
            return other->span;
    }
    pz_span **kept = &source->kept[(uint64_t)id % PZ_SQL_KEPT_SPANS];
    if (!*kept || (*kept)->id != id) {
        g_free(*kept);
        *kept = id > 0 ? pz_trace_find_span(source->trace, id) : NULL;
    }
    return *kept;
}

static void narrow(char op, sqlite3_value *value, int64_t *low, int64_t *high)
{
    int type = sqlite3_value_numeric_type(value);
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
        return;
    /* A real is cut towards 0, which loses no row that it lets through. */
    int64_t bound = sqlite3_value_int64(value);
    if (op != '<')
        *low = MAX(*low, bound);
    if (op != '>')
        *high = MIN(*high, bound);
}

/* The constraints of one search, as inclusive ranges by origin. */
typedef struct bounds {
    int64_t low[PZ_ORIGIN_COUNT], high[PZ_ORIGIN_COUNT];
    const char *name;
    bool impossible;
} bounds;

static bounds read_plan(const pz_sql_table *t, const char *steps, int count, sqlite3_value **values)
{
    bounds b = {.name = NULL};
    for (int origin = 0; origin < PZ_ORIGIN_COUNT; origin++)
        b.low[origin] = 0, b.high[origin] = INT64_MAX - 1;
    for (int i = 0; i < count; i++) {
        size_t length = strcspn(steps, "=<>");
        const pz_kind_column *column = t->schema->columns;
        while (strncmp(column->name, steps, length) != 0 || column->name[length])
            column++;
        b.impossible |= sqlite3_value_type(values[i]) == SQLITE_NULL;
        if (column->origin != PZ_FROM_NAME) {
            narrow(steps[length], values[i], &b.low[column->origin], &b.high[column->origin]);
            b.impossible |= b.low[column->origin] > b.high[column->origin];
        } else if (sqlite3_value_type(values[i]) == SQLITE_TEXT) {
            b.name = (const char *)sqlite3_value_text(values[i]);
        }
        steps += length + 2;
    }
    return b;
}

static bool is_fixed(const bounds *b, pz_column_origin origin)
{
    return b->low[origin] == b->high[origin];
}

/* NULL if no span can pass. */
static pz_scan *open_scan(pz_sql_table *t, bounds *b)
{
    pz_scan_filter filter = pz_scan_all(t->source->selection);
    filter.selection.kind = t->schema->kind;
    uint32_t track = 0, site = (uint32_t)b->low[PZ_FROM_SITE];
    if (is_fixed(b, PZ_FROM_PARENT)) {
        const pz_span *parent = find_span(t->source, b->low[PZ_FROM_PARENT]);
        if (!parent)
            return NULL;
        track = pz_span_track(parent->id);
        b->low[PZ_FROM_ID] = MAX(b->low[PZ_FROM_ID], parent->id + 1);
        filter.min_depth = parent->depth + 1u;
        b->low[PZ_FROM_START] = MAX(b->low[PZ_FROM_START], parent->start);
        if (!(parent->flags & PZ_SPAN_UNFINISHED))
            filter.selection.to = MIN(filter.selection.to, pz_span_end(parent) + 1);
    } else if (is_fixed(b, PZ_FROM_THREAD)) {
        uint32_t thread = (uint32_t)b->low[PZ_FROM_THREAD];
        track = pz_catalog_thread_track(pz_sql_catalog(t), thread, t->schema->kind);
    }
    if (is_fixed(b, PZ_FROM_PARENT) || is_fixed(b, PZ_FROM_THREAD)) {
        const pz_track_info *info = pz_catalog_track(pz_sql_catalog(t), track);
        if (!info->id || info->kind != t->schema->kind)
            return NULL;
        filter.selection.tracks = &track;
        filter.selection.track_count = 1;
    }

    if (is_fixed(b, PZ_FROM_SITE)) {
        filter.sites = &site;
        filter.site_count = 1;
    } else if (b->name || t->schema->items == PZ_SQL_ARGUMENTS) {
        index_sites(t);
        const GArray *sites =
            b->name ? g_hash_table_lookup(t->sites, b->name) : t->sites_with_items;
        if (!sites || sites->len == 0)
            return NULL;
        filter.sites = (uint32_t *)sites->data;
        filter.site_count = sites->len;
    }
    filter.min_id = b->low[PZ_FROM_ID];
    filter.max_id = b->high[PZ_FROM_ID];
    filter.start_from = b->low[PZ_FROM_START];
    filter.start_to = b->high[PZ_FROM_START] + 1;
    filter.min_duration = b->low[PZ_FROM_DURATION];
    filter.max_duration = b->high[PZ_FROM_DURATION];
    return pz_scan_open(t->source->trace, &filter);
}

static int begin_rows(sqlite3_vtab_cursor *base, int number, const char *steps, int count,
                      sqlite3_value **values)
{
    (void)number;
    pz_sql_cursor *c = (pz_sql_cursor *)base;
    pz_sql_table *t = (pz_sql_table *)base->pVtab;
    rewind_cursor(c);
    bounds b = read_plan(t, steps, count, values);
    if (b.impossible ||
        (t->schema->items == PZ_SQL_COUNTERS && !pz_catalog_counter_count(pz_sql_catalog(t))))
        return SQLITE_OK;
    if (!is_fixed(&b, PZ_FROM_ID)) {
        c->scan = open_scan(t, &b);
        return next_row(base);
    }
    const pz_span *span = find_span(t->source, b.low[PZ_FROM_ID]);
    if (span &&
        pz_catalog_track(pz_sql_catalog(t), pz_span_track(span->id))->kind == t->schema->kind)
        enter(c, c->single = pz_span_copy(span));
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base)
{
    return !((pz_sql_cursor *)base)->span;
}

/* SQLite merges the two sides of an OR by this. The items of a span go in bits that ordinals,
   which stay far below their limit, do not reach. */
static int give_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    const pz_sql_cursor *c = (pz_sql_cursor *)base;
    *id = c->span->id ^ (int64_t)c->item << (PZ_ORDINAL_BITS - 5);
    return SQLITE_OK;
}

/* An xCreate that is not xConnect keeps the module from being a table of its own. */
static int create_table(sqlite3 *db, void *source, int argc, const char *const *argv,
                        sqlite3_vtab **out, char **message)
{
    return connect_table(db, source, argc, argv, out, message);
}

int pz_sql_add_span_tables(sqlite3 *db, const char *schema, pz_sql_source *source)
{
    static const sqlite3_module module = {
        .xCreate = create_table,
        .xConnect = connect_table,
        .xBestIndex = plan,
        .xDisconnect = disconnect_table,
        .xDestroy = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = begin_rows,
        .xNext = next_row,
        .xEof = at_end,
        .xColumn = pz_sql_give_column,
        .xRowid = give_row_id,
    };
    source->tables = pz_span_tables(pz_trace_catalog(source->trace));
    source->cursors = g_ptr_array_new();
    int code = sqlite3_create_module(db, "spans", &module, source);
    for (guint i = 0; i < source->tables->len && code == SQLITE_OK; i++) {
        const pz_span_table *t = source->tables->pdata[i];
        g_autofree char *statement =
            g_strdup_printf("CREATE VIRTUAL TABLE %s.\"%s\" USING spans", schema, t->name);
        code = sqlite3_exec(db, statement, NULL, NULL, NULL);
    }
    return code;
}

void pz_sql_source_clear(pz_sql_source *source)
{
    g_clear_pointer(&source->tables, g_ptr_array_unref);
    g_clear_pointer(&source->cursors, g_ptr_array_unref);
    for (size_t i = 0; i < PZ_SQL_KEPT_SPANS; i++)
        g_clear_pointer(&source->kept[i], g_free);
}
