/* SPDX-License-Identifier: MIT */
/* A file is mapped and its descriptor closed, so it outlasts a rebuild and costs no descriptor. */
#include "observe/code_file.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "wire/elf_note.h"
#include "wire/file_stamp_linux.h"

#define DELETED " (deleted)"

static const void *part(const pz_code_file *file, uint64_t offset, uint64_t bytes)
{
    bool is_within = offset <= file->image.bytes && bytes <= file->image.bytes - offset;
    return is_within && file->image.data ? file->image.data + offset : NULL;
}

static const Elf64_Phdr *segment_at(const pz_code_file *file, size_t index)
{
    const Elf64_Ehdr *header = part(file, 0, sizeof *header);

    if (!header || index >= header->e_phnum || header->e_phoff % sizeof(uint64_t) != 0)
        return NULL;
    return part(file, header->e_phoff + index * sizeof(Elf64_Phdr), sizeof(Elf64_Phdr));
}

static const Elf64_Shdr *section_at(const pz_code_file *file, size_t index)
{
    const Elf64_Ehdr *header = part(file, 0, sizeof *header);

    if (!header || index >= header->e_shnum || header->e_shoff % sizeof(uint64_t) != 0)
        return NULL;
    return part(file, header->e_shoff + index * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
}

static const Elf64_Shdr *section_named(const pz_code_file *file, const char *name)
{
    const Elf64_Ehdr *header = part(file, 0, sizeof *header);
    const Elf64_Shdr *names = header ? section_at(file, header->e_shstrndx) : NULL, *section;

    for (size_t i = 0; names && (section = section_at(file, i)); i++) {
        const char *text = part(file, names->sh_offset + section->sh_name, strlen(name) + 1);
        if (text && memcmp(text, name, strlen(name) + 1) == 0)
            return section;
    }
    return NULL;
}

static pz_bytes find_build_id(const pz_code_file *file)
{
    const Elf64_Phdr *segment;

    for (size_t i = 0; (segment = segment_at(file, i)); i++) {
        const uint8_t *notes = part(file, segment->p_offset, segment->p_filesz);
        pz_bytes id = {0};
        if (notes && segment->p_type == PT_NOTE)
            id = pz_elf_note_find((pz_bytes){notes, segment->p_filesz}, segment->p_align, "GNU",
                                  NT_GNU_BUILD_ID);
        if (id.data)
            return id;
    }
    return (pz_bytes){0};
}

static bool map_image(pz_code_file *file, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;
    void *image = MAP_FAILED;

    /* Writable, since libelf changes the header of a section that it decompresses. */
    if (fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_ino == file->inode &&
        info.st_size > EI_NIDENT)
        image = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (fd >= 0)
        close(fd);
    if (image == MAP_FAILED)
        return false;
    if (memcmp(image, ELFMAG, SELFMAG) != 0 || ((uint8_t *)image)[EI_CLASS] != ELFCLASS64) {
        munmap(image, (size_t)info.st_size);
        return false;
    }
    file->image = (pz_bytes){image, (size_t)info.st_size};
    file->stamp = pz_file_stamp(&info);
    return true;
}

/* Every 64-bit process has the same one. */
static void copy_own_vdso(pz_code_file *file)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t bytes = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;
    void *image = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    file->is_vdso = true;
    if (header && image != MAP_FAILED)
        file->image = (pz_bytes){memcpy(image, header, bytes), bytes};
}

static void find_image(pz_code_file *file, uint32_t pid)
{
    char other[4200];

    if (map_image(file, file->path))
        return;
    /* The process may have another root, or its program may have been deleted. */
    (void)snprintf(other, sizeof other, "/proc/%u/root%.4096s", pid, file->path);
    if (map_image(file, other))
        return;
    (void)snprintf(other, sizeof other, "/proc/%u/exe", pid);
    if (!map_image(file, other))
        file->stamp = PZ_FILE_STAMP_GONE;
}

static void drop_image(pz_code_file *file)
{
    if (file->dwarf)
        pz_libdw()->dwarf_end(file->dwarf);
    if (file->rules)
        pz_libdw()->dwarf_cfi_end(file->rules);
    if (file->elf)
        pz_libdw()->elf_end(file->elf);
    if (file->image.data)
        munmap((void *)file->image.data, file->image.bytes);
    free(file->functions);
    file->image = file->build_id = (pz_bytes){0};
    file->dwarf = NULL, file->rules = NULL, file->elf = NULL, file->functions = NULL;
    file->function_count = 0;
}

/* `cp` writes into the old file, and reading a mapping past a file's new end is a signal. */
static bool is_readable(pz_code_file *file)
{
    struct stat info;

    if (file->needs_check && file->image.data && !file->is_vdso && stat(file->path, &info) == 0 &&
        info.st_ino == file->inode && pz_file_stamp(&info) != file->stamp)
        drop_image(file);
    file->needs_check = false;
    return file->image.data != NULL;
}

void pz_code_files_doubt(pz_code_file *list)
{
    for (; list; list = list->next)
        list->needs_check = true;
}

pz_code_file *pz_code_file_open(pz_code_file **list, uint32_t pid, const char *path, uint64_t inode)
{
    bool is_vdso = strcmp(path, "[vdso]") == 0;
    size_t length = strlen(path);

    if (!is_vdso && (path[0] != '/' || inode == 0 || strncmp(path, "/memfd:", 7) == 0 ||
                     strncmp(path, "/dev/zero", 9) == 0))
        return NULL;
    if (length > strlen(DELETED) && strcmp(path + length - strlen(DELETED), DELETED) == 0)
        length -= strlen(DELETED);
    for (pz_code_file *file = *list; file; file = file->next) {
        if (file->inode == inode && strncmp(file->path, path, length) == 0 && !file->path[length] &&
            is_readable(file)) {
            file->references++;
            return file;
        }
    }

    pz_code_file *file = calloc(1, sizeof *file + length + 1);
    if (!file)
        return NULL;
    *file = (pz_code_file){.next = *list, .link = list, .references = 1, .inode = inode};
    memcpy(file->path, path, length);
    file->path[length] = 0;
    if (file->next)
        file->next->link = &file->next;
    *list = file;
    if (is_vdso)
        copy_own_vdso(file);
    else
        find_image(file, pid);
    file->build_id = find_build_id(file);
    return file;
}

void pz_code_file_release(pz_code_file *file)
{
    if (!file || --file->references > 0)
        return;
    *file->link = file->next;
    if (file->next)
        file->next->link = file->link;
    drop_image(file);
    free(file);
}

pz_bytes pz_code_file_build_id(pz_code_file *file)
{
    return is_readable(file) ? file->build_id : (pz_bytes){0};
}

uint64_t pz_code_file_bias(pz_code_file *file, uint64_t address, uint64_t offset)
{
    const Elf64_Phdr *segment;

    for (size_t i = 0; is_readable(file) && (segment = segment_at(file, i)); i++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            offset < segment->p_offset + segment->p_filesz)
            return address - offset - (segment->p_vaddr - segment->p_offset);
    }
    return address - offset;
}

uint64_t pz_code_file_export(pz_code_file *file, const char *name)
{
    const Elf64_Shdr *table = is_readable(file) ? section_named(file, ".dynsym") : NULL;
    const Elf64_Shdr *names = table ? section_at(file, table->sh_link) : NULL;
    const Elf64_Sym *symbols = names && table->sh_offset % sizeof(uint64_t) == 0
                                   ? part(file, table->sh_offset, table->sh_size)
                                   : NULL;
    size_t bytes = strlen(name) + 1;

    for (size_t i = 0; symbols && i < table->sh_size / sizeof *symbols; i++) {
        const char *text = part(file, names->sh_offset + symbols[i].st_name, bytes);
        if (symbols[i].st_shndx != SHN_UNDEF && text && memcmp(text, name, bytes) == 0)
            return symbols[i].st_value;
    }
    return 0;
}

const uint8_t *pz_code_file_bytes(pz_code_file *file, uint64_t address, size_t bytes)
{
    const Elf64_Phdr *segment;

    for (size_t i = 0; is_readable(file) && (segment = segment_at(file, i)); i++) {
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
            bytes <= segment->p_filesz - within)
            return part(file, segment->p_offset + within, bytes);
    }
    return NULL;
}

static void seek_rules(pz_code_file *file, const pz_libdw_calls *libdw)
{
    file->has_sought_rules = true;
    file->elf = libdw->elf_memory((char *)file->image.data, file->image.bytes);
    file->rules = file->elf ? libdw->dwarf_getcfi_elf(file->elf) : NULL;
}

struct Dwarf_Frame_s *pz_code_file_rules(pz_code_file *file, uint64_t address)
{
    const pz_libdw_calls *libdw = pz_libdw();
    struct Dwarf_Frame_s *frame = NULL;

    if (!libdw || !is_readable(file))
        return NULL;
    if (!file->has_sought_rules)
        seek_rules(file, libdw);
    if (file->rules && libdw->dwarf_cfi_addrframe(file->rules, address, &frame) == 0)
        return frame;

    /* Go, and C built with no unwind tables, have the same in .debug_frame. */
    if (!file->has_sought_dwarf && file->elf && section_named(file, ".debug_frame"))
        file->dwarf = libdw->dwarf_begin_elf(file->elf, 0, NULL);
    file->has_sought_dwarf = true;
    struct Dwarf_CFI_s *debug_rules = file->dwarf ? libdw->dwarf_getcfi(file->dwarf) : NULL;
    return debug_rules && libdw->dwarf_cfi_addrframe(debug_rules, address, &frame) == 0 ? frame
                                                                                        : NULL;
}

/* Compilers write an entry's range as a 32-bit offset and size. Gives the count. */
static size_t list_functions(const uint8_t *entries, const Elf64_Shdr *section, pz_code_range *out)
{
    struct {
        uint32_t bytes, common_entry;
        int32_t start;
        uint32_t code_bytes;
    } entry;
    size_t count = 0;

    for (uint64_t at = 0; at + sizeof entry <= section->sh_size; at += 4 + (uint64_t)entry.bytes) {
        memcpy(&entry, entries + at, sizeof entry);
        if (entry.bytes == 0 || entry.common_entry == 0)
            continue;
        uint64_t start = section->sh_addr + at + 8 + (uint64_t)(int64_t)entry.start;
        if (out)
            out[count] = (pz_code_range){start, start + entry.code_bytes};
        count++;
    }
    return count;
}

static int compare_starts(const void *left, const void *right)
{
    const pz_code_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_with_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const pz_code_range *range = element;
    return (address >= range->end) - (address < range->start);
}

static void index_functions(pz_code_file *file)
{
    const Elf64_Shdr *section = section_named(file, ".eh_frame");
    const uint8_t *entries = section ? part(file, section->sh_offset, section->sh_size) : NULL;
    size_t count = entries ? list_functions(entries, section, NULL) : 0;

    file->functions = calloc(count + 1, sizeof *file->functions);
    if (!file->functions || count == 0)
        return;
    file->function_count = list_functions(entries, section, file->functions);
    qsort(file->functions, count, sizeof *file->functions, compare_starts);
}

pz_code_range pz_code_file_function(pz_code_file *file, uint64_t address)
{
    if (is_readable(file) && !file->functions)
        index_functions(file);

    const pz_code_range *found = NULL;
    if (file->function_count > 0)
        found = bsearch(&address, file->functions, file->function_count, sizeof *found,
                        compare_with_address);
    return found ? *found : (pz_code_range){0};
}
