/* SPDX-License-Identifier: MIT */
/* Maps a file of code and cuts it into blocks, each decoded once however often it runs. */
#include "pt/code/module.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/build_id.h"

enum {
    BLOCK_INSNS_MAX = 200
};

static void read_elf(pz_pt_module *module, int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    size_t count = 0;
    const void *id = NULL;

    if (!elf || elf_getphdrnum(elf, &count) != 0) {
        elf_end(elf);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(elf, (int)i, &header) || header.p_type != PT_LOAD)
            continue;
        pz_pt_segment segment = {header.p_offset, header.p_filesz, header.p_vaddr,
                                 header.p_flags & PF_X};
        g_array_append_val(module->segments, segment);
    }

    ssize_t id_bytes = dwelf_elf_gnu_build_id(elf, &id);
    pz_build_id build_id = pz_build_id_of(id, MAX(id_bytes, 0));
    if (build_id.size)
        module->build_id = g_strdup(pz_build_id_hex(&build_id).text);
    elf_end(elf);
}

pz_status pz_pt_module_open(const char *path, const char *name, const char *kallsyms,
                            pz_pt_module **out, pz_error *err)
{
    struct stat about;

    /* The path comes from a recording: opening a device or a FIFO could do anything. */
    if (stat(path, &about) != 0)
        return pz_fail_errno(err, "%s", path);
    if (!S_ISREG(about.st_mode) || about.st_size == 0)
        return pz_fail(err, PZ_ERR_FORMAT, "%s: not a file of code", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    GMappedFile *file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    if (!file) {
        pz_status status = pz_fail_errno(err, "%s", path);
        if (fd >= 0)
            close(fd);
        return status;
    }

    pz_pt_module *module = g_new(pz_pt_module, 1);
    *module = (pz_pt_module){.path = g_strdup(path),
                             .name = g_path_get_basename(name),
                             .file = file,
                             .bytes = (const uint8_t *)g_mapped_file_get_contents(file),
                             .size = g_mapped_file_get_length(file),
                             .segments = g_array_new(false, false, sizeof(pz_pt_segment)),
                             .names = pz_pt_names_new(kallsyms),
                             .blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                             .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    read_elf(module, fd);
    close(fd);
    if (!module->segments->len)
        g_array_append_vals(module->segments, &(pz_pt_segment){0, module->size, 0, true}, 1);
    *out = module;
    return PZ_OK;
}

void pz_pt_module_free(pz_pt_module *module)
{
    if (!module)
        return;
    g_hash_table_unref(module->blocks);
    g_hash_table_unref(module->functions);
    pz_pt_names_free(module->names);
    g_array_unref(module->segments);
    g_mapped_file_unref(module->file);
    g_free(module->path);
    g_free(module->name);
    g_free(module->build_id);
    g_free(module);
}

uint64_t pz_pt_module_address(const pz_pt_module *module, uint64_t offset)
{
    for (guint i = 0; i < module->segments->len; i++) {
        const pz_pt_segment *segment = &g_array_index(module->segments, pz_pt_segment, i);
        if (offset - segment->offset < segment->size)
            return offset - segment->offset + segment->address;
    }
    return offset;
}

bool pz_pt_module_offset(const pz_pt_module *module, uint64_t address, uint64_t *offset)
{
    for (guint i = 0; i < module->segments->len; i++) {
        const pz_pt_segment *segment = &g_array_index(module->segments, pz_pt_segment, i);
        if (address - segment->address < segment->size) {
            *offset = address - segment->address + segment->offset;
            return *offset < module->size;
        }
    }
    return false;
}

/* GLib hashes only the low half of a key, so the offset goes there. */
static void *block_key(uint64_t offset, int mode_bits, int cut_at)
{
    return GSIZE_TO_POINTER(offset | (uint64_t)mode_bits << 48 | (uint64_t)cut_at << 56);
}

static pz_pt_block *add_block(const pz_pt_block *head, const uint8_t *sizes, void *key)
{
    pz_pt_block *block = g_malloc(sizeof *block + head->count);

    *block = *head;
    for (int i = 0; i < head->count; i++)
        block->bytes += block->sizes[i] = sizes[i];
    g_hash_table_insert(head->module->blocks, key, block);
    return block;
}

/* A hardened kernel returns by jumping to a thunk. */
static bool leaves_switch_to(const pz_pt_block *block, uint64_t end)
{
    const pz_pt_function *function = block->function;

    return function && g_str_equal(function->name, "__switch_to") &&
           (block->branch == PZ_X86_RETURN ||
            (block->branch == PZ_X86_JUMP &&
             end + block->displacement - function->offset >= function->size));
}

pz_pt_block *pz_pt_module_block(pz_pt_module *module, uint64_t offset, int mode_bits)
{
    if (offset >= module->size)
        return NULL;
    void *key = block_key(offset, mode_bits, 0);
    pz_pt_block *known = g_hash_table_lookup(module->blocks, key);
    if (known)
        return known;

    pz_pt_block head = {.module = module, .offset = offset, .mode_bits = mode_bits};
    uint8_t sizes[BLOCK_INSNS_MAX];
    pz_x86_insn insn;
    uint64_t at = offset;
    while (head.branch == PZ_X86_NONE && head.count < BLOCK_INSNS_MAX &&
           pz_x86_decode(module->bytes + at, module->size - at, mode_bits, &insn)) {
        at += insn.size;
        sizes[head.count++] = insn.size;
        head.branch = insn.branch;
        head.displacement = insn.displacement;
    }
    if (!head.count)
        return NULL;
    head.function = pz_pt_module_function(module, offset);
    head.switches_threads = leaves_switch_to(&head, at);
    return add_block(&head, sizes, key);
}

pz_pt_block *pz_pt_block_front(const pz_pt_block *block, int count)
{
    void *key = block_key(block->offset, block->mode_bits, count);
    pz_pt_block *known = g_hash_table_lookup(block->module->blocks, key);
    pz_pt_block head = {.module = block->module,
                        .offset = block->offset,
                        .function = block->function,
                        .count = count,
                        .mode_bits = block->mode_bits};

    return known ? known : add_block(&head, block->sizes, key);
}

bool pz_pt_module_describe(pz_pt_module *module, uint64_t offset, GString *out)
{
    const pz_pt_function *function = pz_pt_module_function(module, offset);

    if (!function)
        return false;
    g_string_append(out, function->name);
    if (offset != function->offset)
        g_string_append_printf(out, "+0x%" PRIx64, offset - function->offset);
    return true;
}

bool pz_pt_module_disassemble(pz_pt_module *module, uint64_t offset, int mode_bits,
                              uint64_t address, pz_x86_text *parts, GString *out)
{
    uint64_t target;

    if (offset >= module->size ||
        !pz_x86_format(module->bytes + offset, module->size - offset, mode_bits, address, parts))
        return false;
    g_string_append(out, parts->text);

    uint64_t bias = address - pz_pt_module_address(module, offset);
    if (parts->refers_to && pz_pt_module_offset(module, parts->refers_to - bias, &target) &&
        pz_pt_module_function(module, target)) {
        g_string_append(out, " <");
        pz_pt_module_describe(module, target, out);
        g_string_append_c(out, '>');
    }
    return true;
}
