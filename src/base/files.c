/* SPDX-License-Identifier: MIT */
/* File plumbing that libc leaves to its callers. */
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool pz_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));
        if (got == 0)
            errno = 0;
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

bool pz_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done)));
        if (put < 0)
            return false;
        done += (size_t)put;
    }
    return true;
}

static bool sync_and_close(int fd, int (*sync_call)(int))
{
    if (fd < 0)
        return false;
    bool is_synced = sync_call(fd) == 0;
    int cause = errno;
    close(fd);
    errno = cause;
    return is_synced;
}

bool pz_sync_file(int folder, const char *name)
{
    return sync_and_close(openat(folder, name, O_WRONLY | O_CLOEXEC), fdatasync);
}

bool pz_sync_name(const char *path)
{
    g_autofree char *bare = pz_path_without_end_slash(path);
    g_autofree char *folder = g_path_get_dirname(bare);
    return sync_and_close(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), fsync);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

bool pz_remove_tree(const char *path)
{
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0;
}

char *pz_path_without_end_slash(const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return g_strndup(path, length);
}

pz_status pz_set_aside(const char *path, char **kept, pz_error *err)
{
    g_autofree char *bare = pz_path_without_end_slash(path);
    struct stat info;
    *kept = NULL;
    if (lstat(bare, &info) != 0)
        return PZ_OK;

    if (stat(bare, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "%s is not a file or a folder, so it cannot be replaced", bare);

    g_autofree char *aside = g_strconcat(bare, ".old", NULL);
    for (unsigned number = 2; lstat(aside, &info) == 0; number++) {
        g_free(aside);
        aside = g_strdup_printf("%s.old.%u", bare, number);
    }
    if (rename(bare, aside) != 0)
        return pz_fail_errno(err, "cannot move %s aside", bare);
    *kept = g_steal_pointer(&aside);
    return PZ_OK;
}
