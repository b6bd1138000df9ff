/* SPDX-License-Identifier: MIT */
/* The call hands work to another thread or process, and waits for the answer. */
#include <arpa/inet.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "causes.h"

WORK(compress_block)
WORK(compact_tables)

static OWN_FRAME void throttle_upload(bool stalls)
{
    if (stalls)
        usleep(STALL_US);
}

/* Holds one job at a time. */
typedef struct mailbox {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_full, stalls;
} mailbox;

#define MAILBOX                                                                                    \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER                                        \
    }
static mailbox jobs = MAILBOX, results = MAILBOX;

static void put(mailbox *box, bool stalls)
{
    pthread_mutex_lock(&box->lock);
    while (box->is_full)
        pthread_cond_wait(&box->changed, &box->lock);
    box->is_full = true;
    box->stalls = stalls;
    pthread_cond_broadcast(&box->changed);
    pthread_mutex_unlock(&box->lock);
}

static bool take(mailbox *box)
{
    pthread_mutex_lock(&box->lock);
    while (!box->is_full)
        pthread_cond_wait(&box->changed, &box->lock);
    bool stalls = box->stalls;
    box->is_full = false;
    pthread_cond_broadcast(&box->changed);
    pthread_mutex_unlock(&box->lock);
    return stalls;
}

static void (*do_job)(bool stalls) = compress_block;

static void work_on_jobs(void)
{
    for (;;) {
        do_job(take(&jobs));
        put(&results, false);
    }
}

static void start_worker(void)
{
    start_thread("worker", work_on_jobs);
}

static OWN_FRAME void get_result(bool stalls)
{
    put(&jobs, stalls);
    take(&results);
}

static void start_sleeper(void)
{
    do_job = throttle_upload;
    start_worker();
}

/* The call's own job is small, but a long one was queued just before it. */
static void start_compactor(void)
{
    do_job = compact_tables;
    start_worker();
}

static void queue_long_job(bool stalls)
{
    if (stalls)
        put(&jobs, true);
}

static void queue_behind(bool stalls)
{
    if (stalls)
        take(&results);
    get_result(false);
}

static int near_end = -1, far_end = -1, requests[2], replies[2];

static void answer_requests(void)
{
    for (;;) {
        compress_block(receive_flag(requests[0]));
        send_flag(replies[1], false);
    }
}

static OWN_FRAME void call_service(bool stalls)
{
    send_flag(requests[1], stalls);
    receive_flag(replies[0]);
}

static void start_on_pipes(void)
{
    must(pipe(requests) == 0 && pipe(replies) == 0);
    start_thread("service", answer_requests);
}

static void start_on_sockets(void)
{
    requests[1] = replies[0] = near_end;
    requests[0] = replies[1] = far_end;
    start_process(answer_requests);
}

static void start_on_unix_socket(void)
{
    int pair[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    near_end = pair[0];
    far_end = pair[1];
    start_on_sockets();
}

static void start_on_tcp(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    near_end = socket(AF_INET, SOCK_STREAM, 0);
    must(bind(listener, name, sizeof address) == 0 && listen(listener, 1) == 0 &&
         getsockname(listener, name, &(socklen_t){sizeof address}) == 0 &&
         connect(near_end, name, sizeof address) == 0 &&
         (far_end = accept(listener, NULL, NULL)) >= 0);
    start_on_sockets();
}

/* A condition, then a socket to another process. */
static void start_chain(void)
{
    start_on_unix_socket();
    do_job = call_service;
    start_worker();
}

static OWN_FRAME void fetch_each_row(bool stalls)
{
    for (int i = 0; i < (stalls ? STALL_US / USUAL_US : 1); i++)
        call_service(false);
}

static char chunk[1 << 17]; /* more than a pipe holds */

static void drain_log(void)
{
    for (;;) {
        compress_block(receive_flag(requests[0]));
        for (size_t left = sizeof chunk; left > 0;)
            left -= (size_t)read(replies[0], chunk, left);
    }
}

static void start_log_reader(void)
{
    must(pipe(requests) == 0 && pipe(replies) == 0);
    start_process(drain_log);
}

static OWN_FRAME void write_log(bool stalls)
{
    send_flag(requests[1], stalls);
    must(write(replies[1], chunk, sizeof chunk) > 0);
}

/* These take their job from the mailbox, and answer in another way. */
static sem_t done;
static pthread_barrier_t meeting;
static atomic_int finished;
static int event, poller;
static void (*answer)(void);

static void answer_jobs(void)
{
    for (;;) {
        compress_block(take(&jobs));
        answer();
    }
}

static void start_answering(void (*how)(void))
{
    answer = how;
    start_thread("worker", answer_jobs);
}

static void post(void)
{
    sem_post(&done);
}

static void start_on_semaphore(void)
{
    sem_init(&done, 0, 0);
    start_answering(post);
}

static OWN_FRAME void await_semaphore(bool stalls)
{
    put(&jobs, stalls);
    sem_wait(&done);
}

static void meet(void)
{
    pthread_barrier_wait(&meeting);
}

static void start_on_barrier(void)
{
    pthread_barrier_init(&meeting, NULL, 2);
    start_answering(meet);
}

static OWN_FRAME void await_barrier(bool stalls)
{
    put(&jobs, stalls);
    meet();
}

static void wake_futex(void)
{
    finished = 1;
    syscall(SYS_futex, &finished, FUTEX_WAKE_PRIVATE, 1);
}

static void start_on_futex(void)
{
    start_answering(wake_futex);
}

static OWN_FRAME void await_futex(bool stalls)
{
    finished = 0;
    put(&jobs, stalls);
    while (!finished)
        syscall(SYS_futex, &finished, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void raise_event(void)
{
    eventfd_write(event, 1);
}

static void start_on_eventfd(void)
{
    event = eventfd(0, 0);
    poller = epoll_create1(0);
    must(epoll_ctl(poller, EPOLL_CTL_ADD, event, &(struct epoll_event){EPOLLIN}) == 0);
    start_answering(raise_event);
}

static OWN_FRAME void await_event(bool stalls)
{
    put(&jobs, stalls);
    epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
    eventfd_read(event, &(eventfd_t){0});
}

static void *run_one_job(void *stalls)
{
    compress_block(*(bool *)stalls);
    return NULL;
}

static OWN_FRAME void await_thread(bool stalls)
{
    pthread_t thread;
    must(pthread_create(&thread, NULL, run_one_job, &stalls) == 0);
    pthread_join(thread, NULL);
}

const cause worker_causes[] = {
    {"condition", "compress_block", get_result, start_worker},
    {"sleeping-worker", "throttle_upload", get_result, start_sleeper},
    {"queued-behind", "compact_tables", queue_behind, start_compactor, queue_long_job},
    {"pipe", "compress_block", call_service, start_on_pipes},
    {"unix-socket", "compress_block", call_service, start_on_unix_socket},
    {"tcp", "compress_block", call_service, start_on_tcp},
    {"two-hops", "compress_block", get_result, start_chain},
    {"many-round-trips", "fetch_each_row|compress_block", fetch_each_row, start_on_unix_socket},
    {"full-pipe", "compress_block", write_log, start_log_reader},
    {"semaphore", "compress_block", await_semaphore, start_on_semaphore},
    {"barrier", "compress_block", await_barrier, start_on_barrier},
    {"futex", "compress_block", await_futex, start_on_futex},
    {"eventfd", "compress_block", await_event, start_on_eventfd},
    {"join", "compress_block", await_thread},
    {0}};
