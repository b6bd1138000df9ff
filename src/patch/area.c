/* SPDX-License-Identifier: MIT */
/*
 * The layout is made twice: once to learn where everything lies, and once with those places known.
 * Every jump gets 32 bits, so that no size depends on a distance.
 */
#include "patch/area.h"

#include <string.h>
#include <xxhash.h>

#include "observe/patched_code.h"

#define PAGE_BYTES 4096

typedef struct maker {
    const pz_module_plan *plan;
    const pz_agent_hello *hello;
    const pz_agent_module *module;
    uint64_t address;
    pz_area_image image;
    GArray *origins;
    /* From the pass before. */
    GHashTable *moved_to; /* from an instruction's address in the file to its copy's offset */
    uint64_t hooks_offset, origins_offset;
} maker;

static uint64_t here(const maker *m)
{
    return m->address + m->image.bytes->len;
}

static uint64_t put(maker *m, const void *data, size_t bytes)
{
    uint64_t address = here(m);

    g_byte_array_append(m->image.bytes, data, (guint)bytes);
    return address;
}

static uint64_t put_word(maker *m, uint64_t word)
{
    return put(m, &word, sizeof word);
}

static void align(maker *m, size_t alignment, size_t remainder)
{
    while (m->image.bytes->len % alignment != remainder)
        put(m, "\xcc", 1);
}

/* An instruction that ends in the distance to `target`. */
static void put_relative(maker *m, const void *opcode, size_t opcode_bytes, uint64_t target)
{
    put(m, opcode, opcode_bytes);
    put(m, &(uint32_t){(uint32_t)(target - here(m) - sizeof(uint32_t))}, sizeof(uint32_t));
}

static void note_origin(maker *m, uint64_t file_address)
{
    g_array_set_size(m->origins, m->image.bytes->len + 1);
    g_array_index(m->origins, uint32_t, m->image.bytes->len) =
        (uint32_t)(file_address + m->module->bias - m->module->start);
}

static void put_copy(maker *m, const pz_instruction *at)
{
    guint start = m->image.bytes->len;

    put(m, at->bytes, at->decoded.length);
    if (at->target) {
        uint32_t distance = (uint32_t)(at->target + m->module->bias - here(m));
        memcpy(m->image.bytes->data + start + at->decoded.raw.disp.offset, &distance,
               sizeof distance);
    }
}

/* It pushes the address after the original call, and jumps. */
static void put_call(maker *m, const pz_instruction *at)
{
    size_t jump_bytes = at->is_direct ? PZ_JUMP_BYTES : at->decoded.length;

    put_relative(m, "\xff\x35", 2, here(m) + 6 + jump_bytes);
    if (at->is_direct) {
        note_origin(m, at->target);
        put_relative(m, "\xe9", 1, at->target + m->module->bias);
    } else {
        guint modrm = m->image.bytes->len + at->decoded.raw.modrm.offset;
        put_copy(m, at);
        m->image.bytes->data[modrm] += (4 - 2) << 3;
    }
    put_word(m, at->end + m->module->bias);
}

static void put_jump(maker *m, const pz_placement *placement, const pz_instruction *at)
{
    bool is_inside = at->target >= placement->entry && at->target < placement->moved.end;
    uint64_t original = MAX(at->target, placement->moved.start);
    uint64_t target =
        is_inside ? m->address + (uint64_t)g_hash_table_lookup(m->moved_to, (gpointer)original)
                  : at->target + m->module->bias;
    uint8_t opcode = at->decoded.opcode;

    if (at->decoded.mnemonic == ZYDIS_MNEMONIC_JMP) {
        put_relative(m, "\xe9", 1, target);
    } else if (opcode >> 4 != 0xe) {
        put_relative(m, (const uint8_t[]){0x0f, 0x80 | (opcode & 15)}, 2, target);
    } else {
        /* loop and jrcxz have no long form, so they go to a jump that the other way skips. */
        put(m, at->bytes, at->decoded.length - 1U);
        put_relative(m, "\x02\xeb\x05\xe9", 4, target);
    }
}

static void put_body(maker *m, const pz_placement *placement)
{
    pz_instruction at = {.end = placement->moved.start};
    pz_thread_move past_endbr = {placement->entry + m->module->bias, here(m)};

    if (placement->entry != placement->moved.start)
        g_array_append_val(m->image.moves, past_endbr);
    while (at.end < placement->moved.end && pz_binary_decode(m->plan->binary, at.end, &at)) {
        pz_thread_move move = {at.address + m->module->bias, here(m)};

        g_hash_table_insert(m->moved_to, (gpointer)at.address, (gpointer)(here(m) - m->address));
        g_array_append_val(m->image.moves, move);
        note_origin(m, at.address);
        if (at.decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
            put_call(m, &at);
        else if (at.is_direct)
            put_jump(m, placement, &at);
        else
            put_copy(m, &at);
    }
    note_origin(m, placement->moved.end);
    put_relative(m, "\xe9", 1, placement->moved.end + m->module->bias);
}

static void add_patch(maker *m, uint64_t file_address, uint8_t bytes, uint64_t target,
                      bool is_padding)
{
    pz_code_range segment = pz_binary_segment(m->plan->binary, file_address);
    uint64_t bias = m->module->bias;
    uint32_t distance = (uint32_t)(target - file_address - bias - bytes);
    pz_patch patch;

    memset(&patch, 0, sizeof patch); /* its padding is part of the key */
    patch.address = file_address + bias;
    patch.segment_start = (segment.start + bias) & -(uint64_t)PAGE_BYTES;
    patch.segment_end = (segment.end + bias + PAGE_BYTES - 1) & -(uint64_t)PAGE_BYTES;
    patch.bytes = bytes;
    patch.is_padding = is_padding;
    patch.patched[0] = bytes == PZ_JUMP_BYTES ? 0xe9 : 0xeb;
    memcpy(patch.patched + 1, &distance, bytes - 1U);
    memcpy(patch.original, pz_code_file_bytes(m->plan->binary->file, file_address, bytes), bytes);
    g_array_append_val(m->image.patches, patch);
}

/* Gives the address of the body. */
static uint64_t put_trampoline(maker *m, const pz_placement *placement, uint64_t hook,
                               uint64_t entry)
{
    uint64_t patch = placement->moved.start;

    align(m, 16, 8);

    uint64_t hook_pointer = put_word(m, hook);
    if (placement->padding) {
        add_patch(m, placement->padding, PZ_JUMP_BYTES, here(m), true);
        add_patch(m, patch, PZ_SHORT_JUMP_BYTES, placement->padding + m->module->bias, false);
    } else {
        add_patch(m, patch, PZ_JUMP_BYTES, here(m), false);
    }
    note_origin(m, patch);
    put_relative(m, "\xff\x35", 2, hook_pointer);
    put_relative(m, "\xff\x25", 2, entry);

    uint64_t body = here(m);
    put_body(m, placement);
    return body;
}

static const char *put_text(maker *m, const char *text)
{
    return text && *text ? (const char *)put(m, text, strlen(text) + 1) : NULL;
}

static void describe(maker *m, const pz_value_list *list, pz_hook_event *event)
{
    event->site.format = put_text(m, list->format);
    event->count = list->count;
    memcpy(event->values, list->values, list->count * sizeof *list->values);
}

static void fill_hook(maker *m, const pz_planned_hook *planned, pz_hook *hook)
{
    hook->actions = planned->actions;
    if (!(planned->actions & PZ_HOOK_ZONE))
        return;
    hook->entry.site.name = put_text(m, planned->name);
    hook->entry.site.function = put_text(m, planned->signature);
    hook->entry.site.file = put_text(m, planned->source.file);
    hook->entry.site.line = planned->source.line;
    hook->result.site.kind = PZ_SITE_VALUES;
    describe(m, &planned->values->arguments, &hook->entry);
    describe(m, &planned->values->result, &hook->result);
}

static bool is_quick(const pz_planned_hook *hook)
{
    bool is_quick = hook->actions == PZ_HOOK_ZONE;

    for (size_t i = 0; is_quick && i < hook->values->arguments.count; i++)
        is_quick = hook->values->arguments.values[i].form <= PZ_FORM_DOUBLE;
    return is_quick;
}

static void lay_out(maker *m)
{
    const GArray *planned = m->plan->hooks;
    g_autofree pz_hook *hooks = g_new0(pz_hook, planned->len);
    g_autoptr(GArray) origins = m->origins = g_array_new(FALSE, TRUE, sizeof(uint32_t));

    pz_area_image_clear(&m->image);
    m->image = (pz_area_image){.bytes = g_byte_array_new(),
                               .patches = g_array_new(FALSE, FALSE, sizeof(pz_patch)),
                               .moves = g_array_new(FALSE, FALSE, sizeof(pz_thread_move))};
    put(m, &(pz_area_head){PZ_AREA_MAGIC, m->module->start, m->address + m->origins_offset},
        sizeof(pz_area_head));

    uint64_t entry = put_word(m, m->hello->entry);
    uint64_t quick_entry = put_word(m, m->hello->quick_entry);
    for (guint i = 0; i < planned->len; i++) {
        const pz_planned_hook *hook = &g_array_index(planned, pz_planned_hook, i);
        hooks[i].body =
            put_trampoline(m, &hook->placement, m->address + m->hooks_offset + i * sizeof *hooks,
                           is_quick(hook) ? quick_entry : entry);
    }
    align(m, PAGE_BYTES, 0);
    m->image.offer.code_bytes = m->image.bytes->len;
    m->image.offer.patch_count = m->image.patches->len;
    put(m, m->image.patches->data, m->image.patches->len * sizeof(pz_patch));

    g_array_set_size(origins, (guint)m->image.offer.code_bytes);
    m->origins_offset = put(m, origins->data, origins->len * sizeof(uint32_t)) - m->address;
    for (guint i = 0; i < planned->len; i++)
        fill_hook(m, &g_array_index(planned, pz_planned_hook, i), &hooks[i]);
    align(m, 64, 0);
    m->hooks_offset = put(m, hooks, planned->len * sizeof *hooks) - m->address;
    align(m, PAGE_BYTES, 0);
    m->image.offer.bytes = m->image.bytes->len;
}

pz_area_image pz_area_image_make(const pz_module_plan *plan, const pz_agent_hello *hello,
                                 const pz_agent_module *module, uint64_t address)
{
    g_autoptr(GHashTable) moved_to = g_hash_table_new(NULL, NULL);
    maker m = {plan, hello, module, 0, .moved_to = moved_to};

    lay_out(&m);

    /* A site's ids are those of one copy of the runtime. */
    uint64_t key = XXH3_64bits_withSeed(m.image.bytes->data, m.image.bytes->len, hello->runtime);
    m.address = address;
    lay_out(&m);
    m.image.offer.key = key;
    return m.image;
}

void pz_area_image_clear(pz_area_image *image)
{
    g_clear_pointer(&image->bytes, g_byte_array_unref);
    g_clear_pointer(&image->patches, g_array_unref);
    g_clear_pointer(&image->moves, g_array_unref);
}
