/* SPDX-License-Identifier: MIT */
/* The library is found from the command's own place, so an installed tree can be moved. */
#include "cli/record/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/term/terminal.h"
#include "patch/protocol.h"
#include "record/child.h"

char *pz_record_library_path(const char *name)
{
    g_autofree char *command = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(command ? command : "/");
    g_autofree char *relative = g_build_filename(PZ_PRELOAD_FROM_COMMAND, name, NULL);

    return g_canonicalize_filename(relative, folder);
}

/* A path to the library that the loader can take, or NULL after saying why not. */
static char *find_library(const char *name, const char *options)
{
    g_autofree char *path = pz_record_library_path(name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        pz_say("%s %s: %s", options, path, g_strerror(errno));
        return NULL;
    }
    /* LD_PRELOAD has no way to quote these, so the file stays open and goes by its number. */
    if (strpbrk(path, " :$"))
        return g_strdup_printf("/proc/%d/fd/%d", getpid(), fd);
    close(fd);
    return g_steal_pointer(&path);
}

const char *pz_record_interposed(const pz_args *args)
{
    if (!pz_args_has(args, "memory"))
        return pz_args_has(args, "locks") ? "locks" : NULL;
    return pz_args_has(args, "locks") ? "locks,memory" : "memory";
}

static void prepend(GStrv *environment, const char *variable, const char *item)
{
    g_autofree char *list = g_strjoin(":", item, g_environ_getenv(*environment, variable), NULL);
    *environment = g_environ_setenv(*environment, variable, list, TRUE);
}

static bool preload(GStrv *environment, const char *name, const char *options)
{
    g_autofree char *library = find_library(name, options);
    if (!library)
        return false;

    /* Ours comes first, so that it sees the calls to an allocator that the user preloads. */
    prepend(environment, "LD_PRELOAD", library);
    /* AddressSanitizer insists on being first, lest it miss calls; but we pass each one on. */
    prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return true;
}

int pz_record_set_preload(const pz_args *args, GStrv *environment)
{
    const char *wanted = pz_record_interposed(args);
    const char *name =
        pz_args_has(args, "memory") ? "libperfzone-preload-memory.so" : "libperfzone-preload.so";

    if (pz_args_has(args, "function") && !pz_args_has(args, "pid") &&
        !preload(environment, PZ_AGENT_LIBRARY, "--function needs"))
        return PZ_EXIT_RECORD_FAILED;
    if (!wanted)
        return PZ_EXIT_OK;
    if (!preload(environment, name, "--locks and --memory need"))
        return PZ_EXIT_RECORD_FAILED;
    *environment = g_environ_setenv(*environment, "PERFZONE_INTERPOSE", wanted, TRUE);
    return PZ_EXIT_OK;
}
