/* SPDX-License-Identifier: MIT */
/* Finds an event's site: one for each name, category and list of arguments. */
#include <stdlib.h>

#include "formats/chrome/flows.h"
#include "formats/chrome/import.h"

enum {
    SITES_MAX = 250000 /* each takes memory, and names that are made of ids have no end */
};

/* Takes the arguments in which an export keeps what the format has no place for. */
static bool take_own_argument(pz_chrome_importer *importer, const pz_chrome_argument *argument,
                              pz_chrome_data *out)
{
    pz_chrome_flow flow;
    if (pz_chrome_get_flow(argument, &flow)) {
        g_array_append_val(importer->flows, flow);
        return true;
    }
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
    uint32_t id = pz_writer_define_counter(importer->writer, &(pz_counter_info){.name = name});
    if (id) {
        out->counts.measured |= 1u << (id - 1);
        out->counts.estimated |= (uint32_t)estimated << (id - 1);
        out->counts.values[id - 1] = argument->value.uint;
    }
    return id;
}

static void add_arguments(pz_chrome_importer *importer, pz_input in, pz_chrome_data *out)
{
    for (pz_chrome_argument argument; pz_chrome_get_argument(&in, &argument);) {
        if (take_own_argument(importer, &argument, out))
            continue;
        if (out->count == PZ_SPAN_ARGUMENTS_MAX) {
            importer->cut_arguments++;
            continue;
        }
        out->parameters[out->count] = (pz_parameter){argument.name, argument.type};
        out->values[out->count++] = argument.value;
    }
}

/* JSON has no unsigned numbers, pointers or NaN; an exported site says what was meant. */
static void restore_types(const char *letters, pz_chrome_data *out)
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

const pz_site_info *pz_chrome_decode(pz_chrome_importer *importer, const pz_chrome_item *item,
                                     pz_chrome_data *out)
{
    out->count = out->counts.measured = out->counts.estimated = 0;
    out->flags = item->record.flags;
    importer->flows->len = 0;
    add_arguments(importer, item->arguments, out);

    pz_site_info site = {.kind = item->record.kind, .name = item->name, .group = item->category};
    GBytes *note = g_hash_table_lookup(importer->site_notes, GUINT_TO_POINTER(item->record.site));
    if (note) {
        pz_input facts = pz_input_of(g_bytes_get_data(note, NULL), g_bytes_get_size(note));
        const char *types = pz_chrome_text_argument(facts, "types");
        const char *line = pz_chrome_text_argument(facts, "line");
        const char *name = pz_chrome_text_argument(facts, "name");
        site.name = name ? name : site.name;
        restore_types(types ? types : "", out);
        site.format = pz_chrome_text_argument(facts, "format");
        site.function = pz_chrome_text_argument(facts, "function");
        site.file = pz_chrome_text_argument(facts, "file");
        site.line = line ? (uint32_t)strtoul(line, NULL, 10) : 0;
    } else if (out->count && out->parameters[0].type == PZ_VALUE_STRING &&
               out->values[0].string.text && strcmp(out->parameters[0].name, "arguments") == 0) {
        pz_chrome_split_call(out->values[0].string.text, g_byte_array_set_size(importer->split, 0));
        site.format = out->count == 1 ? "%s" : NULL;
        add_arguments(importer, pz_input_of(importer->split->data, importer->split->len), out);
    }

    if (item->record.is_nested && out->count < PZ_SPAN_ARGUMENTS_MAX) {
        out->parameters[out->count] = (pz_parameter){PZ_NESTED_ARGUMENT, PZ_VALUE_INT};
        out->values[out->count++].integer = 1;
    }

    /* 0xff is in no UTF-8 text, so the parts cannot run together. */
    GString *signature = g_string_assign(importer->signature, site.name);
    g_string_append(g_string_append_c(signature, '\xff'), item->category);
    g_string_append_c(g_string_append_c(signature, '\xff'), (char)('a' + site.kind));
    if (note)
        g_string_append_printf(signature, "%u", item->record.site);
    for (uint32_t i = 0; i < out->count; i++) {
        g_string_append(g_string_append_c(signature, '\xff'), out->parameters[i].name);
        g_string_append_c(signature, (char)('a' + out->parameters[i].type));
    }
    const pz_site_info *known = g_hash_table_lookup(importer->sites, signature->str);
    if (!known && g_hash_table_size(importer->sites) >= SITES_MAX && site.kind != PZ_KIND_PLOT) {
        importer->unnamed++;
        out->values[0] = (pz_value){.string = {item->name, strlen(item->name)}};
        return pz_writer_define_site(
            importer->writer,
            &(pz_site_info){.kind = site.kind,
                            .name = "(other names)",
                            .parameter_count = 1,
                            .parameters = &(pz_parameter){"name", PZ_VALUE_STRING}});
    }
    if (!known) {
        site.parameters = out->parameters;
        site.parameter_count = out->count;
        known = pz_writer_define_site(importer->writer, &site);
        g_hash_table_insert(importer->sites, g_strdup(signature->str), (void *)known);
    }
    return known;
}
