/* SPDX-License-Identifier: MIT */
/* A module's code is made writable a whole segment at a time, which leaves its mappings as they
 * were. */
#include "patch/areas.h"

#include <link.h>
#include <linux/membarrier.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "patch/hook.h"

#define AREAS_MAX 4096
#define REACH_BYTES ((int64_t)INT32_MAX - 65536)
#define SEARCH_STEP_BYTES (INT64_C(1) << 20)
#define CACHE_LINE_BYTES 64
#define PAGE_BYTES 4096

static pz_area areas[AREAS_MAX];
static size_t area_count;

static bool reaches(int64_t address, int64_t bytes, int64_t start, int64_t end)
{
    return end - address < REACH_BYTES && address + bytes - start < REACH_BYTES;
}

/* The kernel takes the hint if it can, and otherwise chooses a place among the libraries. */
static uint8_t *map_at(int64_t hint, int64_t bytes, int64_t start, int64_t end)
{
    uint8_t *memory = mmap((void *)hint, (size_t)bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    if (reaches((int64_t)memory, bytes, start, end))
        return memory;
    munmap(memory, (size_t)bytes);
    return NULL;
}

/* Below the module if that can be: a program's heap grows from its end. */
static uint8_t *map_near(int64_t bytes, int64_t start, int64_t end)
{
    int64_t page = start & -PAGE_BYTES;
    uint8_t *memory = NULL;

    for (int64_t at = page - bytes; !memory && at > 65536 && reaches(at, bytes, start, end);
         at -= SEARCH_STEP_BYTES)
        memory = map_at(at, bytes, start, end);
    for (int64_t at = page + (REACH_BYTES & -PAGE_BYTES) - bytes; !memory && at > end;
         at -= SEARCH_STEP_BYTES)
        memory = map_at(at, bytes, start, end);
    return memory;
}

pz_area *pz_area_get(const pz_area_offer *offer, uint64_t start, uint64_t end, uint64_t bias)
{
    pz_area *empty = area_count < AREAS_MAX ? &areas[area_count] : NULL;

    for (pz_area *area = areas; area < areas + area_count; area++) {
        if (!area->memory)
            empty = area;
        else if (area->module_start == start && memcmp(&area->offer, offer, sizeof *offer) == 0)
            return area;
    }

    uint8_t *memory = empty ? map_near((int64_t)offer->bytes, (int64_t)start, (int64_t)end) : NULL;
    if (!memory)
        return NULL;
    area_count += empty == &areas[area_count];
    *empty = (pz_area){memory, *offer, start, bias};
    return empty;
}

static void synchronise_cores(void)
{
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
}

static void store_pair(uint8_t *code, const uint8_t *bytes)
{
    uint16_t pair = (uint16_t)(bytes[0] | bytes[1] << 8);
    __asm__ __volatile__("xchgw %0, (%1)" : "+r"(pair) : "r"(code) : "memory");
}

/*
 * A thread that fetches these bytes meanwhile gets all the old or all the new ones. Across two
 * cache lines it is held in a jump to itself until the rest is in place.
 */
static void store_code(uint8_t *code, const uint8_t *bytes, size_t count)
{
    size_t within = (uintptr_t)code % CACHE_LINE_BYTES;
    uint64_t word;

    if (within + count > CACHE_LINE_BYTES) {
        store_pair(code, (const uint8_t[]){0xeb, 0xfe});
        synchronise_cores();
        for (size_t i = 2; i < count; i++)
            ((volatile uint8_t *)code)[i] = bytes[i];
        synchronise_cores();
        store_pair(code, bytes);
        return;
    }

    size_t before = within + sizeof word > CACHE_LINE_BYTES ? within % sizeof word : 0;
    memcpy(&word, code - before, sizeof word);
    memcpy((uint8_t *)&word + before, bytes, count);
    __asm__ __volatile__("xchgq %0, (%1)" : "+r"(word) : "r"(code - before) : "memory");
}

static int protect(const pz_patch *patch, int protection)
{
    return mprotect((void *)patch->segment_start, patch->segment_end - patch->segment_start,
                    protection | PROT_READ | PROT_EXEC) == 0
               ? 0
               : errno;
}

typedef enum change {
    ONLY_CHECK,
    PUT_IN,
    TAKE_OUT
} change;

/*
 * Bytes that somebody else has changed, as a debugger does, are left alone. So is a jump in
 * padding, which a thread may be about to take.
 */
static int change_module(const pz_area *area, change what)
{
    const pz_patch *patches = (const pz_patch *)(area->memory + area->offer.code_bytes);
    size_t count = area->offer.patch_count;
    const pz_patch *open = NULL;
    bool has_skipped = false;

    for (size_t i = 0; i < count; i++) {
        const pz_patch *patch = &patches[i];
        const uint8_t *from = what == TAKE_OUT ? patch->patched : patch->original;

        if (!open || open->segment_start != patch->segment_start) {
            if (open)
                protect(open, 0);
            int error = protect(open = patch, PROT_WRITE);
            if (error != 0)
                return error;
        }
        if (what == ONLY_CHECK || (what == TAKE_OUT && patch->is_padding))
            continue;
        if (memcmp((void *)patch->address, from, patch->bytes) == 0)
            store_code((uint8_t *)patch->address,
                       what == TAKE_OUT ? patch->original : patch->patched, patch->bytes);
        else if (what == PUT_IN)
            i += patch->is_padding, has_skipped = true;
    }
    if (open)
        protect(open, 0);
    return has_skipped ? EBUSY : 0;
}

typedef struct job {
    pz_area *area;
    change what;
    int error;
} job;

static bool is_module_of(const pz_area *area, const struct dl_phdr_info *module)
{
    const pz_patch *patch = (const pz_patch *)(area->memory + area->offer.code_bytes);

    for (int i = 0; area->module_bias == module->dlpi_addr && i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uint64_t start = module->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            start - patch->segment_start < PAGE_BYTES &&
            patch->segment_end - (start + segment->p_filesz) < PAGE_BYTES)
            return true;
    }
    return false;
}

static int do_job(struct dl_phdr_info *module, size_t size, void *context)
{
    job *j = context;

    (void)size;
    if (!is_module_of(j->area, module))
        return 0;
    j->area->is_active = true;
    j->error = change_module(j->area, j->what);
    return 1;
}

/* The loader's lock keeps the module from being unloaded meanwhile. It may have gone already. */
static int change_if_loaded(pz_area *area, change what)
{
    job j = {area, what};

    dl_iterate_phdr(do_job, &j);
    return j.error;
}

int pz_area_activate(pz_area *area, bool write)
{
    if (!area->is_filled &&
        mprotect(area->memory, area->offer.code_bytes, PROT_READ | PROT_EXEC) != 0)
        return errno;
    area->is_filled = true;
    return change_if_loaded(area, write ? PUT_IN : ONLY_CHECK);
}

void pz_areas_forget(uint64_t module_start)
{
    for (pz_area *area = areas; area < areas + area_count; area++) {
        if (area->memory && area->module_start == module_start) {
            munmap(area->memory, area->offer.bytes);
            *area = (pz_area){0};
        }
    }
}

void pz_areas_deactivate(bool is_alone)
{
    for (pz_area *area = areas; area < areas + area_count; area++) {
        /* In a fork child the loader's lock may be held for good. */
        if (area->is_active && is_alone)
            change_module(area, TAKE_OUT);
        else if (area->is_active)
            change_if_loaded(area, TAKE_OUT);
        area->is_active = false;
    }
}
