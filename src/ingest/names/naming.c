/* SPDX-License-Identifier: MIT */
/* Until its symbols are at hand an address is called MODULE+0xOFFSET, and is kept on a list. */
#include "ingest/names/naming.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum {
    STACK_FRAMES_MAX = 1024,
    STACK_BYTES = 512 /* about what the catalog needs for one; stacks share most of their calls */
};

/* The scopes of PZ_MAP_UNNAMED. Its values are arrays of `spot`. */
typedef enum unnamed_scope {
    UNNAMED_SITE,
    UNNAMED_STACK,
    UNNAMED_OBSERVED_STACK
} unnamed_scope;

typedef struct spot {
    pz_place place;
    bool waiting;
} spot;

static const pz_layout spot_layout =
    PZ_LAYOUT(sizeof(spot), PZ_SAVED(1, spot, place.file), PZ_SAVED(2, spot, place.address),
              PZ_SAVED(3, spot, waiting));

const pz_layout pz_unnamed_layout = PZ_LAYOUT_OF_ARRAY(spot_layout);

typedef struct named_frame {
    uint32_t line;
    char texts[]; /* function, file and module */
} named_frame;

const pz_layout pz_named_frame_layout =
    PZ_LAYOUT(sizeof(named_frame), PZ_SAVED(1, named_frame, line),
              PZ_SAVED_TAIL_BYTES(2, named_frame, texts));

static void remember(pz_ingest *ingest, pz_saved_map_key key, const spot *spots, size_t count)
{
    pz_saved_map *unnamed = &ingest->maps[PZ_MAP_UNNAMED];
    bool waiting = false;
    for (size_t i = 0; i < count; i++)
        waiting |= spots[i].waiting;
    void *known = pz_saved_map_find(unnamed, key);
    if (waiting && key.id != 0)
        memcpy(pz_saved_map_put(unnamed, key, count * sizeof *spots), spots, count * sizeof *spots);
    else if (known)
        pz_saved_map_remove(unnamed, known);
}

static char *name_by_offset(pz_ingest *ingest, pz_place place)
{
    const char *name = pz_module_files_path(ingest, place.file);
    for (const char *separator; (separator = strpbrk(name, "/\\"));)
        name = separator + 1;
    return g_strdup_printf("%s%s0x%" PRIx64, name, *name ? "+" : "", place.address);
}

char *pz_naming_variable(pz_ingest *ingest, pz_place place)
{
    uint64_t address = place.address;
    pz_symbol symbol;
    if (!pz_module_files_symbol_at(ingest, place, false, &symbol))
        return NULL;
    /* GCC numbers the statics of a function, as in "lock.0". */
    int length = (int)strlen(symbol.name);
    const char *dot = strrchr(symbol.name, '.');
    if (dot && dot[1] && dot[1 + strspn(dot + 1, "0123456789")] == '\0')
        length = (int)(dot - symbol.name);
    if (address == symbol.start)
        return g_strndup(symbol.name, (gsize)length);
    return g_strdup_printf("%.*s+0x%" PRIx64, length, symbol.name, address - symbol.start);
}

const pz_site_info *pz_naming_define_site(pz_ingest *ingest, const pz_site_info *site,
                                          pz_place place)
{
    spot named = {place, pz_module_files_may_arrive(ingest, place.file)};
    pz_site_info info = *site;
    g_autofree char *name = NULL;
    pz_symbol function;
    pz_source_line source;
    if (site->kind != PZ_KIND_ZONE) {
        name = pz_naming_variable(ingest, place);
    } else if (pz_module_files_symbol_at(ingest, place, true, &function)) {
        info.function = name = g_strdup(function.name);
        if (pz_module_files_line_at(ingest, place, &source)) {
            info.file = source.file;
            info.line = source.line;
        }
    }
    if (!name)
        name = name_by_offset(ingest, place);
    info.name = name;
    const pz_site_info *defined = pz_ingest_define_site(ingest, &info);
    remember(ingest, PZ_KEY(UNNAMED_SITE, defined->id), &named, 1);
    return defined;
}

const pz_site_info *pz_naming_define_variant(pz_ingest *ingest, const pz_site_info *original,
                                             const pz_site_info *variant)
{
    const spot *waiting =
        pz_saved_map_find(&ingest->maps[PZ_MAP_UNNAMED], PZ_KEY(UNNAMED_SITE, original->id));
    return waiting ? pz_naming_define_site(ingest, variant, waiting->place)
                   : pz_ingest_define_site(ingest, variant);
}

void pz_naming_add_frame(pz_ingest *ingest, const pz_named_frame_record *record)
{
    if (!pz_ingest_has_room(ingest))
        return;
    size_t bytes = strlen(record->function) + strlen(record->file) + strlen(record->module) + 3;
    named_frame *frame = pz_saved_map_put(&ingest->maps[PZ_MAP_NAMED_FRAMES], PZ_KEY(0, record->id),
                                          sizeof *frame + bytes);
    frame->line = (uint32_t)record->line;
    stpcpy(stpcpy(stpcpy(frame->texts, record->function) + 1, record->file) + 1, record->module);
}

static bool append_named_frame(pz_ingest *ingest, pz_place place, GArray *frames)
{
    const named_frame *named =
        place.address & PZ_NAMED_FRAME
            ? pz_saved_map_find(&ingest->maps[PZ_MAP_NAMED_FRAMES], PZ_KEY(0, place.address))
            : NULL;
    if (!named)
        return false;
    const char *file = named->texts + strlen(named->texts) + 1;
    pz_stack_frame frame = {0, file + strlen(file) + 1, named->texts, file, named->line};
    g_array_append_val(frames, frame);
    return true;
}

/* Compilers make copies and parts of a function: parse.isra.0, or "parse(int) [clone .cold]". */
static const char *without_clone_suffix(const char *name)
{
    static const char *const suffixes[] = {" [clone .",  ".constprop.", ".isra.", ".part.",
                                           ".lto_priv.", ".llvm.",      ".cold"};
    size_t length = strlen(name);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        const char *found = g_strstr_len(name, (gssize)length, suffixes[i]);
        /* Go has dots in its names, as in "store.coldRead". */
        if (found && (i == 0 || !g_ascii_isalpha(found[strlen(suffixes[i])])))
            length = (size_t)(found - name);
    }
    g_autofree char *stem = name[length] ? g_strndup(name, length) : NULL;
    return stem ? g_intern_string(stem) : name;
}

static void append_frames(pz_ingest *ingest, pz_place place, bool with_inlined, GArray *frames)
{
    /* A return address may lie in the next line, or past the end of the function. */
    pz_place call = {place.file, place.address - 1};
    pz_symbol function;
    if (!pz_module_files_symbol_at(ingest, call, true, &function))
        function = (pz_symbol){"", place.address};
    if (with_inlined)
        function.name = without_clone_suffix(function.name);

    g_autoptr(GArray) sources = g_array_new(false, true, sizeof(pz_source_frame));
    if (with_inlined)
        pz_module_files_frames_at(ingest, call, sources);
    else
        pz_module_files_line_at(
            ingest, call, &g_array_index(g_array_set_size(sources, 1), pz_source_frame, 0).source);
    for (guint i = 0; i < sources->len; i++) {
        const pz_source_frame *found = &g_array_index(sources, pz_source_frame, i);
        /* Samples fall on every instruction, and would make too many stacks to keep apart. */
        pz_stack_frame frame = {with_inlined ? function.start : place.address,
                                pz_module_files_path(ingest, place.file),
                                found->inlined_name ? found->inlined_name : function.name,
                                found->source.file ? found->source.file : "", found->source.line};
        g_array_append_val(frames, frame);
    }
}

static uint32_t define_stack(pz_ingest *ingest, unnamed_scope scope, uint32_t id, spot *spots,
                             size_t count)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(pz_stack_frame));
    for (size_t i = 0; i < count; i++) {
        pz_place place = spots[i].place;
        bool is_aside =
            pz_module_files_put_aside(ingest, place.file, scope == UNNAMED_OBSERVED_STACK);
        spots[i].waiting = is_aside || pz_module_files_may_arrive(ingest, place.file);
        if (is_aside)
            g_array_append_vals(
                frames,
                &(pz_stack_frame){place.address, pz_module_files_path(ingest, place.file), "", ""},
                1);
        else if (!append_named_frame(ingest, place, frames))
            append_frames(ingest, place, scope == UNNAMED_OBSERVED_STACK, frames);
    }
    uint32_t known_count = pz_catalog_stack_count(pz_writer_catalog(ingest->writer));
    id = pz_writer_define_stack(ingest->writer,
                                &(pz_stack_info){id, frames->len, (const void *)frames->data});
    ingest->facts->defined_bytes += id > known_count ? STACK_BYTES + frames->len * 8 : 0;
    remember(ingest, PZ_KEY(scope, id), spots, count);
    return id;
}

static void place_frames(pz_stream *stream, pz_bytes addresses, int64_t time, spot *spots,
                         size_t count)
{
    memset(spots, 0, count * sizeof *spots);
    for (size_t i = 0; i < count; i++) {
        uint64_t address;
        memcpy(&address, addresses.data + i * sizeof address, sizeof address);
        spots[i].place = pz_modules_place_frame(stream, address, time);
    }
}

static uint32_t name_stack(pz_stream *stream, unnamed_scope scope, pz_bytes addresses, int64_t time)
{
    pz_ingest *ingest = stream->parts.ingest;
    size_t count = MIN(addresses.bytes / sizeof(uint64_t), STACK_FRAMES_MAX);
    uint64_t seed = scope == UNNAMED_OBSERVED_STACK;
    pz_saved_map *stacks = pz_stream_map_of(stream, PZ_MAP_STACKS);
    pz_saved_map_key key =
        PZ_KEY(stream->module_generation,
               XXH3_64bits_withSeed(addresses.data, count * sizeof(uint64_t), seed));
    spot spots[STACK_FRAMES_MAX];
    /* Before an unload, the same addresses may have meant other code. */
    if (time <= stream->parts.last_unload) {
        place_frames(stream, addresses, time, spots, count);
        key = PZ_KEY(0, XXH3_64bits_withSeed(spots, count * sizeof *spots, seed));
    }
    const uint32_t *known = pz_saved_map_find(stacks, key);
    if (known)
        return *known;
    /* Samples never stop bringing new stacks, so they get only half of the table. */
    bool is_observed = scope == UNNAMED_OBSERVED_STACK;
    if (!is_observed && pz_saved_map_count(stacks) >= PZ_INGEST_STACKS_MAX) {
        pz_ingest_notice(ingest, "call stacks past the first %d different ones were left out",
                         PZ_INGEST_STACKS_MAX);
        return 0;
    }
    if (count == 0 || !pz_ingest_has_room(ingest))
        return 0;

    place_frames(stream, addresses, time, spots, count);
    uint32_t id = define_stack(ingest, scope, 0, spots, count);
    if (!is_observed || pz_saved_map_count(stacks) < PZ_INGEST_STACKS_MAX / 2)
        *(uint32_t *)pz_saved_map_put(stacks, key, sizeof id) = id;
    return id;
}

uint32_t pz_naming_stack(pz_stream *stream, pz_bytes addresses, int64_t time)
{
    return name_stack(stream, UNNAMED_STACK, addresses, time);
}

uint32_t pz_naming_observed_stack(pz_stream *stream, pz_bytes frames, int64_t time)
{
    pz_ingest *ingest = stream->parts.ingest;
    /* Zones, locks and allocations need the other half. */
    if (ingest->facts->defined_bytes > ingest->options.memory_bytes / 2) {
        pz_ingest_notice(ingest, "later samples have only their innermost function: their stacks "
                                 "would take too much memory");
        frames.bytes = MIN(frames.bytes, sizeof(uint64_t));
    }
    return name_stack(stream, UNNAMED_OBSERVED_STACK, frames, time);
}

void pz_naming_retry(pz_ingest *ingest)
{
    g_autoptr(GPtrArray) unnamed = pz_saved_map_list(&ingest->maps[PZ_MAP_UNNAMED]);
    for (guint i = 0; i < unnamed->len; i++) {
        pz_saved_map_key key = pz_saved_map_key_of(unnamed->pdata[i]);
        spot spots[STACK_FRAMES_MAX];
        size_t count = MIN(pz_saved_map_size_of(unnamed->pdata[i]), sizeof spots) / sizeof *spots;
        memcpy(spots, unnamed->pdata[i], count * sizeof *spots);
        bool arrived = false;
        for (size_t at = 0; at < count; at++)
            arrived |= spots[at].waiting &&
                       !pz_module_files_may_arrive(ingest, spots[at].place.file) &&
                       !pz_module_files_put_aside(ingest, spots[at].place.file, false);
        if (arrived && key.scope != UNNAMED_SITE)
            define_stack(ingest, key.scope, (uint32_t)key.id, spots, count);
        else if (arrived)
            pz_naming_define_site(
                ingest, pz_catalog_site(pz_writer_catalog(ingest->writer), (uint32_t)key.id),
                spots[0].place);
    }
}
