/* SPDX-License-Identifier: MIT */
/* The library is found from the command's own place, so an installed tree can be moved. */
#include "cli/record_preload.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/record_child.h"
#include "cli/terminal.h"

/* A path to the library that the loader can take, or NULL after saying why not. */
static char *find_library(void)
{
    g_autofree char *command = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(command ? command : "/");
    g_autofree char *path = g_canonicalize_filename(PZ_PRELOAD_FROM_COMMAND, folder);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        pz_say("--locks and --memory need %s: %s", path, g_strerror(errno));
        return NULL;
    }
    /* LD_PRELOAD has no way to quote these, so the file stays open and goes by its number. */
    if (strpbrk(path, " :$"))
        return g_strdup_printf("/proc/%d/fd/%d", getpid(), fd);
    close(fd);
    return g_steal_pointer(&path);
}

int pz_record_set_preload(const pz_args *args, GStrv *environment)
{
    bool locks = pz_args_has(args, "locks"), memory = pz_args_has(args, "memory");
    if (!locks && !memory)
        return PZ_EXIT_OK;
    g_autofree char *library = find_library();
    if (!library)
        return PZ_EXIT_RECORD_FAILED;

    /* Ours comes first, so that it sees the calls to an allocator that the user preloads. */
    g_autofree char *preloaded =
        g_strjoin(":", library, g_environ_getenv(*environment, "LD_PRELOAD"), NULL);
    const char *wanted = !locks ? "memory" : memory ? "locks,memory" : "locks";
    *environment = g_environ_setenv(*environment, "LD_PRELOAD", preloaded, TRUE);
    *environment = g_environ_setenv(*environment, "PERFZONE_INTERPOSE", wanted, TRUE);
    return PZ_EXIT_OK;
}
