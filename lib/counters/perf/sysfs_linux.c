/* SPDX-License-Identifier: MIT */
/* Reading settings and finding PMUs under /sys and /proc. */
#include "counters/perf/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PATH_BYTES = 1024
};

static const char *system_root = "";

void pz_sysfs_set_root(const char *root)
{
    system_root = root ? root : "";
}

const char *pz_sysfs_root(void)
{
    return system_root;
}

static int open_under_root(int flags, const char *format, va_list arguments)
{
    char path[PATH_BYTES];
    size_t used = (size_t)snprintf(path, sizeof path, "%s", system_root);

    if (used >= sizeof path ||
        used + (size_t)vsnprintf(path + used, sizeof path - used, format, arguments) >=
            sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return open(path, flags | O_RDONLY | O_CLOEXEC);
}

static bool read_text(char *text, size_t size, const char *format, va_list arguments)
{
    int fd = open_under_root(0, format, arguments);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    if (length < 0)
        return false;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return true;
}

bool pz_sysfs_text(char *text, size_t size, const char *path, ...)
{
    va_list arguments;
    va_start(arguments, path);
    bool found = read_text(text, size, path, arguments);
    va_end(arguments);
    return found;
}

int64_t pz_sysfs_number(int64_t fallback, const char *path, ...)
{
    char text[32], *end = text;
    va_list arguments;
    va_start(arguments, path);
    int64_t number = read_text(text, sizeof text, path, arguments) ? strtoll(text, &end, 0) : 0;
    va_end(arguments);
    return end == text ? fallback : number;
}

bool pz_sysfs_visit(pz_sysfs_visitor visit, void *context, const char *path, ...)
{
    va_list arguments;
    va_start(arguments, path);
    int fd = open_under_root(O_DIRECTORY, path, arguments);
    va_end(arguments);
    if (fd < 0)
        return false;
    DIR *directory = fdopendir(fd);
    if (!directory) {
        close(fd);
        return false;
    }

    bool stopped = false;
    for (const struct dirent *entry; !stopped && (entry = readdir(directory));)
        stopped = !strchr(entry->d_name, '.') && visit(context, entry->d_name);
    closedir(directory);
    return stopped;
}

bool pz_pmu_find(const char *name, pz_pmu *pmu)
{
    size_t length = strlen(name);
    if (length >= sizeof pmu->name || strchr(name, '.'))
        return false;
    int64_t type = pz_sysfs_number(-1, PZ_PMU_DIRECTORY "/%s/type", name);
    if (type < 0)
        return false;
    memcpy(pmu->name, name, length + 1);
    pmu->type = (uint32_t)type;
    return true;
}

/* As perf decides it: a core's PMU is called "cpu", or lists the CPUs that it serves. */
static bool add_if_core(void *context, const char *name)
{
    pz_core_pmus *cores = context;
    char cpus[8];
    pz_pmu pmu;

    bool is_core = strcmp(name, "cpu") == 0 ||
                   pz_sysfs_text(cpus, sizeof cpus, PZ_PMU_DIRECTORY "/%s/cpus", name);
    if (!is_core || !pz_pmu_find(name, &pmu))
        return false;
    unsigned place = cores->count++;
    for (; place > 0 && cores->kinds[place - 1].type > pmu.type; place--)
        cores->kinds[place] = cores->kinds[place - 1];
    cores->kinds[place] = pmu;
    return cores->count == PZ_CORE_KINDS_MAX;
}

void pz_core_pmus_find(pz_core_pmus *cores)
{
    cores->count = 0;
    pz_sysfs_visit(add_if_core, cores, PZ_PMU_DIRECTORY);
}

const char *pz_tracefs_find(void)
{
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    int cause = ENOENT;

    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char text[8];
        if (pz_sysfs_text(text, sizeof text, "%s/events/header_page", places[i]))
            return places[i];
        if (errno == EACCES)
            cause = EACCES;
    }
    errno = cause;
    return NULL;
}
