/* SPDX-License-Identifier: MIT */
/* Finds a module's file, and hands it to the reader for its kind. */
#include "symbols/symbols.h"

#include <demangle.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/debug_files.h"
#include "symbols/reader.h"
#include "symbols/symbol_store.h"
#include "wire/file_stamp_linux.h"

static const pz_symbol_reader *const readers[] = {&pz_elf_reader, &pz_pdb_reader};

static const pz_symbol_search usual_places;

pz_status pz_symbols_open(const char *path, const pz_symbol_search *search, pz_symbols **out,
                          pz_error *err)
{
    /* A stream may name any path, and opening a pipe or a device could block or have effects. */
    struct stat file;
    if (stat(path, &file) != 0)
        return pz_fail_errno(err, "%s", path);
    if (!S_ISREG(file.st_mode))
        return pz_fail(err, PZ_ERR_FORMAT, "%s: not a regular file", path);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pz_fail_errno(err, "%s", path);
    char head[64] = "";
    ssize_t size = read(fd, head, sizeof head - 1);
    close(fd);

    for (size_t i = 0; size > 0 && i < G_N_ELEMENTS(readers); i++) {
        if (!g_str_has_prefix(head, readers[i]->magic))
            continue;
        PZ_TRY(readers[i]->open(path, search ? search : &usual_places, out, err));
        (*out)->path = g_strdup(path);
        (*out)->inode = file.st_ino;
        (*out)->file_stamp = pz_file_stamp(&file);
        return PZ_OK;
    }
    return pz_fail(err, PZ_ERR_FORMAT, "%s: not a program, library or debug file", path);
}

/* Where a module's own file may be, best first. */
static GPtrArray *list_places(const char *path, const char *debug_path, const pz_build_id *id,
                              const pz_symbol_search *search)
{
    GPtrArray *places = g_ptr_array_new_with_free_func(g_free);
    if (search->store && pz_symbol_store_has(search->store, id))
        g_ptr_array_add(places, pz_symbol_store_path(search->store, id));
    if (search->store_only)
        return places;
    bool has_pdb = debug_path && *debug_path;
    g_ptr_array_add(places, g_strdup(has_pdb ? debug_path : path));
    if (has_pdb)
        pz_debug_files_by_pdb_name(debug_path, places);
    return places;
}

pz_status pz_symbols_locate(const char *path, const char *debug_path, const pz_build_id *id,
                            const pz_symbol_search *search, pz_symbols **out, pz_error *err)
{
    search = search ? search : &usual_places;
    g_autoptr(GPtrArray) places = list_places(path, debug_path, id, search);
    guint telling = places->len; /* the failures of the places after these would tell nothing */
    pz_debug_files_by_id(id, places);

    pz_error why = {PZ_ERR_NOT_FOUND, "its symbols have not arrived"};
    for (guint i = 0; i < places->len; i++) {
        const char *place = places->pdata[i];
        pz_error *report = i < telling ? &why : NULL;
        g_autoptr(pz_symbols) symbols = NULL;
        if (pz_symbols_open(place, search, &symbols, report) != PZ_OK)
            continue;
        if (pz_build_id_equal(id, &symbols->build_id) &&
            (!search->file_stamp || search->file_stamp == symbols->file_stamp)) {
            *out = g_steal_pointer(&symbols);
            return PZ_OK;
        }
        pz_error_set(report, PZ_ERR_NOT_FOUND, "%s is not the build that was recorded", place);
        telling = MIN(telling, i); /* that says more than any file that is absent */
    }
    return pz_fail(err, why.status, "%s", why.message);
}

void pz_symbols_close(pz_symbols *symbols)
{
    if (!symbols)
        return;
    g_free(symbols->path);
    symbols->reader->close(symbols);
}

/* A linker makes a new file, which leaves the mapped one whole; `cp` writes into the old one. */
bool pz_symbols_are_overwritten(const pz_symbols *symbols)
{
    struct stat file;
    return stat(symbols->path, &file) == 0 && file.st_ino == symbols->inode &&
           pz_file_stamp(&file) != symbols->file_stamp;
}

const pz_build_id *pz_symbols_build_id(const pz_symbols *symbols)
{
    return &symbols->build_id;
}

bool pz_symbols_are_large(const pz_symbols *symbols)
{
    const size_t small_bytes = 2 << 20;
    return symbols->debug_bytes > small_bytes;
}

bool pz_symbols_function_at(pz_symbols *symbols, uint64_t address, pz_symbol *out)
{
    return symbols->reader->function_at(symbols, address, out);
}

bool pz_symbols_variable_at(pz_symbols *symbols, uint64_t address, pz_symbol *out)
{
    return symbols->reader->variable_at && symbols->reader->variable_at(symbols, address, out);
}

bool pz_symbols_line_at(pz_symbols *symbols, uint64_t address, pz_source_line *out)
{
    return symbols->reader->line_at(symbols, address, out);
}

void pz_symbols_frames_at(pz_symbols *symbols, uint64_t address, GArray *frames)
{
    pz_source_frame frame = {0};
    if (symbols->reader->frames_at) {
        symbols->reader->frames_at(symbols, address, frames);
        return;
    }
    pz_symbols_line_at(symbols, address, &frame.source);
    g_array_append_val(frames, frame);
}

void pz_symbols_find(pz_symbols *symbols, const char *name, GArray *found)
{
    if (symbols->reader->find)
        symbols->reader->find(symbols, name, found);
}

bool pz_symbol_has_stem(const char *name, const char *stem)
{
    if (!g_str_has_prefix(name, stem))
        return false;
    const char *rest = name + strlen(stem);
    return *rest == '(' || *rest == '.' ||
           (g_str_has_prefix(rest, "::<") && g_str_has_suffix(rest, ">"));
}

char *pz_demangle(const char *name)
{
    /* By itself libiberty refuses a name past 1 KiB, as templates make, to spare its stack. */
    const size_t longest_bytes = 8192;
    int unlimited = strlen(name) <= longest_bytes ? DMGL_NO_RECURSE_LIMIT : 0;
    int style = g_str_has_prefix(name, "_Z") ? unlimited : 0;
    char *demangled = cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | style);
    /* Rust's suffixes are dropped, which would make a cold part pass for its function. */
    bool hides_part = demangled && g_str_has_suffix(name, ".cold") && !strstr(demangled, ".cold");
    char *result =
        g_strconcat(demangled ? demangled : name, hides_part ? " [clone .cold]" : "", NULL);
    free(demangled);
    return result;
}
