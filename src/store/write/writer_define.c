/* SPDX-License-Identifier: MIT */
/* Definitions to their stored fields; catalog.c reads them back. */
#include "store/format/definitions.h"
#include "store/write/writer_state.h"

static uint32_t define(pz_writer *writer, pz_class which, uint32_t id, const GByteArray *fields)
{
    return pz_catalog_define(writer->catalog, which, id, fields, writer->definitions);
}

const pz_kind_info *pz_writer_define_kind(pz_writer *writer, const pz_kind_info *kind)
{
    if (!pz_catalog_stores_kind(writer->catalog, kind->id)) {
        g_autoptr(GByteArray) fields = g_byte_array_new();
        pz_kind_encode(kind, fields);
        define(writer, PZ_CLASS_KIND, kind->id + 1, fields);
    }
    return pz_catalog_kind(writer->catalog, kind->id);
}

const pz_site_info *pz_writer_define_site(pz_writer *writer, const pz_site_info *site)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    uint32_t count = MIN(site->parameter_count, PZ_SPAN_ARGUMENTS_MAX);
    pz_put_number(fields, count);
    for (uint32_t i = 0; i < count; i++) {
        pz_put_text(fields, site->parameters[i].name);
        pz_put_number(fields, site->parameters[i].type);
    }
    pz_put_number(fields, site->kind);
    pz_put_text(fields, site->name);
    pz_put_text(fields, site->function);
    pz_put_text(fields, site->file);
    pz_put_number(fields, site->line);
    pz_put_text(fields, site->group);
    pz_put_text(fields, site->format);
    if (site->colour)
        pz_put_number(fields, site->colour);
    return pz_catalog_site(writer->catalog, define(writer, PZ_CLASS_SITE, site->id, fields));
}

uint32_t pz_writer_define_process(pz_writer *writer, const pz_process_info *process)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_number(fields, process->parent);
    pz_put_signed(fields, process->pid);
    pz_put_text(fields, process->name);
    pz_put_text(fields, process->command);
    pz_put_text(fields, process->build);
    pz_put_text(fields, process->labels);
    return define(writer, PZ_CLASS_PROCESS, process->id, fields);
}

uint32_t pz_writer_define_track(pz_writer *writer, const pz_track_info *track)
{
    pz_writer_define_kind(writer, pz_catalog_kind(writer->catalog, track->kind));
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_number(fields, track->kind);
    pz_put_number(fields, track->process);
    pz_put_number(fields, track->thread);
    pz_put_signed(fields, track->tid);
    pz_put_text(fields, track->name);
    pz_put_text(fields, track->group);
    pz_put_number(fields, track->owner);
    return define(writer, PZ_CLASS_TRACK, track->id, fields);
}

static uint32_t define_text(pz_writer *writer, const char *text)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_text(fields, text);
    return text && *text ? define(writer, PZ_CLASS_TEXT, 0, fields) : 0;
}

static uint32_t define_call(pz_writer *writer, uint32_t caller, const pz_stack_frame *frame)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_number(fields, frame->address);
    pz_put_number(fields, define_text(writer, frame->module));
    pz_put_number(fields, define_text(writer, frame->function));
    pz_put_number(fields, define_text(writer, frame->file));
    pz_put_number(fields, frame->line);
    uint32_t frame_id = define(writer, PZ_CLASS_FRAME, 0, fields);

    pz_put_number(g_byte_array_set_size(fields, 0), caller);
    pz_put_number(fields, frame_id);
    return define(writer, PZ_CLASS_CALL, 0, fields);
}

uint32_t pz_writer_define_stack(pz_writer *writer, const pz_stack_info *stack)
{
    uint32_t call = 0;
    for (uint32_t level = stack->frame_count; level-- > 0;)
        call = define_call(writer, call, &stack->frames[level]);

    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_number(fields, 0); /* frames of its own, as version 1 has them */
    pz_put_number(fields, call);
    return define(writer, PZ_CLASS_STACK, stack->id, fields);
}

uint32_t pz_writer_define_counter(pz_writer *writer, const pz_counter_info *counter)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_text(fields, counter->name);
    pz_put_text(fields, counter->problem);
    return define(writer, PZ_CLASS_COUNTER, counter->id, fields);
}

void pz_writer_set_property(pz_writer *writer, const char *key, const char *value)
{
    if (strcmp(pz_catalog_property(writer->catalog, key), value ? value : "") == 0)
        return;
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_text(fields, key);
    pz_put_text(fields, value);
    define(writer, PZ_CLASS_PROPERTY, 0, fields);
}

void pz_writer_add_notice(pz_writer *writer, const char *text)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_text(fields, text);
    define(writer, PZ_CLASS_NOTICE, 0, fields);
}
