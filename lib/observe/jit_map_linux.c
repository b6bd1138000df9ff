/* SPDX-License-Identifier: MIT */
/* The file only grows, so each look reads what is new. */
#include "observe/jit_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FUNCTIONS_MAX = 1 << 18,
    NAME_MAX_BYTES = 1024,
    READ_BYTES = 16384
};

/* The first that ends after `address`. */
static size_t place_of(const pz_jit_map *map, uint64_t address)
{
    size_t low = 0;

    for (size_t high = map->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (map->functions[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(pz_jit_map *map)
{
    if (map->count < map->capacity)
        return true;

    size_t capacity = map->capacity ? 2 * map->capacity : 256;
    void *grown = capacity <= FUNCTIONS_MAX
                      ? realloc(map->functions, capacity * sizeof *map->functions)
                      : NULL;
    if (grown) {
        map->functions = grown;
        map->capacity = capacity;
    }
    return grown != NULL;
}

static void add_line(pz_jit_map *map, char *line)
{
    uint64_t start = strtoull(line, &line, 16), end = start + strtoull(line, &line, 16);
    if (end <= start || *line != ' ' || !make_room(map))
        return;
    line[strcspn(line, "\r")] = 0;
    char *name = strndup(line + 1, NAME_MAX_BYTES);
    if (!name)
        return;

    size_t first = place_of(map, start), last = first;
    while (last < map->count && map->functions[last].range.start < end)
        free(map->functions[last++].name);
    memmove(map->functions + first + 1, map->functions + last,
            (map->count - last) * sizeof *map->functions);
    map->count += 1 + first - last;
    map->functions[first] = (pz_jit_function){{start, end}, name};
}

/* Anyone can write in /tmp, so the file counts only if the process's user made it. */
static int open_map(uint32_t pid, uint64_t *bytes)
{
    char path[48];
    struct stat file, process;

    (void)snprintf(path, sizeof path, "/proc/%u", pid);
    uid_t user = stat(path, &process) == 0 ? process.st_uid : geteuid();
    (void)snprintf(path, sizeof path, "/tmp/perf-%u.map", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
        (file.st_uid == user || file.st_uid == geteuid())) {
        *bytes = (uint64_t)file.st_size;
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

static void read_on(pz_jit_map *map, uint32_t pid)
{
    uint64_t file_bytes = 0;
    int fd = open_map(pid, &file_bytes);
    char text[READ_BYTES];

    if (fd < 0)
        return;
    if (file_bytes < map->read_bytes)
        pz_jit_map_clear(map);
    for (ssize_t bytes; (bytes = pread(fd, text, sizeof text, (off_t)map->read_bytes)) > 0;) {
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + bytes - line))); line = end + 1) {
            *end = 0;
            add_line(map, line);
        }
        /* A last line with no end is still being written. */
        if (line == text && bytes < READ_BYTES)
            break;
        map->read_bytes += line == text ? READ_BYTES : (uint64_t)(line - text);
    }
    close(fd);
}

pz_jit_function *pz_jit_map_find(pz_jit_map *map, uint32_t pid, uint64_t address)
{
    if (!map->is_current)
        read_on(map, pid);
    map->is_current = true;

    size_t place = place_of(map, address);
    return place < map->count && map->functions[place].range.start <= address
               ? &map->functions[place]
               : NULL;
}

void pz_jit_map_clear(pz_jit_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        free(map->functions[i].name);
    free(map->functions);
    *map = (pz_jit_map){0};
}
