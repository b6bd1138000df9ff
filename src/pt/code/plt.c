/* SPDX-License-Identifier: MIT */
/* Names a stub after the relocation of the GOT slot that it jumps through. */
#include "pt/code/plt.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

enum {
    JUMP_BYTES = 6 /* ff 25, then the slot's distance */
};

static void name_slots(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, pz_symbols *symbols,
                       GHashTable *slots)
{
    Elf_Scn *table = elf_getscn(elf, header->sh_link);
    Elf_Data *relocations = elf_getdata(section, NULL);
    GElf_Shdr table_header;
    GElf_Rela relocation;

    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        const char *name = NULL;
        uint32_t type = GELF_R_TYPE(relocation.r_info);
        GElf_Sym symbol;
        pz_symbol resolver;

        if (type == R_X86_64_IRELATIVE &&
            pz_symbols_function_at(symbols, relocation.r_addend, &resolver))
            name = resolver.name;
        else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
                 gelf_getshdr(table, &table_header) &&
                 gelf_getsym(elf_getdata(table, NULL), GELF_R_SYM(relocation.r_info), &symbol))
            name = elf_strptr(elf, table_header.sh_link, symbol.st_name);
        if (name)
            g_hash_table_insert(slots, GSIZE_TO_POINTER(relocation.r_offset), (void *)name);
    }
}

static void list_section(Elf_Scn *section, const GElf_Shdr *header, GHashTable *slots,
                         GStringChunk *texts, GArray *stubs)
{
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf || data->d_size < 8)
        return;

    /* A stub that needs no lazy binding is the jump and a two-byte nop. */
    const uint8_t *code = data->d_buf;
    size_t each = code[0] == 0xff && code[1] == 0x25 && code[JUMP_BYTES] == 0x66 ? 8 : 16;
    for (size_t at = 0; at + each <= data->d_size; at += each) {
        const uint8_t *jump = memmem(code + at, each - 4, "\xff\x25", 2);
        const char *target = NULL;
        if (jump) {
            int32_t distance;
            memcpy(&distance, jump + 2, sizeof distance);
            uint64_t slot = header->sh_addr + (jump - code) + JUMP_BYTES + distance;
            target = g_hash_table_lookup(slots, GSIZE_TO_POINTER(slot));
        }
        g_autofree char *plain = pz_demangle(target ? target : PZ_PT_LAZY_BINDING);
        g_autofree char *name = g_strconcat(plain, "@plt", NULL);
        pz_symbol stub = {g_string_chunk_insert_const(texts, name), header->sh_addr + at, each};
        g_array_append_val(stubs, stub);
    }
}

void pz_pt_list_plt_stubs(const char *path, pz_symbols *symbols, GStringChunk *texts, GArray *stubs)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);
    size_t section_names = 0;
    GElf_Shdr header;

    elf_getshdrstrndx(elf, &section_names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
            name_slots(elf, section, &header, symbols, slots);
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, section_names, header.sh_name) : NULL;
        if (name && (g_str_has_prefix(name, ".plt") || g_str_equal(name, ".iplt")))
            list_section(section, &header, slots, texts, stubs);
    }
    elf_end(elf);
    close(fd);
}
