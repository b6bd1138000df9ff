/* SPDX-License-Identifier: MIT */
/* Definitions in memory. Readers and writers both fill it from the stored form. */
#include "store/format/block.h"
#include "store/format/definitions.h"
#include "store/format/events.h"

enum {
    ID_LEAP_MAX = 1 << 16, /* ids that damage may have taken from between two sound blocks */
    BATCH_BYTES = 2048,
    CALL_DEPTH_MAX = 4096
};

/* Stacks share their outer calls. One is laid out as an array only when it is asked for. */
typedef struct call {
    const struct call *caller;
    const pz_stack_frame *frame;
    uint32_t depth;
} call;

typedef struct stored_stack {
    pz_stack_info info;
    const call *innermost; /* until `info` has the frames */
} stored_stack;

struct pz_catalog {
    GPtrArray *defined[PZ_CLASS_COUNT]; /* by id - 1; NULL where damage left a hole */
    GHashTable *ids[PZ_CLASS_COUNT];    /* fields to id; only for writing */
    const pz_kind_info *known_kinds[PZ_KIND_COUNT];
    GHashTable *properties;
    GHashTable *thread_tracks;
    GStringChunk *texts;
    GPtrArray *allocations;
    size_t batch_start, batch_end; /* of the last block that was written, if it is a batch */
};

static const uint32_t id_limits[PZ_CLASS_COUNT] = {
    [PZ_CLASS_SITE] = PZ_SITES_MAX,     [PZ_CLASS_PROCESS] = PZ_TRACKS_MAX,
    [PZ_CLASS_TRACK] = PZ_TRACKS_MAX,   [PZ_CLASS_STACK] = PZ_SITES_MAX,
    [PZ_CLASS_NOTICE] = 1000,           [PZ_CLASS_COUNTER] = PZ_TRACE_COUNTERS_MAX,
    [PZ_CLASS_PROPERTY] = PZ_SITES_MAX, [PZ_CLASS_KIND] = PZ_KINDS_MAX,
    [PZ_CLASS_TEXT] = PZ_SITES_MAX,     [PZ_CLASS_FRAME] = PZ_SITES_MAX,
    [PZ_CLASS_CALL] = INT32_MAX,
};

static void *get_kind(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    pz_kind_info *kind = pz_kind_decode(id - 1, in, catalog->texts);
    g_ptr_array_add(catalog->allocations, kind);
    return kind;
}

/* They are read as stored ones are, which checks them and fills in the rest. */
static void add_known_kinds(pz_catalog *catalog)
{
    for (pz_kind id = 0; id < PZ_KIND_COUNT; id++) {
        g_autoptr(GByteArray) fields = g_byte_array_new();
        pz_kind_encode(&pz_known_kinds[id], fields);
        pz_input in = pz_input_of(fields->data, fields->len);
        catalog->known_kinds[id] = get_kind(catalog, id + 1, &in);
        g_assert(!in.failed);
    }
}

pz_catalog *pz_catalog_new(bool for_writing)
{
    pz_catalog *catalog = g_new0(pz_catalog, 1);
    for (pz_class which = 0; which < PZ_CLASS_COUNT; which++) {
        catalog->defined[which] = g_ptr_array_new();
        /* Two threads or processes may be alike in every field. */
        if (for_writing && which != PZ_CLASS_PROCESS && which != PZ_CLASS_TRACK &&
            which != PZ_CLASS_PROPERTY)
            catalog->ids[which] = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                        (GDestroyNotify)g_bytes_unref, NULL);
    }
    catalog->properties = g_hash_table_new(g_str_hash, g_str_equal);
    catalog->thread_tracks = g_hash_table_new(NULL, NULL);
    catalog->texts = g_string_chunk_new(4096);
    catalog->allocations = g_ptr_array_new_with_free_func(g_free);
    add_known_kinds(catalog);
    return catalog;
}

void pz_catalog_free(pz_catalog *catalog)
{
    for (pz_class which = 0; which < PZ_CLASS_COUNT; which++) {
        g_ptr_array_unref(catalog->defined[which]);
        g_clear_pointer(&catalog->ids[which], g_hash_table_unref);
    }
    g_hash_table_unref(catalog->properties);
    g_hash_table_unref(catalog->thread_tracks);
    g_string_chunk_free(catalog->texts);
    g_ptr_array_unref(catalog->allocations);
    g_free(catalog);
}

static void *allocate(pz_catalog *catalog, size_t size)
{
    void *memory = g_malloc0(size);
    g_ptr_array_add(catalog->allocations, memory);
    return memory;
}

static char *get_text(pz_catalog *catalog, pz_input *in)
{
    g_autofree char *text = pz_get_text(in);
    return g_string_chunk_insert_const(catalog->texts, text);
}

static uint32_t get_id(pz_input *in)
{
    return (uint32_t)pz_get_at_most(in, UINT32_MAX);
}

static void *get_site(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    uint32_t count = (uint32_t)pz_get_at_most(in, PZ_SPAN_ARGUMENTS_MAX);
    pz_site_info *site = allocate(catalog, sizeof *site + count * sizeof(pz_parameter));
    pz_parameter *parameters = (pz_parameter *)(site + 1);

    *site = (pz_site_info){id, .parameter_count = count, .parameters = parameters};
    for (uint32_t i = 0; i < count; i++) {
        parameters[i].name = get_text(catalog, in);
        parameters[i].type = pz_get_at_most(in, PZ_VALUE_TYPE_COUNT - 1);
        uint64_t shape = parameters[i].type == PZ_VALUE_STRING   ? PZ_SHAPE_STRING
                         : parameters[i].type == PZ_VALUE_DOUBLE ? PZ_SHAPE_REAL
                                                                 : PZ_SHAPE_INTEGER;
        site->shape |= shape << i * PZ_SHAPE_BITS;
    }
    site->kind = (pz_kind)pz_get_at_most(in, PZ_KINDS_MAX - 1);
    site->name = get_text(catalog, in);
    site->function = get_text(catalog, in);
    site->file = get_text(catalog, in);
    site->line = get_id(in);
    site->group = get_text(catalog, in);
    site->format = get_text(catalog, in);
    site->colour = pz_input_left(in) ? (uint32_t)pz_get_number(in) & 0xffffff : 0;
    return site;
}

static void *get_process(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    pz_process_info *process = allocate(catalog, sizeof *process);
    process->id = id;
    process->parent = get_id(in);
    process->pid = pz_get_signed(in);
    process->name = get_text(catalog, in);
    process->command = get_text(catalog, in);
    process->build = get_text(catalog, in);
    process->labels = pz_input_left(in) ? get_text(catalog, in) : "";
    return process;
}

static void *thread_key(uint32_t thread, pz_kind kind)
{
    return GSIZE_TO_POINTER((size_t)thread * (PZ_KINDS_MAX + 1) + kind);
}

static void *get_track(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    pz_track_info *track = allocate(catalog, sizeof *track);
    track->id = id;
    track->kind = (pz_kind)pz_get_at_most(in, PZ_KINDS_MAX - 1);
    track->process = get_id(in);
    track->thread = get_id(in);
    track->tid = pz_get_signed(in);
    track->name = get_text(catalog, in);
    track->group = get_text(catalog, in);
    uint64_t owner = pz_input_left(in) ? pz_get_number(in) : PZ_OWNER_THREAD; /* not in version 1 */
    track->owner = owner < PZ_OWNER_COUNT ? (pz_owner)owner : PZ_OWNER_THREAD;
    if (track->kind == PZ_KIND_ZONE)
        track->thread = id;
    if (track->thread && !in->failed)
        g_hash_table_insert(catalog->thread_tracks, thread_key(track->thread, track->kind),
                            GUINT_TO_POINTER(id));
    return track;
}

static const void *find(const pz_catalog *catalog, pz_class which, uint32_t id, const void *blank)
{
    const GPtrArray *defined = catalog->defined[which];
    return id - 1 < defined->len && defined->pdata[id - 1] ? defined->pdata[id - 1] : blank;
}

static void *get_frame(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    pz_stack_frame *frame = allocate(catalog, sizeof *frame);
    (void)id;
    frame->address = pz_get_number(in);
    frame->module = find(catalog, PZ_CLASS_TEXT, get_id(in), "");
    frame->function = find(catalog, PZ_CLASS_TEXT, get_id(in), "");
    frame->file = find(catalog, PZ_CLASS_TEXT, get_id(in), "");
    frame->line = get_id(in);
    return frame;
}

static void *get_call(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    static const pz_stack_frame lost = {.module = "", .function = "", .file = ""};
    call *found = allocate(catalog, sizeof *found);
    (void)id;
    found->caller = find(catalog, PZ_CLASS_CALL, get_id(in), NULL);
    found->frame = find(catalog, PZ_CLASS_FRAME, get_id(in), &lost);
    found->depth = found->caller ? MIN(found->caller->depth + 1, CALL_DEPTH_MAX) : 1;
    return found;
}

static void *get_stack(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    uint32_t count = (uint32_t)pz_get_at_most(in, pz_input_left(in));
    stored_stack *stack = allocate(catalog, sizeof *stack + count * sizeof(pz_stack_frame));
    pz_stack_frame *frames = (pz_stack_frame *)(stack + 1);

    stack->info = (pz_stack_info){id, count, frames};
    if (count == 0 && pz_input_left(in))
        stack->innermost = find(catalog, PZ_CLASS_CALL, get_id(in), NULL);
    for (uint32_t i = 0; i < count; i++) {
        frames[i].address = pz_get_number(in);
        frames[i].module = get_text(catalog, in);
        frames[i].function = get_text(catalog, in);
        frames[i].file = get_text(catalog, in);
        frames[i].line = get_id(in);
    }
    return stack;
}

static void *get_counter(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    pz_counter_info *counter = allocate(catalog, sizeof *counter);
    counter->id = id;
    counter->name = get_text(catalog, in);
    counter->problem = get_text(catalog, in);
    return counter;
}

static void *get_plain_text(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    (void)id;
    return get_text(catalog, in);
}

static void *get_property(pz_catalog *catalog, uint32_t id, pz_input *in)
{
    (void)id;
    char *key = get_text(catalog, in);
    g_hash_table_insert(catalog->properties, key, get_text(catalog, in));
    return key;
}

static bool take_in(pz_catalog *catalog, pz_class which, uint32_t id, pz_input fields)
{
    static void *(*const readers[PZ_CLASS_COUNT])(pz_catalog *, uint32_t, pz_input *) = {
        get_site,     get_process, get_track,      get_stack, get_counter, get_plain_text,
        get_property, get_kind,    get_plain_text, get_frame, get_call};
    GPtrArray *defined = catalog->defined[which];
    if (id == 0 || id > id_limits[which] || id > defined->len + ID_LEAP_MAX)
        return false;

    pz_input in = fields;
    void *definition = readers[which](catalog, id, &in);
    if (in.failed)
        return false;
    if (id > defined->len)
        g_ptr_array_set_size(defined, (gint)id);
    defined->pdata[id - 1] = definition;

    if (catalog->ids[which]) {
        g_autoptr(GBytes) key = g_bytes_new(fields.at, pz_input_left(&fields));
        if (!g_hash_table_contains(catalog->ids[which], key))
            g_hash_table_insert(catalog->ids[which], g_steal_pointer(&key), GUINT_TO_POINTER(id));
    }
    return true;
}

static bool take_in_batch(pz_catalog *catalog, pz_input batch)
{
    bool sound = true;
    while (pz_input_left(&batch) && !batch.failed) {
        uint64_t which = pz_get_number(&batch);
        uint32_t id = get_id(&batch);
        pz_input fields = pz_get_blob(&batch);
        if (which < PZ_CLASS_COUNT)
            sound &= take_in(catalog, (pz_class)which, id, fields);
    }
    return sound && !batch.failed;
}

/* A block's header would outweigh each of these definitions, so they share one. */
static void put_in_batch(pz_catalog *catalog, pz_class which, uint32_t id, const GByteArray *fields,
                         GByteArray *blocks)
{
    if (blocks->len == 0 || blocks->len != catalog->batch_end ||
        catalog->batch_end - catalog->batch_start > BATCH_BYTES) {
        catalog->batch_start = pz_block_begin(blocks);
        pz_put_number(blocks, PZ_CLASS_BATCH);
        pz_put_number(blocks, 0);
    }
    pz_put_number(blocks, which);
    pz_put_number(blocks, id);
    pz_put_blob(blocks, fields->data, fields->len);
    pz_block_end(blocks, catalog->batch_start, PZ_TAG_DEFINITION);
    catalog->batch_end = blocks->len;
}

bool pz_catalog_load(pz_catalog *catalog, pz_input blocks)
{
    bool sound = true;
    for (pz_input body; pz_input_left(&blocks);) {
        if (pz_block_take(&blocks, PZ_TAG_DEFINITION, &body) != PZ_BLOCK_OK) {
            sound = false;
            if (!pz_block_find(&blocks, PZ_TAG_DEFINITION, &body))
                break;
        }
        uint64_t which = pz_get_number(&body);
        uint32_t id = get_id(&body);
        if (which == PZ_CLASS_BATCH)
            sound &= take_in_batch(catalog, body);
        else if (which < PZ_CLASS_COUNT)
            sound &= take_in(catalog, (pz_class)which, id, body);
    }
    return sound;
}

uint32_t pz_catalog_define(pz_catalog *catalog, pz_class which, uint32_t id,
                           const GByteArray *fields, GByteArray *blocks)
{
    if (id == 0 && catalog->ids[which]) {
        g_autoptr(GBytes) key = g_bytes_new_static(fields->data, fields->len);
        id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->ids[which], key));
        if (id)
            return id;
    }
    id = id ? id : catalog->defined[which]->len + 1;
    if (!take_in(catalog, which, id, pz_input_of(fields->data, fields->len)))
        return 0;
    if (which == PZ_CLASS_STACK || (which >= PZ_CLASS_TEXT && which <= PZ_CLASS_CALL)) {
        put_in_batch(catalog, which, id, fields, blocks);
        return id;
    }

    catalog->batch_end = 0;
    size_t block = pz_block_begin(blocks);
    pz_put_number(blocks, which);
    pz_put_number(blocks, id);
    g_byte_array_append(blocks, fields->data, fields->len);
    pz_block_end(blocks, block, PZ_TAG_DEFINITION);
    return id;
}

const pz_site_info *pz_catalog_site(const pz_catalog *catalog, uint32_t id)
{
    static const pz_site_info blank = {
        .name = "", .function = "", .file = "", .group = "", .format = ""};
    return find(catalog, PZ_CLASS_SITE, id, &blank);
}

const pz_track_info *pz_catalog_track(const pz_catalog *catalog, uint32_t id)
{
    static const pz_track_info blank = {.kind = PZ_KIND_NONE, .name = "", .group = ""};
    return find(catalog, PZ_CLASS_TRACK, id, &blank);
}

const pz_process_info *pz_catalog_process(const pz_catalog *catalog, uint32_t id)
{
    static const pz_process_info blank = {.name = "", .command = "", .build = "", .labels = ""};
    return find(catalog, PZ_CLASS_PROCESS, id, &blank);
}

const pz_stack_info *pz_catalog_stack(const pz_catalog *catalog, uint32_t id)
{
    static const pz_stack_info blank = {0};
    stored_stack *stack = (stored_stack *)find(catalog, PZ_CLASS_STACK, id, NULL);
    if (stack && stack->innermost) {
        const call *at = g_steal_pointer(&stack->innermost);
        pz_stack_frame *frames = allocate((pz_catalog *)catalog, at->depth * sizeof *frames);
        stack->info = (pz_stack_info){id, at->depth, frames};
        for (uint32_t level = 0; level < stack->info.frame_count; level++, at = at->caller)
            frames[level] = *at->frame;
    }
    return stack ? &stack->info : &blank;
}

const pz_counter_info *pz_catalog_counter(const pz_catalog *catalog, uint32_t id)
{
    static const pz_counter_info blank = {.name = "", .problem = ""};
    return find(catalog, PZ_CLASS_COUNTER, id, &blank);
}

/* For a kind that we know, ours holds: an old trace then has today's tables and columns. */
const pz_kind_info *pz_catalog_kind(const pz_catalog *catalog, pz_kind id)
{
    static const pz_kind_info blank = {PZ_KIND_NONE,        "unknown",     "",
                                       PZ_OWNER_PROCESS,    PZ_FLAT_SPANS, .arguments = {"", ""},
                                       .counters = {"", ""}};
    return id < PZ_KIND_COUNT ? catalog->known_kinds[id]
                              : find(catalog, PZ_CLASS_KIND, id + 1, &blank);
}

bool pz_catalog_stores_kind(const pz_catalog *catalog, pz_kind id)
{
    return find(catalog, PZ_CLASS_KIND, id + 1, NULL);
}

const pz_kind_info *pz_catalog_track_kind(const pz_catalog *catalog, uint32_t track)
{
    return pz_catalog_kind(catalog, pz_catalog_track(catalog, track)->kind);
}

const pz_kind_info *pz_catalog_next_kind(const pz_catalog *catalog, const pz_kind_info *kind)
{
    for (pz_kind id = kind ? kind->id + 1 : 0; id < PZ_KINDS_MAX; id++)
        if (pz_catalog_kind(catalog, id)->id == id)
            return pz_catalog_kind(catalog, id);
    return NULL;
}

const pz_kind_info *pz_catalog_kind_named(const pz_catalog *catalog, const char *name)
{
    const pz_kind_info *kind = pz_catalog_next_kind(catalog, NULL);
    while (kind && strcmp(kind->name, name) != 0)
        kind = pz_catalog_next_kind(catalog, kind);
    return kind;
}

const char *pz_catalog_notice(const pz_catalog *catalog, uint32_t id)
{
    return find(catalog, PZ_CLASS_NOTICE, id, "");
}

const char *pz_catalog_property(const pz_catalog *catalog, const char *key)
{
    const char *value = g_hash_table_lookup(catalog->properties, key);
    return value ? value : "";
}

const char *pz_catalog_property_of(const pz_catalog *catalog, const char *prefix, const char *name)
{
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    return pz_catalog_property(catalog, key);
}

const char *pz_catalog_property_key(const pz_catalog *catalog, uint32_t id)
{
    return find(catalog, PZ_CLASS_PROPERTY, id, NULL);
}

uint32_t pz_catalog_thread_track(const pz_catalog *catalog, uint32_t thread, pz_kind kind)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(catalog->thread_tracks, thread_key(thread, kind)));
}

uint32_t pz_catalog_site_count(const pz_catalog *catalog)
{
    return catalog->defined[PZ_CLASS_SITE]->len;
}

uint32_t pz_catalog_track_count(const pz_catalog *catalog)
{
    return catalog->defined[PZ_CLASS_TRACK]->len;
}

uint32_t pz_catalog_process_count(const pz_catalog *catalog)
{
    return catalog->defined[PZ_CLASS_PROCESS]->len;
}

uint32_t pz_catalog_stack_count(const pz_catalog *catalog)
{
    return catalog->defined[PZ_CLASS_STACK]->len;
}

uint32_t pz_catalog_counter_count(const pz_catalog *catalog)
{
    return catalog->defined[PZ_CLASS_COUNTER]->len;
}

uint32_t pz_catalog_notice_count(const pz_catalog *catalog)
{
    return catalog->defined[PZ_CLASS_NOTICE]->len;
}
