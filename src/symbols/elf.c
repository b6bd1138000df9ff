/* SPDX-License-Identifier: MIT */
/*
 * ELF symbols and DWARF lines. This uses libelf and libdw directly rather than libdwfl, whose
 * search for debug files asks debuginfod servers.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/debug_files.h"
#include "symbols/elf_table.h"
#include "symbols/inlined.h"
#include "symbols/reader.h"

typedef struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
} unit_range;

typedef struct elf_symbols {
    pz_symbols base;
    Elf *files[2]; /* the module, then its debug file */
    size_t file_count;
    /* The rest is read when first needed. */
    pz_elf_table *functions, *variables;
    Dwarf *dwarf;
    GArray *ranges; /* of unit_range, by start */
    GStringChunk *texts;
    pz_inlined_index *inlined;
} elf_symbols;

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

/* Keeps no descriptor, as a trace may have thousands of modules. */
static Elf *open_elf(const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);

    int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(fd);
    return elf;
}

static pz_build_id build_id_of(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return pz_build_id_of(bytes, size > 0 ? (size_t)size : 0);
}

/* By its end, since a compressed section may be .zdebug_info. */
static bool has_section(Elf *elf, const char *name_end)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && header.sh_type != SHT_NOBITS && g_str_has_suffix(name, name_end))
            return true;
    }
    return false;
}

/* With no build id, the debug link's checksum tells. */
static bool belongs_to(Elf *debug, const pz_build_id *id, GElf_Word checksum)
{
    pz_build_id debug_id = build_id_of(debug);
    if (id->size > 0)
        return pz_build_id_equal(id, &debug_id);
    size_t size;
    const char *bytes = elf_rawfile(debug, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

static void add_debug_file(elf_symbols *symbols, const char *path, const pz_symbol_search *search)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    pz_debug_files_by_id(&symbols->base.build_id, places);
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(symbols->files[0], &checksum);
    if (link && !search->store_only)
        pz_debug_files_by_link(path, link, places);

    /* The debug file of a program that was built without -g still has its functions' names. */
    bool lacks_names = !has_section(symbols->files[0], ".symtab");
    for (guint i = 0; i < places->len; i++) {
        Elf *debug = open_elf(places->pdata[i]);
        if (debug &&
            (has_section(debug, "debug_info") || (lacks_names && has_section(debug, ".symtab"))) &&
            belongs_to(debug, &symbols->base.build_id, checksum)) {
            symbols->files[symbols->file_count++] = debug;
            return;
        }
        elf_end(debug);
    }
}

static pz_status open_symbols(const char *path, const pz_symbol_search *search, pz_symbols **out,
                              pz_error *err)
{
    Elf *elf = open_elf(path);
    if (!elf)
        return pz_fail(err, PZ_ERR_FORMAT, "%s: a damaged ELF file", path);
    elf_symbols *symbols = g_new(elf_symbols, 1);
    *symbols = (elf_symbols){{&pz_elf_reader, build_id_of(elf)}, {elf}, 1};
    if (!has_section(elf, "debug_info"))
        add_debug_file(symbols, path, search);
    elf_rawfile(symbols->files[symbols->file_count - 1], &symbols->base.debug_bytes);
    *out = &symbols->base;
    return PZ_OK;
}

static void close_symbols(pz_symbols *base)
{
    elf_symbols *symbols = (elf_symbols *)base;
    pz_elf_table_free(symbols->functions);
    pz_elf_table_free(symbols->variables);
    if (symbols->ranges) {
        g_array_unref(symbols->ranges);
        g_string_chunk_free(symbols->texts);
        pz_inlined_index_free(symbols->inlined);
        dwarf_end(symbols->dwarf);
    }
    for (size_t i = 0; i < symbols->file_count; i++)
        elf_end(symbols->files[i]);
    g_free(symbols);
}

static pz_elf_table *table_of(pz_symbols *base, bool functions)
{
    elf_symbols *symbols = (elf_symbols *)base;
    pz_elf_table **table = functions ? &symbols->functions : &symbols->variables;
    if (!*table)
        *table = pz_elf_table_read(symbols->files, symbols->file_count, functions);
    return *table;
}

static bool function_at(pz_symbols *symbols, uint64_t address, pz_symbol *out)
{
    return pz_elf_table_at(table_of(symbols, true), address, out);
}

static bool variable_at(pz_symbols *symbols, uint64_t address, pz_symbol *out)
{
    return pz_elf_table_at(table_of(symbols, false), address, out);
}

static void find(pz_symbols *symbols, const char *name, GArray *found)
{
    pz_elf_table_find(table_of(symbols, true), name, found);
}

static int compare_ranges(gconstpointer left, gconstpointer right)
{
    const unit_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* dwarf_addrdie() needs .debug_aranges, which Clang does not write, so ask the units. */
static void index_units(elf_symbols *symbols)
{
    symbols->ranges = g_array_new(false, false, sizeof(unit_range));
    symbols->texts = g_string_chunk_new(4096);
    symbols->inlined = pz_inlined_index_new();
    symbols->dwarf = dwarf_begin_elf(symbols->files[symbols->file_count - 1], DWARF_C_READ, NULL);

    unit_range range;
    for (Dwarf_CU *unit = NULL; symbols->dwarf && dwarf_get_units(symbols->dwarf, unit, &unit, NULL,
                                                                  NULL, &range.unit, NULL) == 0;) {
        Dwarf_Addr base;
        for (ptrdiff_t next = 0;
             (next = dwarf_ranges(&range.unit, next, &base, &range.start, &range.end)) > 0;) {
            /* The linker leaves the code that it discarded at address 0. */
            if (range.start != 0 && range.start < range.end)
                g_array_append_val(symbols->ranges, range);
        }
    }
    g_array_sort(symbols->ranges, compare_ranges);
}

static int compare_with_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const unit_range *range = element;
    return (address >= range->end) - (address < range->start);
}

static bool is_own_header(const char *file)
{
    return strstr(file, "perfzone/detail/") || g_str_has_suffix(file, "perfzone/pthread_locks.h") ||
           g_str_has_suffix(file, "perfzone/perfzone.hpp");
}

static Dwarf_Die *unit_at(elf_symbols *symbols, uint64_t address)
{
    if (!symbols->ranges)
        index_units(symbols);
    unit_range *range = symbols->ranges->len == 0
                            ? NULL
                            : bsearch(&address, symbols->ranges->data, symbols->ranges->len,
                                      sizeof *range, compare_with_address);
    return range ? &range->unit : NULL;
}

static pz_source_line source_line(elf_symbols *symbols, Dwarf_Die *unit, const char *file,
                                  uint32_t line)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (!file || line == 0)
        return (pz_source_line){0};
    if (!g_path_is_absolute(file) && folder && g_path_is_absolute(folder)) {
        g_autofree char *whole = g_canonicalize_filename(file, folder);
        file = g_string_chunk_insert_const(symbols->texts, whole);
    }
    return (pz_source_line){file, line};
}

static pz_source_line innermost_line(elf_symbols *symbols, Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
    int line;
    if (!row || dwarf_lineno(row, &line) != 0 || line < 0)
        return (pz_source_line){0};
    return source_line(symbols, unit, dwarf_linesrc(row, NULL, NULL), (uint32_t)line);
}

static void frames_at(pz_symbols *base, uint64_t address, GArray *frames)
{
    elf_symbols *symbols = (elf_symbols *)base;
    Dwarf_Die *unit = unit_at(symbols, address);
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(pz_inlined_call));
    pz_source_frame frame = {.source = innermost_line(symbols, unit, address)};

    if (unit)
        pz_inlined_calls_at(symbols->inlined, unit, address, calls);
    for (guint i = calls->len; i-- > 0;) {
        const pz_inlined_call *call = &g_array_index(calls, pz_inlined_call, i);
        /* Markup is inlined, and the line that users want is the one where they wrote it. */
        if (!frame.source.file || !is_own_header(frame.source.file)) {
            g_autofree char *name = pz_demangle(call->name);
            frame.inlined_name = g_string_chunk_insert_const(symbols->texts, name);
            g_array_append_val(frames, frame);
        }
        frame = (pz_source_frame){.source = source_line(symbols, unit, call->file, call->line)};
    }
    g_array_append_val(frames, frame);
}

static bool line_at(pz_symbols *base, uint64_t address, pz_source_line *out)
{
    elf_symbols *symbols = (elf_symbols *)base;
    pz_source_line found = innermost_line(symbols, unit_at(symbols, address), address);
    if (found.file && is_own_header(found.file)) {
        g_autoptr(GArray) frames = g_array_new(false, false, sizeof(pz_source_frame));
        frames_at(base, address, frames);
        found = g_array_index(frames, pz_source_frame, 0).source;
    }
    if (found.file)
        *out = found;
    return found.file != NULL;
}

Elf *pz_symbols_elf(pz_symbols *symbols)
{
    return symbols->reader == &pz_elf_reader ? ((elf_symbols *)symbols)->files[0] : NULL;
}

GArray *pz_symbols_list_functions(pz_symbols *symbols)
{
    return pz_elf_table_list(table_of(symbols, true));
}

Dwarf *pz_symbols_dwarf(pz_symbols *base)
{
    elf_symbols *symbols = (elf_symbols *)base;
    if (!symbols->ranges)
        index_units(symbols);
    return symbols->dwarf;
}

bool pz_symbols_function_entry(pz_symbols *base, uint64_t address, Dwarf_Die *out)
{
    elf_symbols *symbols = (elf_symbols *)base;
    Dwarf_Die *unit = unit_at(symbols, address);
    const Dwarf_Die *host = unit ? pz_inlined_host_at(symbols->inlined, unit, address) : NULL;
    Dwarf_Addr first, start, end;

    if (!host)
        return false;
    *out = *host;
    return dwarf_ranges(out, 0, &first, &start, &end) > 0 && start == address;
}

const pz_symbol_reader pz_elf_reader = {.magic = ELFMAG,
                                        .open = open_symbols,
                                        .close = close_symbols,
                                        .function_at = function_at,
                                        .variable_at = variable_at,
                                        .line_at = line_at,
                                        .frames_at = frames_at,
                                        .find = find};
