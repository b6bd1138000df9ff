/* SPDX-License-Identifier: MIT */
/* Writes sorted spans to the trace: finds each one's site, and a track on which it nests. */
#include <stdlib.h>

#include "formats/chrome_import.h"

enum {
    LANES_MAX = 256,
    COMMIT_STEP = 1 << 18
};

typedef struct open_zone {
    int64_t end;
    uint32_t level;
    uint16_t flags;
    pz_counts *counts;
} open_zone;

/* A thread's zones, or those of them that overlap the ones in the lanes before. */
typedef struct lane {
    pz_track *track;
    GArray *open;
} lane;

typedef struct decoded {
    pz_parameter parameters[PZ_SPAN_ARGUMENTS_MAX];
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count;
    uint16_t flags;
    pz_counts counts;
} decoded;

typedef struct track_writer {
    pz_chrome_importer *importer;
    pz_writer *writer;
    GHashTable *sites; /* by signature */
    GString *signature;
    GByteArray *split;

    /* For the group being written. */
    lane lanes[LANES_MAX];
    uint32_t lane_count;
    GHashTable *tracks; /* of the other kinds, by name */
    int64_t row_ends[LANES_MAX];
} track_writer;

static uint32_t process_id(track_writer *w, pz_chrome_owner *process)
{
    if (!process->id)
        process->id = pz_writer_define_process(
            w->writer, &(pz_process_info){.pid = process->number, .name = process->name});
    return process->id;
}

static uint32_t define_thread(track_writer *w, pz_chrome_owner *thread, const char *name)
{
    return pz_writer_define_track(w->writer,
                                  &(pz_track_info){.kind = PZ_KIND_ZONE,
                                                   .process = process_id(w, thread->process),
                                                   .tid = thread->number,
                                                   .name = name});
}

static uint32_t thread_id(track_writer *w, pz_chrome_owner *thread)
{
    if (!thread->id)
        thread->id = define_thread(w, thread, thread->name);
    return thread->id;
}

/* Takes the arguments in which an export keeps what the format has no place for. */
static bool take_own_argument(track_writer *w, const pz_chrome_argument *argument, decoded *out)
{
    if (argument->name[0] != 'p' || argument->type > PZ_VALUE_UINT)
        return false;
    if (strcmp(argument->name, PZ_CHROME_FLAGS_ARGUMENT) == 0) {
        out->flags |= PZ_SPAN_INCOMPLETE | (argument->value.uint & PZ_SPAN_UNFINISHED);
        return true;
    }
    bool estimated = g_str_has_prefix(argument->name, PZ_CHROME_ESTIMATE_PREFIX);
    if (!estimated && !g_str_has_prefix(argument->name, PZ_CHROME_COUNTER_PREFIX))
        return false;
    const char *name =
        argument->name + strlen(estimated ? PZ_CHROME_ESTIMATE_PREFIX : PZ_CHROME_COUNTER_PREFIX);
    uint32_t id = pz_writer_define_counter(w->writer, &(pz_counter_info){.name = name});
    if (id) {
        out->counts.measured |= 1u << (id - 1);
        out->counts.estimated |= (uint32_t)estimated << (id - 1);
        out->counts.values[id - 1] = argument->value.uint;
    }
    return id;
}

static void add_arguments(track_writer *w, pz_input in, decoded *out)
{
    for (pz_chrome_argument argument; pz_chrome_get_argument(&in, &argument);) {
        if (take_own_argument(w, &argument, out))
            continue;
        if (out->count == PZ_SPAN_ARGUMENTS_MAX) {
            w->importer->cut_arguments++;
            continue;
        }
        out->parameters[out->count] = (pz_parameter){argument.name, argument.type};
        out->values[out->count++] = argument.value;
    }
}

/* JSON has no unsigned numbers, pointers or NaN; an exported site says what was meant. */
static void restore_types(const char *letters, decoded *out)
{
    for (uint32_t i = 0; i < out->count && letters[i]; i++) {
        const char *letter = strchr(PZ_CHROME_TYPE_LETTERS, letters[i]);
        pz_value_type *type = &out->parameters[i].type;
        pz_value_type meant = letter ? (pz_value_type)(letter - PZ_CHROME_TYPE_LETTERS) : *type;
        pz_value *value = &out->values[i];
        const char *text = *type == PZ_VALUE_STRING ? value->string.text : NULL;
        if (meant == PZ_VALUE_DOUBLE && text)
            value->real = g_ascii_strtod(text, NULL);
        else if (meant == PZ_VALUE_DOUBLE && *type == PZ_VALUE_INT)
            value->real = (double)value->integer;
        else if (meant == PZ_VALUE_POINTER && text)
            value->uint = strtoull(text, NULL, 16);
        else if (*type > PZ_VALUE_UINT || (meant != PZ_VALUE_UINT && meant != PZ_VALUE_PATH))
            continue;
        *type = meant;
    }
}

static const pz_site_info *decode(track_writer *w, const pz_chrome_item *item, decoded *out)
{
    out->count = out->counts.measured = out->counts.estimated = 0;
    out->flags = item->record.flags;
    add_arguments(w, item->arguments, out);

    pz_site_info site = {.kind = item->record.kind, .name = item->name, .group = item->category};
    GBytes *note =
        g_hash_table_lookup(w->importer->site_notes, GUINT_TO_POINTER(item->record.site));
    if (note) {
        pz_input facts = pz_input_of(g_bytes_get_data(note, NULL), g_bytes_get_size(note));
        const char *types = pz_chrome_text_argument(facts, "types");
        const char *line = pz_chrome_text_argument(facts, "line");
        restore_types(types ? types : "", out);
        site.format = pz_chrome_text_argument(facts, "format");
        site.function = pz_chrome_text_argument(facts, "function");
        site.file = pz_chrome_text_argument(facts, "file");
        site.line = line ? (uint32_t)strtoul(line, NULL, 10) : 0;
    } else if (out->count && out->parameters[0].type == PZ_VALUE_STRING &&
               out->values[0].string.text && strcmp(out->parameters[0].name, "arguments") == 0) {
        pz_chrome_split_call(out->values[0].string.text, g_byte_array_set_size(w->split, 0));
        site.format = out->count == 1 ? "%s" : NULL;
        add_arguments(w, pz_input_of(w->split->data, w->split->len), out);
    }

    /* 0xff is in no UTF-8 text, so the parts cannot run together. */
    GString *signature = g_string_assign(w->signature, item->name);
    g_string_append(g_string_append_c(signature, '\xff'), item->category);
    g_string_append_c(g_string_append_c(signature, '\xff'), (char)('a' + site.kind));
    if (note)
        g_string_append_printf(signature, "%u", item->record.site);
    for (uint32_t i = 0; i < out->count; i++) {
        g_string_append(g_string_append_c(signature, '\xff'), out->parameters[i].name);
        g_string_append_c(signature, (char)('a' + out->parameters[i].type));
    }
    const pz_site_info *known = g_hash_table_lookup(w->sites, signature->str);
    if (!known) {
        site.parameters = out->parameters;
        site.parameter_count = out->count;
        known = pz_writer_define_site(w->writer, &site);
        g_hash_table_insert(w->sites, g_strdup(signature->str), (void *)known);
    }
    return known;
}

static open_zone *innermost(const lane *l)
{
    return l->open->len ? &g_array_index(l->open, open_zone, l->open->len - 1) : NULL;
}

static void end_innermost(lane *l)
{
    open_zone *zone = innermost(l);
    pz_track_end(l->track, zone->end, zone->flags, zone->counts);
    g_free(zone->counts);
    g_array_set_size(l->open, l->open->len - 1);
}

/* Ends the zones that are over, and says whether `zone` lies inside what is still open. */
static bool make_way(lane *l, int64_t start, open_zone *zone)
{
    open_zone *top;
    while ((top = innermost(l)) && top->end <= start) {
        if (top->end == zone->end && top->level && top->level < zone->level)
            break; /* it lasts no time, and is known to be inside */
        end_innermost(l);
    }
    /* Rounding may carry a child a nanosecond past its parent; an unknown end may be anywhere. */
    if (top && (zone->end - 1 == top->end || zone->flags & PZ_SPAN_UNFINISHED))
        zone->end = MIN(zone->end, top->end);
    return !top || zone->end <= top->end;
}

static bool add_zone(track_writer *w, pz_chrome_owner *thread, const pz_site_info *site,
                     int64_t start, open_zone zone, const decoded *data)
{
    for (uint32_t index = 0; index < LANES_MAX; index++) {
        lane *l = &w->lanes[index];
        if (index == w->lane_count) {
            g_autofree char *name =
                g_strdup_printf("%s%s(overlap %u)", thread->name ? thread->name : "",
                                thread->name ? " " : "", index);
            uint32_t id = index ? define_thread(w, thread, name) : thread_id(w, thread);
            *l = (lane){pz_writer_track(w->writer, id), g_array_new(false, false, sizeof zone)};
            w->lane_count++;
        }
        if (!make_way(l, start, &zone))
            continue;
        if (data->counts.measured)
            zone.counts = g_memdup2(&data->counts, sizeof data->counts);
        pz_track_begin(l->track, site, start, data->values);
        g_array_append_val(l->open, zone);
        w->importer->overlapping += index > 0;
        return true;
    }
    return false;
}

static pz_track *track_for(track_writer *w, pz_chrome_owner *thread, const pz_site_info *site)
{
    const char *name = site->kind == PZ_KIND_PLOT ? site->name : "";
    pz_track *track = g_hash_table_lookup(w->tracks, name);
    if (!track) {
        pz_track_info info = {
            .kind = site->kind, .process = process_id(w, thread->process), .name = name};
        if (site->kind == PZ_KIND_MESSAGE) {
            info.thread = thread_id(w, thread);
            info.tid = thread->number;
        }
        track = pz_writer_track(w->writer, pz_writer_define_track(w->writer, &info));
        g_hash_table_insert(w->tracks, (void *)name, track);
    }
    return track;
}

static void write_span(track_writer *w, const pz_sort_record *record)
{
    pz_chrome_importer *importer = w->importer;
    pz_chrome_item item = pz_chrome_item_of(record->bytes, record->size);
    pz_chrome_owner *thread = importer->owners->pdata[item.record.thread];
    int64_t start = record->key.first - importer->origin;
    int64_t end = MIN(item.record.end, importer->end) - importer->origin;
    decoded data;
    const pz_site_info *site = decode(w, &item, &data);
    importer->unfinished += item.record.flags != 0;

    if (!site->id) {
        pz_writer_add_lost(w->writer, 1);
    } else if (site->kind == PZ_KIND_ZONE) {
        if (!add_zone(w, thread, site, start, (open_zone){end, item.record.level, data.flags},
                      &data))
            importer->crowded++;
    } else {
        uint16_t row = 0;
        while (row < LANES_MAX - 1 && w->row_ends[row] > start)
            row++;
        w->row_ends[row] = MAX(w->row_ends[row], end);
        pz_track_add(track_for(w, thread, site), site, start, end, row, data.flags, data.values,
                     &data.counts);
    }
}

static void end_group(track_writer *w)
{
    for (; w->lane_count; w->lane_count--) {
        lane *l = &w->lanes[w->lane_count - 1];
        while (l->open->len)
            end_innermost(l);
        pz_track_close(l->track, l->track->last_time);
        g_array_unref(l->open);
    }
    g_hash_table_remove_all(w->tracks);
    memset(w->row_ends, 0, sizeof w->row_ends);
}

pz_status pz_chrome_write_tracks(pz_chrome_importer *importer, const pz_progress *progress,
                                 pz_error *err)
{
    g_autoptr(GHashTable) sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) tracks = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) signature = g_string_new(NULL);
    g_autoptr(GByteArray) split = g_byte_array_new();
    track_writer w = {importer, importer->writer, sites, signature, split, .tracks = tracks};

    pz_status status = PZ_OK;
    uint64_t group = 0, done = 0;
    for (const pz_sort_record *record;
         status == PZ_OK && (record = pz_sorter_next(importer->spans));) {
        if (record->key.group != group)
            end_group(&w);
        group = record->key.group;
        write_span(&w, record);
        if (++done % COMMIT_STEP == 0)
            status = pz_progress_step(progress, done, pz_sorter_count(importer->spans))
                         ? pz_writer_commit(w.writer, err)
                         : pz_fail_cancelled(err);
    }
    end_group(&w);
    PZ_TRY(status);
    return pz_sorter_status(importer->spans, err);
}
