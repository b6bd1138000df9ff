/* SPDX-License-Identifier: MIT */
/* os.h on Linux: loaded modules. */
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "runtime/os/atomic.h"
#include "runtime/os/notes_linux.h"
#include "runtime/os/os.h"
#include "wire/elf_note.h"

#define FORK_TIMEOUT_NS 1000000000

typedef struct module_walk {
    void (*visit)(const pz_module_record *module, void *context);
    void *context;
} module_walk;

static uint32_t walkers;
static uint32_t forkers;

static void wait_for_zero(uint32_t *count)
{
    uint64_t deadline = pz_os_monotonic_ns() + FORK_TIMEOUT_NS;

    while (pz_load(count) != 0 && pz_os_monotonic_ns() < deadline)
        pz_os_sleep_us(50);
}

void pz_loader_before_fork(void)
{
    pz_add(&forkers, 1U);
    wait_for_zero(&walkers);
}

void pz_loader_after_fork(void)
{
    pz_add(&forkers, -1U);
}

void pz_loader_in_child(void)
{
    walkers = forkers = 0;
}

/* It does nothing during a fork rather than wait, since a fork handler may be the caller. */
static void walk(int (*step)(struct dl_phdr_info *, size_t, void *), void *context)
{
    for (int tries = 0; tries < 100; tries++) {
        pz_add(&walkers, 1U);
        bool clear = pz_add(&forkers, 0U) == 0;
        if (clear)
            dl_iterate_phdr(step, context);
        pz_add(&walkers, -1U);
        if (clear)
            return;
        pz_os_sleep_us(200);
    }
}

pz_bytes pz_note_find(const struct dl_phdr_info *module, const char *owner, uint32_t type)
{
    pz_bytes found = {NULL, 0};

    for (int i = 0; !found.data && i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        pz_bytes notes = {(const uint8_t *)(module->dlpi_addr + segment->p_vaddr),
                          segment->p_memsz};

        if (segment->p_type == PT_NOTE)
            found = pz_elf_note_find(notes, segment->p_align, owner, type);
    }
    return found;
}

/* The C library has no true name for the program, and keeps a relative one as it was given. */
static const char *path_of(const struct dl_phdr_info *module, char *path, size_t path_bytes)
{
    const char *name = module->dlpi_name ? module->dlpi_name : "";

    if (name[0] == 0 || strcmp(name, "/proc/self/exe") == 0) {
        ssize_t bytes = readlink("/proc/thread-self/exe", path, path_bytes - 1);
        if (bytes > 0) {
            path[bytes] = 0;
            return path;
        }
        name = getauxval(AT_EXECFN) ? (const char *)getauxval(AT_EXECFN) : "";
    }
    return strchr(name, '/') && pz_os_absolute_path(name, path, path_bytes) ? path : name;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *context)
{
    const module_walk *caller = context;
    char path[PATH_MAX];
    pz_module_record record = {.format = PZ_MODULE_ELF,
                               .start = UINT64_MAX,
                               .bias = module->dlpi_addr,
                               .build_id = pz_note_find(module, "GNU", NT_GNU_BUILD_ID),
                               .path = path_of(module, path, sizeof path),
                               .debug_path = ""};

    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uint64_t start = module->dlpi_addr + segment->p_vaddr;

        if (segment->p_type != PT_LOAD)
            continue;
        if (start < record.start)
            record.start = start;
        if (start + segment->p_memsz > record.end)
            record.end = start + segment->p_memsz;
    }
    if (record.start < record.end)
        caller->visit(&record, caller->context);
    return 0;
}

void pz_os_each_module(void (*visit)(const pz_module_record *module, void *context), void *context)
{
    walk(visit_module, &(module_walk){visit, context});
}

static int count_changes(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    *(uint64_t *)context = module->dlpi_adds + module->dlpi_subs;
    return 1;
}

uint64_t pz_os_module_changes(void)
{
    uint64_t changes = 0;

    walk(count_changes, &changes);
    return changes;
}

typedef struct self_search {
    bool is_past_program; /* which comes first */
    bool is_permanent;
} self_search;

static int find_self(struct dl_phdr_info *module, size_t size, void *context)
{
    self_search *search = context;
    const ElfW(Dyn) *entry = NULL;
    bool is_self = false;

    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;

        is_self |= segment->p_type == PT_LOAD && (uintptr_t)&walkers - start < segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)start;
    }
    search->is_permanent = is_self && !search->is_past_program;
    for (; is_self && entry && entry->d_tag != DT_NULL; entry++)
        search->is_permanent |= entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE;
    search->is_past_program = true;
    return is_self;
}

bool pz_os_is_permanent(void)
{
    self_search search = {0};

    walk(find_self, &search);
    return search.is_permanent;
}
