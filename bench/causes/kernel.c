/* SPDX-License-Identifier: MIT */
/* The call's own thread is too long in the kernel, where an ordinary user gets no samples. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "causes.h"

enum {
    PAGE_BYTES = 4096,
    ARENA_BYTES = 600 << 20
};

static char *arena;
static char buffer[16 << 20];
static int file;

static char *map_small_pages(size_t bytes)
{
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(pages != MAP_FAILED);
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    return pages;
}

static void map_arena(void)
{
    arena = map_small_pages(ARENA_BYTES);
}

static OWN_FRAME void touch_new_pages(bool stalls)
{
    static size_t used;
    for (long end = cpu_time_us() + STALL_US; stalls && cpu_time_us() < end;)
        for (int i = 0; i < 256 && used < ARENA_BYTES; i++, used += PAGE_BYTES)
            arena[used] = 1;
}

static void fill_arena(bool stalls)
{
    if (!stalls)
        return;
    map_arena();
    for (size_t at = 0; at < ARENA_BYTES; at += PAGE_BYTES)
        arena[at] = 1;
}

static OWN_FRAME void release_arena(bool stalls)
{
    if (stalls)
        munmap(arena, ARENA_BYTES);
}

static void fill_arena_once(void)
{
    fill_arena(true);
}

static OWN_FRAME void save_in_background(bool stalls)
{
    for (long end = cpu_time_us() + STALL_US; stalls && cpu_time_us() < end;)
        if (fork() == 0)
            _exit(0);
}

static void reap(bool stalls)
{
    while (!stalls && wait(NULL) > 0) {
    }
}

static void open_random(void)
{
    must((file = open("/dev/urandom", O_RDONLY)) >= 0);
}

static OWN_FRAME void gather_entropy(bool stalls)
{
    must(read(file, buffer, stalls ? sizeof buffer : 16) > 0);
}

static void open_log(void)
{
    must((file = open("journal.log", O_WRONLY | O_CREAT | O_TRUNC, 0600)) >= 0);
}

static OWN_FRAME void dump_state(bool stalls)
{
    for (long end = cpu_time_us() + STALL_US; stalls && cpu_time_us() < end;)
        must(pwrite(file, buffer, sizeof buffer, 0) > 0);
}

static OWN_FRAME void scan_folders(bool stalls)
{
    struct stat status;
    for (long end = cpu_time_us() + (stalls ? STALL_US : USUAL_US); cpu_time_us() < end;)
        for (int i = 0; i < 10; i++)
            stat("/usr/lib/../lib/../share/../lib", &status);
}

static void dirty_log(bool stalls)
{
    for (int i = 0; stalls && i < 4; i++)
        must(pwrite(file, buffer, sizeof buffer, (off_t)(i * sizeof buffer)) > 0);
}

static OWN_FRAME void commit_journal(bool stalls)
{
    if (stalls)
        fsync(file);
}

const cause kernel_causes[] = {
    {"page-faults", "touch_new_pages", touch_new_pages, map_arena},
    {"munmap", "release_arena", release_arena, NULL, fill_arena},
    {"fork", "save_in_background", save_in_background, fill_arena_once, reap},
    {"long-read", "gather_entropy", gather_entropy, open_random},
    {"long-write", "dump_state", dump_state, open_log},
    {"many-system-calls", "scan_folders", scan_folders},
    {"fsync", "commit_journal", commit_journal, open_log, dirty_log},
    {0}};
