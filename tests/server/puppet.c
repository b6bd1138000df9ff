/* SPDX-License-Identifier: MIT */
/* A recorded program that does as each line of its input says, and answers each with a line. */
#include <perfzone/perfzone.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 100000,
    BURSTS_A_SECOND = 50
};

static int serial;

static void record_zones(long count)
{
    for (long i = 0; i < count; i++) {
        PZ_ZONEF("work", "serial=%d", serial++);
    }
}

/* Of each ten zones one has arguments, and holds the other nine. */
static void record_at_pace(long zones_a_second, long seconds)
{
    struct timespec next;

    clock_gettime(CLOCK_MONOTONIC, &next);
    for (long burst = 0; burst < seconds * BURSTS_A_SECOND; burst++) {
        for (long i = 0; i < zones_a_second / BURSTS_A_SECOND / 10; i++) {
            PZ_ZONEF("request", "id=%d", serial++);
            for (int j = 0; j < 9; j++) {
                PZ_ZONE("step");
            }
        }
        next.tv_nsec += 1000000000 / BURSTS_A_SECOND;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

static long record_in_child(long count)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0) {
        record_zones(count);
        _exit(pz_flush(TIMEOUT_MS) != PZ_OK || pz_stop() == PZ_ERR_STATE);
    }
    waitpid(child, &status, 0);
    return status;
}

/* As a daemon does. Gives how many bytes then turn up in a pipe that takes the same numbers. */
static long close_descriptors(long count)
{
    int ends[2];
    char bytes[64];

    closefrom(STDERR_FILENO + 1);
    if (pipe(ends) != 0)
        return -1;
    record_zones(count);
    if (pz_flush(TIMEOUT_MS) != PZ_OK || close(ends[1]) != 0)
        return -1;
    return read(ends[0], bytes, sizeof bytes);
}

int main(void)
{
    char line[100], error[512];

    while (fgets(line, sizeof line, stdin)) {
        char *rest = line + strcspn(line, " \n");
        *rest++ = '\0';
        long first = strtol(rest, &rest, 10), second = strtol(rest, NULL, 10), answer = 0;

        if (strcmp(line, "zones") == 0)
            record_zones(first);
        else if (strcmp(line, "pace") == 0)
            record_at_pace(first, second);
        else if (strcmp(line, "fork") == 0)
            answer = record_in_child(first);
        else if (strcmp(line, "daemon") == 0)
            answer = close_descriptors(first);
        else if (strcmp(line, "start") == 0)
            answer = pz_start(&(pz_options){sizeof(pz_options), (uint32_t)first, "puppet", "1.4"});
        else if (strcmp(line, "flush") == 0)
            answer = pz_flush(TIMEOUT_MS);
        else if (strcmp(line, "wait") == 0)
            answer = pz_connection_wait(first ? (uint32_t)first : TIMEOUT_MS);
        else if (strcmp(line, "recording") == 0)
            answer = pz_is_recording() != 0;
        else if (strcmp(line, "state") == 0)
            answer = pz_connection_state();
        else
            return EXIT_FAILURE;
        printf("%ld %s\n", answer, pz_last_error(error, sizeof error));
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
