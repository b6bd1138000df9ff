/* SPDX-License-Identifier: MIT */
/* A kind's description as the fields of a definition, and back. */
#include "store/format/definitions.h"

enum {
    NAME_MAX_BYTES = 63
};

void pz_kind_encode(const pz_kind_info *kind, GByteArray *fields)
{
    pz_put_text(fields, kind->name);
    pz_put_text(fields, kind->table);
    pz_put_number(fields, kind->owner);
    pz_put_number(fields, kind->shape);
    pz_put_number(fields, kind->traits);
    pz_put_text(fields, kind->arguments.name);
    pz_put_text(fields, kind->arguments.key);
    pz_put_text(fields, kind->counters.name);
    pz_put_text(fields, kind->counters.key);
    pz_put_number(fields, kind->column_count);
    for (uint32_t i = 0; i < kind->column_count; i++) {
        pz_put_text(fields, kind->columns[i].name);
        pz_put_number(fields, kind->columns[i].origin);
        pz_put_number(fields, kind->columns[i].type);
        pz_put_text(fields, kind->columns[i].unit);
        pz_put_text(fields, kind->columns[i].argument);
    }
}

/* Names go into SQL and into addresses, so they are kept plain. */
static const char *get_name(pz_input *in, GStringChunk *texts, bool required)
{
    g_autofree char *name = pz_get_text(in);
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    in->failed |= name[length] || length > NAME_MAX_BYTES || (required && length == 0);
    return g_string_chunk_insert_const(texts, name);
}

static pz_item_table get_item_table(pz_input *in, GStringChunk *texts)
{
    const char *name = get_name(in, texts, false);
    pz_item_table table = {name, get_name(in, texts, *name)};
    in->failed |= *name && !g_str_has_suffix(table.key, "_id");
    return table;
}

/* A later release may have more choices than this one. */
static uint32_t get_choice(pz_input *in, uint32_t count, uint32_t otherwise)
{
    uint64_t number = pz_get_number(in);
    return number < count ? (uint32_t)number : otherwise;
}

static pz_kind_column get_column(pz_input *in, GStringChunk *texts)
{
    pz_kind_column column = {get_name(in, texts, true)};
    column.origin = get_choice(in, PZ_ORIGIN_COUNT, PZ_ORIGIN_COUNT);
    column.type = get_choice(in, PZ_VALUE_TYPE_COUNT, PZ_VALUE_UINT);
    g_autofree char *unit = pz_get_text(in);
    column.unit = g_string_chunk_insert_const(texts, unit);
    column.argument = get_name(in, texts, column.origin == PZ_FROM_ARGUMENT);
    return column;
}

pz_kind_info *pz_kind_decode(pz_kind id, pz_input *in, GStringChunk *texts)
{
    pz_kind_info kind = {id, get_name(in, texts, true)};
    kind.table = get_name(in, texts, true);
    kind.owner = get_choice(in, PZ_OWNER_COUNT, PZ_OWNER_PROCESS);
    kind.shape = get_choice(in, PZ_KIND_SHAPE_COUNT, PZ_FLAT_SPANS);
    kind.traits = (uint32_t)pz_get_number(in) | (kind.shape == PZ_SERIES ? PZ_TRAIT_SUMMED : 0);
    kind.arguments = get_item_table(in, texts);
    kind.counters = get_item_table(in, texts);

    size_t count = pz_get_at_most(in, PZ_KIND_COLUMNS_MAX);
    pz_kind_info *out =
        g_malloc(sizeof kind + count * (sizeof(pz_kind_column) + sizeof(pz_parameter)));
    pz_kind_column *columns = (pz_kind_column *)(out + 1);
    pz_parameter *parameters = (pz_parameter *)(columns + count);
    for (size_t i = 0; i < count; i++) {
        pz_kind_column column = get_column(in, texts);
        for (uint32_t earlier = 0; earlier < kind.column_count; earlier++)
            in->failed |= strcmp(columns[earlier].name, column.name) == 0;
        if (column.origin < PZ_ORIGIN_COUNT)
            columns[kind.column_count++] = column;
        if (column.origin == PZ_FROM_ARGUMENT)
            parameters[kind.parameter_count++] = (pz_parameter){column.argument, column.type};
    }
    in->failed |= kind.column_count == 0 || kind.parameter_count > PZ_SPAN_ARGUMENTS_MAX;
    kind.columns = columns;
    kind.parameters = parameters;
    *out = kind;
    return out;
}
