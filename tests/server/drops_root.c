/* SPDX-License-Identifier: MIT */
/* A daemon that drops root before anything else, and then forks a worker. */
#include <perfzone/perfzone.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

int main(void)
{
    if (setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
        return 1;
    if (fork() == 0) {
        PZ_ZONE("worker");
        return 0;
    }
    PZ_ZONE("master");
    return wait(NULL) < 0;
}
