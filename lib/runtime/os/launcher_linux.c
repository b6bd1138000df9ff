/* SPDX-License-Identifier: MIT */
/* os.h on Linux: which ancestor of the process was the first to be given a variable. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/os/os.h"
#include "runtime/os/system_linux.h"
#include "wire/frame.h"

enum {
    ANCESTORS_MAX = 64,
    PARENT_FIELD = 4, /* of /proc/PID/stat, counted from 1 */
    START_FIELD = 22
};

static bool was_started_with(uint64_t pid, const char *entry)
{
    char text[4096];
    size_t matched = 0; /* SIZE_MAX inside an entry that differs */
    bool found = false;

    (void)snprintf(text, sizeof text, "/proc/%d/environ", (int)pid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    for (ssize_t bytes; !found && (bytes = read(file, text, sizeof text)) > 0;) {
        for (ssize_t i = 0; i < bytes && !found; i++) {
            bool same = matched != SIZE_MAX && entry[matched] == text[i];

            found = same && text[i] == 0;
            matched = text[i] == 0 ? 0 : same ? matched + 1 : SIZE_MAX;
        }
    }
    close(file);
    return found;
}

static uint64_t stat_field(uint64_t pid, int number)
{
    char text[1024];

    (void)snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    pz_read_text(text, text, sizeof text);

    /* The second field is a name in brackets, which may have spaces. */
    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t pz_os_launcher(const char *variable)
{
    char text[PATH_MAX + 64];
    const char *value = pz_os_environment(variable);
    uint64_t launcher = 0;
    uint64_t pid = (uint64_t)getppid();

    (void)snprintf(text, sizeof text, "%s=%s", variable, value ? value : "");
    for (int i = 0; i < ANCESTORS_MAX && pid != 0 && was_started_with(pid, text); i++) {
        launcher = pid;
        pid = stat_field(pid, PARENT_FIELD);
    }
    /* With none, it is this process: a script may end by running a program in its own place. */
    launcher = launcher ? launcher : (uint64_t)getpid();

    uint64_t start = stat_field(launcher, START_FIELD);
    size_t bytes = pz_read_text("/proc/sys/kernel/random/boot_id", text, sizeof text);
    return start ? (start << 22 | launcher) ^ (uint64_t)pz_frame_checksum(text, bytes) << 32 : 0;
}
