/* SPDX-License-Identifier: MIT */
/*
 * One hop of a chain of services. Each line of input is "MS TRACEPARENT": it is passed to the next
 * hop, or with none this one sleeps that long. The answer is the traceparent that the last hop got.
 *
 * usage: server_service ZONE [--same-header] [COMMAND OF THE NEXT HOP]
 */
#include <perfzone/perfzone.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int next_hop = -1;
static int sends_same_header;

/* SERVICE_CLOCK_AHEAD_S stands for a host whose time of day is wrong. */
int __real_clock_gettime(clockid_t clock, struct timespec *now); /* NOLINT */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now); /* NOLINT */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)  /* NOLINT */
{
    int result = __real_clock_gettime(clock, now);
    const char *ahead = clock == CLOCK_REALTIME ? getenv("SERVICE_CLOCK_AHEAD_S") : NULL;
    now->tv_sec += ahead ? strtol(ahead, NULL, 10) : 0;
    return result;
}

static void start_next_hop(const char *command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        exit(1);
    if (fork() == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    next_hop = ends[0];
    if (read(next_hop, (char[16]){0}, 16) <= 0)
        exit(1);
}

static void ask_next_hop(long ms, const char *incoming, char *answer, size_t room)
{
    char outgoing[PZ_TRACEPARENT_BYTES];
    PZ_ZONE("ask");
    dprintf(next_hop, "%ld %s\n", ms,
            sends_same_header ? incoming : pz_trace_propagate(incoming, outgoing));
    if (read(next_hop, answer, room - 1) <= 0)
        exit(1);
}

static void load_row(long ms)
{
    PZ_ZONEF("load_row", "ms=%ld share=%f table=%s", ms, 0.5, "caf\xe9 \"x\"");
    if (ms > 0)
        nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

int main(int argc, char **argv)
{
    char line[256], *header;

    sends_same_header = argc > 2 && strcmp(argv[2], "--same-header") == 0;
    if (argc > 2 + sends_same_header)
        start_next_hop(argv[2 + sends_same_header]);
    dprintf(STDOUT_FILENO, "ready\n");
    while (fgets(line, sizeof line, stdin)) {
        char answer[300] = "";
        long ms = strtol(line, &header, 10);
        header[strcspn(header, "\n")] = '\0';
        pz_zone zone = pz_zone_begin_named(argv[1]);
        pz_status status = pz_trace_context(header);
        if (next_hop >= 0) {
            ask_next_hop(ms, header, answer, sizeof answer);
        } else {
            load_row(ms);
            snprintf(answer, sizeof answer, "%d%s\n", status, header);
        }
        pz_zone_end(zone);
        dprintf(STDOUT_FILENO, "%s", answer);
    }
    close(next_hop);
    wait(NULL);
    return 0;
}
