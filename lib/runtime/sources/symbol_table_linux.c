/* SPDX-License-Identifier: MIT */
/* ELF symbol tables. They are read, not mapped: a file that shrinks must not raise a signal. */
#include "runtime/sources/symbol_table.h"

#include <link.h>
#include <string.h>

#include "wire/file_stamp_linux.h"

#define NAME_STEP_BYTES 256

uint64_t pz_module_file_stamp(const pz_module_record *module)
{
    struct stat status;

    if (module->build_id.bytes > 0)
        return 0;
    /* That is how the kernel names a program whose file is gone. */
    const char *path = strstr(module->path, " (deleted)") ? "/proc/self/exe" : module->path;
    return stat(path, &status) == 0 ? pz_file_stamp(&status) : PZ_FILE_STAMP_GONE;
}

static bool read_at(pz_symbol_table *table, uint64_t offset, void *out, size_t bytes)
{
    return pz_os_symbol_file_read(&table->file, offset, out, bytes);
}

/* 0 if the file is closed, whether by us or by the host. */
static uint64_t stamp_now(pz_symbol_table *table)
{
    struct stat status;
    char byte;

    return read_at(table, 0, &byte, 1) && fstat((int)table->file.value, &status) == 0
               ? pz_file_stamp(&status)
               : 0;
}

/* .symtab, or in a stripped file .dynsym. */
static bool find_table(pz_symbol_table *table)
{
    ElfW(Ehdr) elf;
    ElfW(Shdr) section, names, best = {0};

    if (!read_at(table, 0, &elf, sizeof elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    for (size_t i = 0; i < elf.e_shnum && best.sh_type != SHT_SYMTAB; i++) {
        if (read_at(table, elf.e_shoff + i * sizeof section, &section, sizeof section) &&
            (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM))
            best = section;
    }
    if (best.sh_entsize != sizeof(ElfW(Sym)) ||
        !read_at(table, elf.e_shoff + best.sh_link * sizeof names, &names, sizeof names))
        return false;
    table->symbols_offset = best.sh_offset;
    table->symbol_count = best.sh_size / sizeof(ElfW(Sym));
    table->names_offset = names.sh_offset;
    table->names_bytes = names.sh_size;
    table->is_full = best.sh_type == SHT_SYMTAB;
    return true;
}

bool pz_symbol_table_open(const pz_module_record *module, pz_symbol_table *table)
{
    uint64_t file_bytes;

    if (table->file.is_open && stamp_now(table) == table->file_stamp)
        return true;
    pz_os_symbol_file_close(&table->file);
    if (pz_os_symbol_file_open(module, &table->file, &file_bytes) && find_table(table)) {
        table->file_stamp = stamp_now(table);
        return true;
    }
    pz_os_symbol_file_close(&table->file);
    return false;
}

static bool is_of_use(const ElfW(Sym) * symbol)
{
    int type = ELF64_ST_TYPE(symbol->st_info);

    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return false;
    /* Functions written in assembly often have no type. */
    return type == STT_FUNC || type == STT_GNU_IFUNC ||
           ((type == STT_OBJECT || type == STT_NOTYPE) && symbol->st_size > 0);
}

size_t pz_symbol_table_read(pz_symbol_table *table, uint64_t *next, pz_table_symbol *out)
{
    ElfW(Sym) symbols[PZ_SYMBOLS_PER_READ];
    uint64_t left = table->symbol_count - *next;
    size_t count = left < PZ_SYMBOLS_PER_READ ? (size_t)left : PZ_SYMBOLS_PER_READ;
    size_t kept = 0;

    if (!read_at(table, table->symbols_offset + *next * sizeof *symbols, symbols,
                 count * sizeof *symbols)) {
        *next = table->symbol_count;
        return 0;
    }
    *next += count;
    for (const ElfW(Sym) *symbol = symbols; symbol < symbols + count; symbol++) {
        if (is_of_use(symbol))
            out[kept++] = (pz_table_symbol){symbol->st_value, symbol->st_size, symbol->st_info,
                                            symbol->st_name};
    }
    return kept;
}

size_t pz_symbol_table_name(pz_symbol_table *table, const pz_table_symbol *symbol, uint8_t *out,
                            size_t most)
{
    if (symbol->name_offset >= table->names_bytes)
        return 0;
    if (most > table->names_bytes - symbol->name_offset)
        most = (size_t)(table->names_bytes - symbol->name_offset);
    for (size_t done = 0; done < most; done += NAME_STEP_BYTES) {
        size_t bytes = most - done < NAME_STEP_BYTES ? most - done : NAME_STEP_BYTES;
        if (!read_at(table, table->names_offset + symbol->name_offset + done, out + done, bytes))
            break;

        const uint8_t *end = memchr(out + done, 0, bytes);
        if (end)
            return (size_t)(end - out);
    }
    return 0;
}
