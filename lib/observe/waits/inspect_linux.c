/* SPDX-License-Identifier: MIT */
/* The formats are those of proc(5). */
#include "observe/waits/inspect.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PATH_BYTES = 64,
    STAT_FIELD_OF_STATE = 3,
    STAT_FIELD_OF_CPU = 39
};

static const char *path_of(char path[PATH_BYTES], uint32_t tid, const char *name)
{
    snprintf(path, PATH_BYTES, "/proc/%u/%s", tid, name);
    return path;
}

bool pz_proc_descriptor(uint32_t tid, int fd, char *text, size_t size)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%u/fd/%d", tid, fd);
    ssize_t length = readlink(path, text, size - 1);
    text[length > 0 ? length : 0] = 0;
    return length > 0;
}

FILE *pz_proc_descriptor_info(uint32_t tid, int fd)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%u/fdinfo/%d", tid, fd);
    return fopen(path, "re");
}

DIR *pz_proc_list(uint32_t tid, const char *name)
{
    char path[PATH_BYTES];
    return opendir(path_of(path, tid, name));
}

bool pz_proc_next(DIR *folder, uint32_t *number)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char *end;
        *number = (uint32_t)strtoul(entry->d_name, &end, 10);
        if (!*end)
            return true;
    }
    return false;
}

bool pz_proc_status_of(uint32_t tid, pz_proc_status *status)
{
    char text[1024];
    if (!pz_proc_read(tid, tid, "stat", text, sizeof text))
        return false;
    const char *first = strchr(text, '('), *at = strrchr(text, ')');
    if (!first || !at || strlen(at) < 4)
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(at - first - 1), first + 1);
    status->state = at[2];
    for (int field = STAT_FIELD_OF_STATE; at && field <= STAT_FIELD_OF_CPU; field++)
        at = strchr(at + 1, ' ');
    status->cpu = at ? (uint32_t)strtoul(at, NULL, 10) : 0;
    return at != NULL;
}

pz_queueing pz_proc_queueing(uint32_t tid)
{
    char text[80];
    char *at = pz_proc_read(tid, tid, "schedstat", text, sizeof text) ? strchr(text, ' ') : NULL;
    if (!at)
        return (pz_queueing){0};
    uint64_t ns = strtoull(at, &at, 10);
    return (pz_queueing){ns, strtoull(at, NULL, 10)};
}

typedef struct mapping {
    uint64_t start, end;
    pz_file_place place;
} mapping;

/* "7f00-7f10 r-xp 00026000 fe:01 1234 /lib/libc.so.6" */
static bool next_mapping(FILE *maps, mapping *out)
{
    char line[128], *at;
    if (!maps || !fgets(line, sizeof line, maps))
        return false;
    for (int c = strchr(line, '\n') ? '\n' : 0; c != '\n' && c != EOF;)
        c = getc(maps);
    out->start = strtoull(line, &at, 16);
    out->end = strtoull(at + 1, &at, 16);
    out->place.is_code = at[strlen(" rw")] == 'x';
    out->place.offset = strtoull(at + strlen(" rwxp"), &at, 16);
    out->place.device = strtoull(at, &at, 16) << 32;
    out->place.device |= strtoull(at + 1, &at, 16);
    out->place.inode = strtoull(at, NULL, 10);
    return true;
}

bool pz_proc_place_of(uint32_t tid, uint64_t address, pz_file_place *place)
{
    char path[PATH_BYTES];
    FILE *maps = fopen(path_of(path, tid, "maps"), "re");
    mapping one = {0};
    while (next_mapping(maps, &one) && address >= one.end)
        continue;
    if (maps)
        fclose(maps);
    *place = one.place;
    place->offset += address - one.start;
    return one.start <= address && address < one.end && one.place.device != 0;
}

uint64_t pz_proc_address_of(uint32_t tid, const pz_file_place *place)
{
    char path[PATH_BYTES];
    FILE *maps = fopen(path_of(path, tid, "maps"), "re");
    uint64_t address = 0;
    for (mapping one; !address && next_mapping(maps, &one);)
        if (one.place.device == place->device && one.place.inode == place->inode &&
            one.place.is_code == place->is_code &&
            place->offset - one.place.offset < one.end - one.start)
            address = one.start + (place->offset - one.place.offset);
    if (maps)
        fclose(maps);
    return address;
}
