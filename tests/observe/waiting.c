/* SPDX-License-Identifier: MIT */
/*
 * waiting MILLISECONDS SCENE...
 *
 * In each scene the main thread waits, in a zone of the scene's name, for a thread or a process
 * named "waker". Bystanders run all the while. The waker runs on after its act, so that timing
 * alone cannot tell it from them.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <perfzone/perfzone.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static long stall_ms;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t result_ready = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t meeting;
static sem_t tickets;
static atomic_int done, is_over;
static int ends[2];
static char bytes[1 << 16];
static struct {
    atomic_int is_set_up;
    sem_t tickets;
} * shared;

static struct timespec in_ms(clockid_t clock, long ms)
{
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += ms * 1000000;
    return (struct timespec){time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

static void spin(long ms)
{
    struct timespec end = in_ms(CLOCK_MONOTONIC, ms), now;
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while (now.tv_sec != end.tv_sec ? now.tv_sec < end.tv_sec : now.tv_nsec < end.tv_nsec);
}

static void work(void)
{
    shared->is_set_up = 1;
    usleep((useconds_t)stall_ms * 500);
    spin(stall_ms / 2);
}

static void *spin_by(void *unused)
{
    prctl(PR_SET_NAME, "bystander");
    while (!is_over)
        spin(1);
    return unused;
}

static struct sockaddr_in port;
static sigset_t go_signal;

static int bind_port(int type, struct sockaddr_in *address)
{
    int bound = socket(AF_INET, type, 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(bound, (void *)address, sizeof *address) == 0 &&
          (type == SOCK_DGRAM || listen(bound, 1) == 0));
    CHECK(getsockname(bound, (void *)address, &(socklen_t){sizeof *address}) == 0);
    return bound;
}

/* It makes the same calls as a waker, but on other objects. */
static void *chatter(void *unused)
{
    pthread_cond_t other = PTHREAD_COND_INITIALIZER;
    struct sockaddr_in own;
    int null = open("/dev/null", O_WRONLY), unread = bind_port(SOCK_DGRAM, &own);
    prctl(PR_SET_NAME, "bystander");
    while (!is_over) {
        CHECK(write(null, "", 1) == 1);
        sendto(unread, "", 1, MSG_DONTWAIT, (void *)&own, sizeof own);
        pthread_cond_signal(&other);
        usleep(700);
    }
    return unused;
}

static void hold_mutex(void)
{
    pthread_mutex_lock(&table_lock);
    work();
    pthread_mutex_unlock(&table_lock);
}

static void take_mutex(void)
{
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
}

static void use_index(int (*lock)(pthread_rwlock_t *), bool works)
{
    lock(&index_lock);
    if (works)
        work();
    pthread_rwlock_unlock(&index_lock);
}

static void signal_done(void)
{
    pthread_mutex_lock(&table_lock);
    done = 1;
    pthread_mutex_unlock(&table_lock);
    pthread_cond_signal(&result_ready);
}

static __attribute__((noinline)) void get_result(long step_ms)
{
    pthread_mutex_lock(&table_lock);
    while (!done) {
        struct timespec until = in_ms(CLOCK_REALTIME, step_ms);
        if (step_ms)
            pthread_cond_timedwait(&result_ready, &table_lock, &until);
        else
            pthread_cond_wait(&result_ready, &table_lock);
    }
    pthread_mutex_unlock(&table_lock);
}

static void *relay(void *unused)
{
    prctl(PR_SET_NAME, "relay");
    CHECK(read(ends[0], bytes, 1) == 1);
    signal_done();
    return unused;
}

static void connect_ends(void)
{
    struct sockaddr_in address;
    int listener = bind_port(SOCK_STREAM, &address);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(ends[0], (void *)&address, sizeof address) == 0);
    ends[1] = accept(listener, NULL, NULL);
    close(listener);
}

static const char *scene;

static bool is(const char *start)
{
    return strncmp(scene, start, strlen(start)) == 0;
}

static void set_up(void)
{
    done = shared->is_set_up = 0;
    if (is("tcp"))
        connect_ends();
    else if (is("accept"))
        ends[0] = bind_port(SOCK_STREAM, &port), ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    else if (is("datagram"))
        ends[0] = bind_port(SOCK_DGRAM, &port), ends[1] = socket(AF_INET, SOCK_DGRAM, 0);
    else if (is("unix"))
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    else if (is("eventfd") || is("epoll"))
        ends[1] = dup(ends[0] = eventfd(0, 0));
    else if (is("flock") || is("fcntl"))
        ends[0] = open("locked", O_RDWR | O_CREAT, 0600), ends[1] = open("locked", O_RDWR);
    else
        CHECK(pipe(ends) == 0);
    if (is("full_pipe"))
        CHECK(fcntl(ends[1], F_SETPIPE_SZ, sizeof bytes) > 0 &&
              write(ends[1], bytes, sizeof bytes) > 0);
}

static void hand_over(void)
{
    PZ_ZONE("job");
    PZ_FLOW_OUT(7);
    done = 1;
}

static void act(void)
{
    if (is("condition") || is("repeated"))
        signal_done();
    else if (is("semaphore"))
        sem_post(is("semaphore_process") ? &shared->tickets : &tickets);
    else if (is("barrier"))
        pthread_barrier_wait(&meeting);
    else if (is("futex"))
        atomic_fetch_add(&done, 1), syscall(SYS_futex, &done, FUTEX_WAKE_PRIVATE, 1);
    else if (is("accept"))
        CHECK(connect(ends[1], (void *)&port, sizeof port) == 0);
    else if (is("datagram"))
        CHECK(sendto(ends[1], "", 1, 0, (void *)&port, sizeof port) == 1);
    else if (is("signal"))
        kill(getpid(), SIGUSR1);
    else if (is("tcp") || is("unix"))
        CHECK(send(ends[1], "", 1, 0) == 1);
    else if (is("full_pipe"))
        CHECK(read(ends[0], bytes, sizeof bytes) > 0);
    else if (is("flock"))
        flock(ends[1], LOCK_UN);
    else if (is("fcntl"))
        fcntl(ends[1], F_SETLK, &(struct flock){.l_type = F_UNLCK});
    else if (is("flow"))
        hand_over();
    else if (!is("join") && !is("waitpid") && !is("timeout") && !is("sleep"))
        CHECK(write(ends[1], &(uint64_t){1}, sizeof(uint64_t)) > 0);
}

static void *wake(void *unused)
{
    prctl(PR_SET_NAME, "waker");
    if (is("flock"))
        flock(ends[1], LOCK_EX);
    if (is("fcntl"))
        fcntl(ends[1], F_SETLK, &(struct flock){.l_type = F_WRLCK});
    if (is("mutex"))
        hold_mutex();
    else if (is("rwlock"))
        use_index(is("rwlock_read") ? pthread_rwlock_wrlock : pthread_rwlock_rdlock, true);
    else
        work(), act();
    spin(3);
    return unused;
}

static void wait_on_descriptors(void)
{
    int never = eventfd(0, 0), set = epoll_create1(0);
    struct pollfd polled[] = {{never, POLLIN}, {ends[0], POLLIN}};
    epoll_ctl(set, EPOLL_CTL_ADD, never, &(struct epoll_event){EPOLLIN});
    epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN});
    if (is("epoll"))
        epoll_wait(set, &(struct epoll_event){0}, 1, -1);
    else
        poll(polled, 2, is("timeout") ? (int)stall_ms * 3 / 4 : -1);
    close(never);
    close(set);
}

static void await(pthread_t waker, pid_t child)
{
    if (is("mutex"))
        take_mutex();
    else if (is("rwlock"))
        use_index(is("rwlock_read") ? pthread_rwlock_rdlock : pthread_rwlock_wrlock, false);
    else if (is("condition") || is("chain") || is("repeated"))
        get_result(is("repeated") ? 5 : 0);
    else if (is("semaphore"))
        sem_wait(is("semaphore_process") ? &shared->tickets : &tickets);
    else if (is("barrier"))
        pthread_barrier_wait(&meeting);
    else if (is("futex"))
        syscall(SYS_futex, &done, FUTEX_WAIT_PRIVATE, 0, NULL);
    else if (is("join"))
        pthread_join(waker, NULL);
    else if (is("waitpid"))
        waitpid(is("waitpid_any") ? -1 : child, NULL, 0);
    else if (is("poll") || is("epoll") || is("timeout"))
        wait_on_descriptors();
    else if (is("full_pipe"))
        CHECK(write(ends[1], "", 1) == 1);
    else if (is("flock"))
        flock(ends[0], LOCK_EX);
    else if (is("fcntl"))
        fcntl(ends[0], F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    else if (is("accept"))
        close(accept(ends[0], NULL, NULL));
    else if (is("signal"))
        sigwaitinfo(&go_signal, NULL);
    else if (is("sleep"))
        usleep((useconds_t)stall_ms * 750);
    else if (!is("flow"))
        CHECK(read(ends[0], bytes, sizeof(uint64_t)) > 0);
    while (is("flow") && !done)
        is("flow_polled") ? (void)usleep(2000) : (void)0;
    if (is("flow"))
        PZ_FLOW_IN(7);
}

static void play(void)
{
    pthread_t waker = {0}, relaying = {0};
    bool forks = strstr(scene, "_process");
    set_up();
    pid_t child = forks ? fork() : 0;
    if (forks && child == 0)
        _exit(wake(NULL) != NULL);
    CHECK(forks || pthread_create(&waker, NULL, wake, NULL) == 0);
    CHECK(!is("chain") || pthread_create(&relaying, NULL, relay, NULL) == 0);
    while (!shared->is_set_up)
        sched_yield();
    {
        PZ_ZONE(scene);
        await(waker, child);
    }
    if (is("chain"))
        pthread_join(relaying, NULL);
    if (forks)
        waitpid(child, NULL, 0);
    else if (!is("join"))
        pthread_join(waker, NULL);
    close(ends[0]);
    close(ends[1]);
}

/* Shares one CPU with a thread that has the greater claim to it. */
static void compete(void)
{
    cpu_set_t one = {0};
    pthread_t rival;
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(pthread_create(&rival, NULL, spin_by, NULL) == 0);
    PZ_ZONE("preempted");
    spin(stall_ms);
    is_over = 1;
    pthread_join(rival, NULL);
}

static void *lock_the_other_way(void *unused)
{
    prctl(PR_SET_NAME, "waker");
    pthread_rwlock_wrlock(&index_lock);
    done = 1;
    take_mutex();
    return unused;
}

/* Hangs until the alarm kills the process. */
static void deadlock(void)
{
    pthread_t other;
    pthread_mutex_lock(&table_lock);
    CHECK(pthread_create(&other, NULL, lock_the_other_way, NULL) == 0);
    while (!done)
        sched_yield();
    setitimer(ITIMER_REAL,
              &(struct itimerval){.it_value = {stall_ms / 1000, stall_ms % 1000 * 1000}}, NULL);
    use_index(pthread_rwlock_wrlock, false);
}

/* One read is answered, and its thread ends at once. The other lasts until the alarm kills us. */
static void *read_byte(void *fd)
{
    CHECK(read(*(int *)fd, &(char){0}, 1) == 1);
    return NULL;
}

static void hang(void)
{
    pthread_t reader;
    CHECK(pipe(ends) == 0 && pthread_create(&reader, NULL, read_byte, ends) == 0);
    poll(NULL, 0, (int)stall_ms);
    CHECK(write(ends[1], "", 1) == 1 && pthread_join(reader, NULL) == 0);
    setitimer(ITIMER_REAL,
              &(struct itimerval){.it_value = {stall_ms / 1000, stall_ms % 1000 * 1000}}, NULL);
    read_byte(ends);
}

int main(int argc, char **argv)
{
    pthread_t bystanders[2];
    stall_ms = strtol(argv[1], NULL, 10);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED && sem_init(&shared->tickets, 1, 0) == 0);
    sigaddset(&go_signal, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go_signal, NULL);
    sem_init(&tickets, 0, 0);
    pthread_barrier_init(&meeting, NULL, 2);
    if (strcmp(argv[2], "deadlock") == 0)
        deadlock();
    if (strcmp(argv[2], "hang") == 0)
        hang();
    if (strcmp(argv[2], "preempted") == 0) {
        compete();
        return 0;
    }
    pthread_create(&bystanders[0], NULL, spin_by, NULL);
    pthread_create(&bystanders[1], NULL, chatter, NULL);
    for (int i = 2; i < argc; i++) {
        scene = argv[i];
        play();
    }
    is_over = 1;
    pthread_join(bystanders[0], NULL);
    pthread_join(bystanders[1], NULL);
    return 0;
}
