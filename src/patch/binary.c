/* SPDX-License-Identifier: MIT */
/* Names come from the symbols, and code and unwind tables from the observer's reader. */
#include "patch/binary.h"

#include <dlfcn.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>

#include "observe/libdw.h"
#include "observe/proc.h"

static void list_segments(pz_binary *binary, Elf *elf)
{
    GElf_Phdr header;

    binary->segments = g_array_new(FALSE, FALSE, sizeof(pz_code_range));
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        pz_code_range range = {header.p_vaddr, header.p_vaddr + header.p_filesz};
        if (header.p_type == PT_LOAD && (header.p_flags & (PF_X | PF_W)) == PF_X &&
            pz_code_file_bytes(binary->file, range.start, header.p_filesz))
            g_array_append_val(binary->segments, range);
    }
}

static pz_status open_at(const char *place, const pz_build_id *id, pz_binary *binary, pz_error *err)
{
    g_autoptr(pz_symbols) symbols = NULL;
    struct stat info;
    GElf_Ehdr header;

    PZ_TRY(pz_symbols_open(place, NULL, &symbols, err));

    Elf *elf = pz_symbols_elf(symbols);
    if (!elf || !gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64 ||
        gelf_getclass(elf) != ELFCLASS64)
        return pz_fail(err, PZ_ERR_FORMAT, "%s is not x86-64 code", binary->path);
    if (id && !pz_build_id_equal(id, pz_symbols_build_id(symbols)))
        return pz_fail(err, PZ_ERR_NOT_FOUND, "%s has been replaced since it was loaded",
                       binary->path);
    if (stat(place, &info) != 0 ||
        !(binary->file = pz_code_file_open(&binary->file_list, 0, place, info.st_ino)))
        return pz_fail(err, PZ_ERR_IO, "cannot read %s", binary->path);
    list_segments(binary, elf);
    binary->functions = pz_symbols_list_functions(symbols);
    binary->symbols = g_steal_pointer(&symbols);
    return PZ_OK;
}

pz_status pz_binary_open(uint32_t pid, const char *path, const pz_build_id *id, pz_binary **out,
                         pz_error *err)
{
    /* The process may have another root, and its program's file may have gone. */
    g_autofree char *rooted = g_strdup_printf("/proc/%u/root%s", pid, path);
    g_autofree char *program = g_strdup_printf("/proc/%u/exe", pid);
    g_autofree char *program_path = g_file_read_link(program, NULL);
    g_autoptr(pz_binary) binary = g_new0(pz_binary, 1);

    pz_libdw_load();
    binary->path = g_strdup(path);

    if (program_path && g_str_has_prefix(program_path, path)) {
        char name[32];
        pz_proc_read(pid, pid, "comm", name, sizeof name);
        binary->alias = g_strdup(g_strchomp(name));
    }

    pz_status status = open_at(path, id, binary, err);
    if (status != PZ_OK && open_at(rooted, id, binary, NULL) != PZ_OK &&
        !(binary->alias && open_at(program, id, binary, NULL) == PZ_OK))
        return status;
    *out = g_steal_pointer(&binary);
    return PZ_OK;
}

void pz_binary_close(pz_binary *binary)
{
    if (!binary)
        return;
    g_clear_pointer(&binary->functions, g_array_unref);
    g_clear_pointer(&binary->segments, g_array_unref);
    pz_code_file_release(binary->file);
    pz_symbols_close(binary->symbols);
    g_free(binary->path);
    g_free(binary->alias);
    g_free(binary);
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names = 0;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, header) &&
            g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

bool pz_binary_has_section(const pz_binary *binary, const char *name)
{
    return find_section(pz_symbols_elf(binary->symbols), name, &(GElf_Shdr){0}) != NULL;
}

bool pz_binary_imports(const pz_binary *binary, const char *name)
{
    Elf *elf = pz_symbols_elf(binary->symbols);
    GElf_Shdr header = {0};
    Elf_Data *data = elf_getdata(find_section(elf, ".dynsym", &header), NULL);
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF &&
            g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name) == 0)
            return true;
    }
    return false;
}

uint64_t pz_binary_find(const pz_binary *binary, const char *name)
{
    for (guint i = 0; i < binary->functions->len; i++) {
        const pz_elf_function *function = &g_array_index(binary->functions, pz_elf_function, i);
        if (strcmp(function->linked_name, name) == 0)
            return function->start;
    }
    return 0;
}

pz_code_range pz_binary_resolve(const pz_binary *binary, const char *linked_name)
{
    g_autofree char *name = g_strndup(linked_name, strcspn(linked_name, "@"));
    void *code = dlsym(RTLD_DEFAULT, name);
    g_autoptr(pz_symbols) ours = NULL;
    Dl_info library;

    if (!code || !dladdr(code, &library) ||
        pz_symbols_open(library.dli_fname, NULL, &ours, NULL) != PZ_OK ||
        pz_symbols_build_id(ours)->size == 0 ||
        !pz_build_id_equal(pz_symbols_build_id(ours), pz_symbols_build_id(binary->symbols)))
        return (pz_code_range){0};

    uint64_t address = (uint64_t)((char *)code - (char *)library.dli_fbase);
    pz_code_range function = pz_binary_function(binary, address);
    return function.start == address ? function : (pz_code_range){0};
}

pz_code_range pz_binary_segment(const pz_binary *binary, uint64_t address)
{
    for (guint i = 0; i < binary->segments->len; i++) {
        pz_code_range range = g_array_index(binary->segments, pz_code_range, i);
        if (range.start <= address && address < range.end)
            return range;
    }
    return (pz_code_range){0};
}

pz_code_range pz_binary_function(const pz_binary *binary, uint64_t address)
{
    pz_symbol symbol;

    if (pz_symbols_function_at(binary->symbols, address, &symbol))
        return (pz_code_range){symbol.start, symbol.start + symbol.size};
    return pz_code_file_function(binary->file, address);
}

bool pz_binary_decode(const pz_binary *binary, uint64_t address, pz_instruction *out)
{
    pz_code_range segment = pz_binary_segment(binary, address);
    size_t most = segment.end ? MIN(segment.end - address, ZYDIS_MAX_INSTRUCTION_LENGTH) : 0;
    const ZydisDecodedInstruction *decoded = &out->decoded;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    out->bytes = pz_code_file_bytes(binary->file, address, most);
    if (!out->bytes || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, out->bytes, most,
                                                                   &out->decoded)))
        return false;
    out->address = address;
    out->end = address + decoded->length;
    out->is_direct = decoded->raw.imm[0].is_relative;
    out->target = 0;
    if (out->is_direct)
        out->target = out->end + (uint64_t)decoded->raw.imm[0].value.s;
    else if (decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        out->target = out->end + (uint64_t)decoded->raw.disp.value;
    return true;
}

bool pz_instruction_ends_flow(const pz_instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_RET || mnemonic == ZYDIS_MNEMONIC_JMP ||
           mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_HLT;
}

bool pz_instruction_is_padding(const pz_instruction *instruction)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
           instruction->decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
}
