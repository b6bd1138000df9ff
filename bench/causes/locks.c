/* SPDX-License-Identifier: MIT */
/* Another thread or process holds a lock that the call needs. It took it before the call began. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "causes.h"

WORK(resize_table)

static OWN_FRAME void refresh_token(bool stalls)
{
    usleep(stalls ? STALL_US : 0);
}

typedef enum lock_kind {
    MUTEX,
    READ_WRITE,
    STREAM,
    FLOCK,
    RECORD_LOCK
} lock_kind;

static lock_kind kind;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t read_write = PTHREAD_RWLOCK_INITIALIZER;
static int file, orders[2], taken[2];
static void (*while_holding)(bool stalls) = resize_table;

static void set_lock(bool locked, bool writes)
{
    if (kind == MUTEX)
        (locked ? pthread_mutex_lock : pthread_mutex_unlock)(&mutex);
    else if (kind == READ_WRITE)
        (!locked  ? pthread_rwlock_unlock
         : writes ? pthread_rwlock_wrlock
                  : pthread_rwlock_rdlock)(&read_write);
    else if (kind == STREAM)
        (locked ? flockfile : funlockfile)(stderr);
    else if (kind == FLOCK)
        flock(file, locked ? LOCK_EX : LOCK_UN);
    else
        must(lockf(file, locked ? F_LOCK : F_ULOCK, 0) == 0);
}

static void open_file(void)
{
    must((file = open("store.lock", O_RDWR | O_CREAT, 0600)) >= 0);
}

static void hold_on_order(void)
{
    if (kind >= FLOCK)
        open_file();
    while (receive_flag(orders[0])) {
        set_lock(true, true);
        send_flag(taken[1], true);
        while_holding(true);
        set_lock(false, true);
    }
}

static void start_holder(lock_kind chosen)
{
    kind = chosen;
    must(pipe(orders) == 0 && pipe(taken) == 0);
    open_file();
    if (kind >= FLOCK)
        start_process(hold_on_order);
    else
        start_thread("holder", hold_on_order);
}

static void have_it_held(bool stalls)
{
    if (stalls) {
        send_flag(orders[1], true);
        receive_flag(taken[0]);
    }
}

static OWN_FRAME void look_up(bool stalls)
{
    (void)stalls;
    set_lock(true, false);
    set_lock(false, false);
}

static void start_mutex(void)
{
    start_holder(MUTEX);
}

static void start_sleeping_holder(void)
{
    while_holding = refresh_token;
    start_holder(MUTEX);
}

static void start_read_write(void)
{
    start_holder(READ_WRITE);
}

static void start_stream(void)
{
    start_holder(STREAM);
}

static void start_flock(void)
{
    start_holder(FLOCK);
}

static void start_record_lock(void)
{
    start_holder(RECORD_LOCK);
}

/* The holder itself waits for a second lock. */
static int inner_orders[2], inner_taken[2];

static void hold_inner(void)
{
    while (receive_flag(inner_orders[0])) {
        pthread_mutex_lock(&inner);
        send_flag(inner_taken[1], true);
        resize_table(true);
        pthread_mutex_unlock(&inner);
    }
}

static void take_inner(bool stalls)
{
    send_flag(inner_orders[1], stalls);
    receive_flag(inner_taken[0]);
    pthread_mutex_lock(&inner);
    pthread_mutex_unlock(&inner);
}

static void start_two_locks(void)
{
    must(pipe(inner_orders) == 0 && pipe(inner_taken) == 0);
    start_thread("inner holder", hold_inner);
    while_holding = take_inner;
    start_holder(MUTEX);
}

const cause lock_causes[] = {
    {"mutex", "resize_table", look_up, start_mutex, have_it_held},
    {"sleeping-holder", "refresh_token", look_up, start_sleeping_holder, have_it_held},
    {"two-locks", "resize_table", look_up, start_two_locks, have_it_held},
    {"read-write-lock", "resize_table", look_up, start_read_write, have_it_held},
    {"stream-lock", "resize_table", look_up, start_stream, have_it_held},
    {"flock", "resize_table", look_up, start_flock, have_it_held},
    {"record-lock", "resize_table", look_up, start_record_lock, have_it_held},
    {0}};
