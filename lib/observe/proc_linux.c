/* SPDX-License-Identifier: MIT */
/* Files are read through a thread's own folder, which works after the main thread has exited. */
#include "observe/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_file(uint32_t pid, uint32_t tid, const char *name)
{
    char path[96];

    (void)snprintf(path, sizeof path, "/proc/%u/task/%u/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

size_t pz_proc_read(uint32_t pid, uint32_t tid, const char *name, char *text, size_t text_bytes)
{
    int fd = open_file(pid, tid, name);
    ssize_t bytes = fd < 0 ? 0 : read(fd, text, text_bytes - 1);

    if (fd >= 0)
        close(fd);
    bytes = bytes < 0 ? 0 : bytes;
    text[bytes] = 0;
    return (size_t)bytes;
}

uint64_t pz_proc_stat_field(uint32_t pid, uint32_t tid, int field)
{
    char text[1024];

    pz_proc_read(pid, tid, "stat", text, sizeof text);
    /* The second field is the name, in brackets, and may hold anything. */
    const char *at = strrchr(text, ')');
    for (int passed = 2; at && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

void pz_proc_each_thread(uint32_t pid, void (*visit)(void *context, uint32_t tid), void *context)
{
    char path[32];

    (void)snprintf(path, sizeof path, "/proc/%u/task", pid);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] != '.')
            visit(context, (uint32_t)strtoul(entry->d_name, NULL, 10));
    }
    if (folder)
        closedir(folder);
}

/* A line is "START-END r-xp OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_mapping(char *line, pz_code_mapping *mapping)
{
    char *at = line;

    mapping->range.start = strtoull(at, &at, 16);
    if (*at != '-')
        return false;
    mapping->range.end = strtoull(at + 1, &at, 16);
    if (strlen(at) < 6 || at[3] != 'x')
        return false;
    mapping->offset = strtoull(at + 5, &at, 16);
    if (!*at || !(at = strchr(at + 1, ' ')))
        return false;
    mapping->inode = strtoull(at, &at, 10);
    at[strcspn(at, "\n")] = 0;
    mapping->path = at + strspn(at, " ");
    return true;
}

void pz_proc_each_mapping(uint32_t pid, uint32_t tid,
                          void (*visit)(void *context, const pz_code_mapping *mapping),
                          void *context)
{
    int fd = open_file(pid, tid, "maps");
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    char line[4352];
    pz_code_mapping mapping;

    while (file && fgets(line, sizeof line, file)) {
        if (parse_mapping(line, &mapping))
            visit(context, &mapping);
    }
    if (file)
        (void)fclose(file);
    else if (fd >= 0)
        close(fd);
}
