/* SPDX-License-Identifier: MIT */
/* refuse_perf EPERM|EACCES PROGRAM...: runs a program whose perf_event_open fails that way. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "filter_calls.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    uint32_t error = strcmp(argv[1], "EACCES") == 0 ? EACCES : EPERM;
    if (filter_call(SYS_perf_event_open, SECCOMP_RET_ERRNO | error))
        execv(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
