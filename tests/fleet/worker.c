/* SPDX-License-Identifier: MIT */
/*
 * A service to label. Each line of its input, "COUNT COMMAND", makes that many requests, as zones
 * and as async spans, and is answered once they are flushed. With an argument, it makes so many a
 * second until its input ends, and prints how many it made. A request has an id, and nine steps
 * inside it.
 */
#include <perfzone/perfzone.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TIMEOUT_MS = 100000,
    BURST_MS = 20,
    STEPS = 9
};

static long served;

static void serve(long count, const char *command)
{
    for (long i = 0; i < count; i++) {
        PZ_ZONEF("request", "cmd=%s id=%ld", command, served);
        served++;
        for (int step = 0; step < STEPS; step++) {
            PZ_ZONE("step");
        }
    }
}

int main(int argc, char **argv)
{
    char line[1000], *command;
    if (argc > 1) {
        long burst = strtol(argv[1], NULL, 10) * BURST_MS / 1000;
        while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, BURST_MS) == 0) {
            serve(burst - burst / 4, "get");
            serve(burst / 4, "set");
        }
        printf("%ld\n", served);
        return pz_flush(TIMEOUT_MS) != PZ_OK;
    }
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        long count = strtol(line, &command, 10);
        for (long id = 0; id < count; id++) {
            PZ_ASYNC_BEGIN("flight", id);
            PZ_ASYNC_END("flight", id);
        }
        serve(count, command + (*command == ' '));
        printf("%d\n", pz_flush(TIMEOUT_MS));
        fflush(stdout);
    }
    return 0;
}
