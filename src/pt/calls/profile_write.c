/* SPDX-License-Identifier: MIT */
/* Writes the profile. profile_read.c follows the same order, field for field. */
#include "pt/calls/profile.h"
#include "pt/code/sources.h"
#include "store/format/bytes.h"

enum {
    /* Of a larger function, only what ran is listed. */
    WHOLE_FUNCTION_BYTES_MAX = 1 << 17
};

typedef struct builder {
    pz_pt_sources *sources;
    GHashTable *file_numbers; /* by path, from 1 */
    GByteArray *files;
    GString *text;
} builder;

typedef struct place {
    uint64_t offset;
    int mode_bits;
} place;

static uint32_t file_number(builder *self, const pz_pt_module *module, const char *path)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(self->file_numbers, path));
    if (number)
        return number;

    const GPtrArray *lines = pz_pt_sources_lines(self->sources, module, path);
    number = g_hash_table_size(self->file_numbers) + 1;
    g_hash_table_insert(self->file_numbers, g_strdup(path), GUINT_TO_POINTER(number));
    pz_put_text(self->files, path);
    pz_put_number(self->files, lines->len);
    for (guint i = 0; i < lines->len; i++)
        pz_put_text(self->files, lines->pdata[i]);
    return number;
}

/* Calls to different functions are different instructions, however alike their bytes. */
static uint32_t hash_target(const pz_pt_function *function, uint64_t address)
{
    uint64_t offset;
    const pz_pt_function *target = pz_pt_module_offset(function->module, address, &offset)
                                       ? pz_pt_module_function(function->module, offset)
                                       : NULL;

    return target && target->owner != function ? g_str_hash(target->name) : 0;
}

static void put_insn(builder *self, GByteArray *out, const pz_pt_function *function, place at)
{
    pz_pt_module *module = function->module;
    uint64_t address = pz_pt_module_address(module, at.offset);
    pz_x86_insn insn = {0};
    pz_x86_text parts = {0};
    const char *file = NULL;
    uint32_t line = 0;

    pz_x86_decode(module->bytes + at.offset, module->size - at.offset, at.mode_bits, &insn);
    pz_pt_module_disassemble(module, at.offset, at.mode_bits, address, &parts,
                             g_string_truncate(self->text, 0));
    pz_pt_module_line(module, at.offset, &file, &line);
    uint32_t target = pz_x86_is_direct(insn.branch) ? hash_target(function, parts.refers_to) : 0;

    pz_put_number(out, address);
    pz_put_number(out, insn.size);
    pz_put_number(out, insn.branch);
    pz_put_signed(out, insn.displacement);
    pz_put_number(out, parts.shape ^ target);
    pz_put_number(out, parts.exact ^ target);
    pz_put_number(out, file ? file_number(self, module, file) : 0);
    pz_put_number(out, line);
    pz_put_text(out, self->text->str);
}

static void list_whole(GArray *places, const pz_pt_function *part, int mode_bits)
{
    pz_x86_insn insn;

    for (place at = {part->offset, mode_bits};
         part->size <= WHOLE_FUNCTION_BYTES_MAX &&
         pz_x86_decode(part->module->bytes + at.offset, part->offset + part->size - at.offset,
                       mode_bits, &insn);
         at.offset += insn.size)
        g_array_append_val(places, at);
}

static void list_path(GArray *places, GHashTable *seen, const pz_pt_path_tally *path)
{
    const pz_pt_function *function = path->of->function;

    for (guint v = 0; v < path->visits->len; v++) {
        pz_pt_block *block = g_array_index(path->visits, pz_pt_visit, v).block;
        place at = {block->offset, block->mode_bits};
        if (block->module != function->module || !g_hash_table_add(seen, block))
            continue;
        for (int i = 0; i < block->count; at.offset += block->sizes[i++])
            g_array_append_val(places, at);
        if (block->function && block->function->owner == function &&
            g_hash_table_add(seen, block->function))
            list_whole(places, block->function, block->mode_bits);
    }
}

static int compare_places(const void *left, const void *right)
{
    const place *a = left, *b = right;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void put_insns(builder *self, GByteArray *out, const pz_pt_tally *tally)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(place));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    guint count = 0;

    for (guint p = 0; p < tally->paths->len; p++)
        list_path(places, seen, tally->paths->pdata[p]);
    list_path(places, seen, tally->other);
    g_array_sort(places, compare_places);

    place *sorted = (place *)(void *)places->data;
    for (guint i = 0; i < places->len; i++) {
        if (!count || sorted[count - 1].offset != sorted[i].offset)
            sorted[count++] = sorted[i];
    }
    pz_put_number(out, count);
    for (guint i = 0; i < count; i++)
        put_insn(self, out, tally->function, sorted[i]);
}

static void put_spread(GByteArray *out, const pz_pt_spread *spread)
{
    pz_put_number(out, spread->count);
    pz_put_number(out, spread->total);
    pz_put_number(out, spread->min);
    pz_put_number(out, spread->max);
}

static void put_path(GByteArray *out, const pz_pt_path_tally *path, pz_pt_summary *sum)
{
    const pz_pt_module *module = path->of->function->module;

    sum->calls += path->instructions.count;
    sum->instructions += path->instructions.total;
    sum->cycles += path->cycles.total;
    pz_put_number(out, path->number);
    pz_put_number(out, path->slowest_call);
    put_spread(out, &path->instructions);
    put_spread(out, &path->cycles);

    pz_put_number(out, path->visits->len);
    for (guint i = 0; i < path->visits->len; i++) {
        const pz_pt_visit *visit = &g_array_index(path->visits, pz_pt_visit, i);
        sum->own_instructions += visit->runs * visit->block->count;
        sum->own_cycles += visit->cycles;
        pz_put_number(out, pz_pt_module_address(visit->block->module, visit->block->offset));
        pz_put_number(out, visit->block->module == module ? visit->block->count : 0);
        pz_put_number(out, visit->runs);
        pz_put_number(out, visit->taken);
        pz_put_number(out, visit->cycles);
    }
    pz_put_number(out, module ? path->loops->len : 0);
    for (guint i = 0; module && i < path->loops->len; i++) {
        const pz_pt_loop_tally *loop = &g_array_index(path->loops, pz_pt_loop_tally, i);
        pz_put_number(out, pz_pt_module_address(module, loop->head_offset));
        put_spread(out, &loop->trips);
    }
    pz_put_number(out, path->callers->len);
    for (guint i = 0; i < path->callers->len; i++) {
        const pz_pt_caller_tally *caller = &g_array_index(path->callers, pz_pt_caller_tally, i);
        pz_put_text(out, caller->function ? caller->function->name : NULL);
        pz_put_number(out, caller->calls);
    }
}

static void put_function(builder *self, GByteArray *out, const pz_pt_tally *tally)
{
    g_autoptr(GByteArray) listing = g_byte_array_new();
    bool has_other = tally->other->instructions.count > 0;
    pz_pt_summary sum = {0};

    put_insns(self, listing, tally);
    pz_put_number(listing, tally->paths->len + has_other);
    for (guint p = 0; p < tally->paths->len; p++)
        put_path(listing, tally->paths->pdata[p], &sum);
    if (has_other)
        put_path(listing, tally->other, &sum);

    pz_put_text(out, tally->function->name);
    pz_put_text(out, tally->function->module ? tally->function->module->name : NULL);
    pz_put_number(out, sum.calls);
    pz_put_number(out, tally->incomplete_calls);
    pz_put_number(out, sum.own_instructions);
    pz_put_number(out, sum.own_cycles);
    pz_put_number(out, sum.instructions);
    pz_put_number(out, sum.cycles);
    pz_put_blob(out, listing->data, listing->len);
}

pz_status pz_pt_profile_write(pz_writer *writer, const pz_pt_tallies *tallies,
                              pz_pt_cycles_source cycles_source, pz_error *err)
{
    g_autoptr(pz_pt_sources) sources = pz_pt_sources_new();
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GByteArray) files = g_byte_array_new();
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GByteArray) out = g_byte_array_new();
    builder self = {sources, numbers, files, text};

    pz_put_number(out, PZ_PT_PROFILE_VERSION);
    pz_put_number(out, cycles_source);
    pz_put_number(out, tallies->instructions);
    pz_put_number(out, tallies->cycles);
    pz_put_number(out, tallies->functions->len);
    for (guint i = 0; i < tallies->functions->len; i++)
        put_function(&self, out, tallies->functions->pdata[i]);
    pz_put_number(out, g_hash_table_size(numbers));
    g_byte_array_append(out, files->data, files->len);
    return pz_writer_attach(writer, PZ_PT_PROFILE_ATTACHMENT, out->data, out->len, err);
}
