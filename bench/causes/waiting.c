/* SPDX-License-Identifier: MIT */
/* The call's own thread waits for time to pass, for what is not recorded, or for a CPU. */
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "causes.h"

static int ends[2];

static void open_pipe(void)
{
    must(pipe(ends) == 0);
}

static OWN_FRAME void back_off(bool stalls)
{
    if (stalls)
        usleep(STALL_US);
}

static OWN_FRAME void retry_until_ready(bool stalls)
{
    for (int i = 0; stalls && i < STALL_US / 200; i++)
        usleep(150);
}

static OWN_FRAME void await_heartbeat(bool stalls)
{
    poll(&(struct pollfd){ends[0], POLLIN}, 1, stalls ? STALL_US / 1000 : 0);
}

static OWN_FRAME void await_lease(bool stalls)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    struct timespec due;
    clock_gettime(CLOCK_REALTIME, &due);
    due.tv_nsec += STALL_US * 1000L;
    due = (struct timespec){due.tv_sec + due.tv_nsec / 1000000000, due.tv_nsec % 1000000000};
    pthread_mutex_lock(&lock);
    if (stalls)
        pthread_cond_timedwait(&never, &lock, &due);
    pthread_mutex_unlock(&lock);
}

/* The benchmark's script is the peer, on the local port that it names. */
static void connect_to_database(void)
{
    const char *port = getenv("PLANTED_PEER_PORT");
    struct sockaddr_in peer = {
        AF_INET, htons(port ? (uint16_t)strtol(port, NULL, 10) : 0), {htonl(INADDR_LOOPBACK)}};
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    must(port && connect(ends[0], (struct sockaddr *)&peer, sizeof peer) == 0);
}

static OWN_FRAME void query_database(bool stalls)
{
    if (!stalls)
        return;
    send_flag(ends[0], true);
    receive_flag(ends[0]);
}

static OWN_FRAME void run_hook(bool stalls)
{
    pid_t child = stalls ? fork() : -1;
    if (child == 0)
        _exit(execlp("sleep", "sleep", "0.03", (char *)NULL));
    if (child > 0)
        waitpid(child, NULL, 0);
}

WORK(render_thumbnail)

static OWN_FRAME void convert_in_child(bool stalls)
{
    pid_t child = stalls ? fork() : -1;
    if (child == 0) {
        render_thumbnail(true);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

WORK(encode_video)

static cpu_set_t one_cpu;

static void hog(void)
{
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    while (receive_flag(ends[0]))
        encode_video(true);
}

static void start_hog(void)
{
    cpu_set_t others;
    int cpu = sched_getcpu();
    CPU_SET(cpu, &one_cpu);
    /* The bystanders inherit this. On the call's CPU they would be causes too. */
    sched_getaffinity(0, sizeof others, &others);
    CPU_CLR(cpu, &others);
    sched_setaffinity(0, sizeof others, &others);
    open_pipe();
    start_thread("encoder", hog);
}

/* Once the bystanders have started, so that they keep their own priority and CPUs. */
static void give_way(bool stalls)
{
    static bool is_done;
    (void)stalls;
    if (!is_done) {
        sched_setaffinity(0, sizeof one_cpu, &one_cpu);
        sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    }
    is_done = true;
}

static void wake_hog(bool stalls)
{
    if (stalls)
        send_flag(ends[1], true);
    compute(USUAL_US);
}

const cause waiting_causes[] = {
    {"sleep", "back_off", back_off},
    {"many-short-sleeps", "retry_until_ready", retry_until_ready},
    {"poll-timeout", "await_heartbeat", await_heartbeat, open_pipe},
    {"condition-timeout", "await_lease", await_lease},
    {"remote-peer", "127\\.0\\.0\\.1:.*query_database", query_database, connect_to_database},
    {"command", "run_hook", run_hook},
    {"child-process", "render_thumbnail", convert_in_child},
    {"cpu-hog", "encode_video", wake_hog, start_hog, give_way},
    {0}};
