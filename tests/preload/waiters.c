/* SPDX-License-Identifier: MIT */
/* Scenes in which a lock's holder is easy to get wrong. The argument names one. */
#include <perfzone/pthread_locks.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "ingest/blocking.h"

enum {
    LONG_US = 30000
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t ready;

static pthread_t start(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, argument);
    return thread;
}

static void make_normal_requests(void)
{
    for (int i = 0; i < 50; i++) {
        PZ_ZONE("request");
    }
}

static void *request(void *lock)
{
    pz_thread_name("asker");
    PZ_ZONE("request");
    announce_thread();
    pz_pthread_mutex_lock(lock);
    pz_pthread_mutex_unlock(lock);
    return NULL;
}

static void *let_go_in_a_pause(void *unused)
{
    pz_thread_name("innocent");
    pz_pthread_mutex_lock(&mutex);
    pz_pause();
    pz_pthread_mutex_unlock(&mutex);
    return unused;
}

static void *take_in_a_pause(void *unused)
{
    pz_pthread_mutex_lock(&mutex);
    pz_resume();
    pz_thread_name("guilty");
    PZ_ZONE("hog");
    sem_post(&ready);
    await_blocked_thread(&mutex);
    usleep(LONG_US);
    pz_pthread_mutex_unlock(&mutex);
    return unused;
}

static void across_a_pause(void)
{
    pthread_join(start(let_go_in_a_pause, NULL), NULL);
    pthread_t guilty = start(take_in_a_pause, NULL);
    sem_wait(&ready);
    request(&mutex);
    pthread_join(guilty, NULL);
}

static void *write_table(void *unused)
{
    pz_thread_name("writer");
    PZ_ZONE("update");
    announce_thread();
    {
        PZ_ZONE("lock_table");
        pz_pthread_rwlock_wrlock(&table);
    }
    usleep(1000);
    pz_pthread_rwlock_unlock(&table);
    return unused;
}

static void *read_table(void *unused)
{
    pz_thread_name("reader");
    pz_pthread_rwlock_rdlock(&table);
    pthread_t writer = start(write_table, NULL);
    await_blocked_thread(&table);
    __atomic_store_n(&announced_thread, 0, __ATOMIC_SEQ_CST);
    sem_post(&ready);
    await_blocked_thread(&table);
    usleep(LONG_US);
    pz_pthread_rwlock_unlock(&table);
    pthread_join(writer, NULL);
    return unused;
}

static void behind_a_writer(void)
{
    pz_thread_name("asker");
    pthread_t reader = start(read_table, NULL);
    sem_wait(&ready);
    {
        PZ_ZONE("request");
        announce_thread();
        pz_pthread_rwlock_rdlock(&table);
        pz_pthread_rwlock_unlock(&table);
    }
    pthread_join(reader, NULL);
}

static void *hold_briefly(void *lock)
{
    pz_thread_name("innocent");
    pz_pthread_mutex_lock(lock);
    pz_pthread_mutex_unlock(lock);
    usleep(5000);
    return NULL;
}

static void in_another_process(void)
{
    struct {
        pthread_mutex_t lock;
        sem_t held, wanted;
    } *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->lock, &attributes);
    sem_init(&shared->held, 1, 0);
    sem_init(&shared->wanted, 1, 0);

    pthread_join(start(hold_briefly, &shared->lock), NULL);
    if (fork() == 0) {
        pthread_mutex_lock(&shared->lock);
        sem_post(&shared->held);
        sem_wait(&shared->wanted);
        usleep(LONG_US);
        _exit(pthread_mutex_unlock(&shared->lock));
    }
    sem_wait(&shared->held);
    pthread_t asker = start(request, &shared->lock);
    await_blocked_thread(&shared->lock);
    sem_post(&shared->wanted);
    pthread_join(asker, NULL);
    wait(NULL);
}

static void clean_up(void *lock)
{
    usleep(LONG_US);
    pz_pthread_mutex_unlock(lock);
}

static void *wait_for_ever(void *unused)
{
    pz_pthread_mutex_lock(&mutex);
    sem_post(&ready);
    pthread_cleanup_push(clean_up, &mutex);
    while (pz_pthread_cond_wait(&never, &mutex) == 0)
        continue;
    pthread_cleanup_pop(0);
    return unused;
}

static void cancel_a_wait(void)
{
    pthread_t thread = start(wait_for_ever, NULL);
    sem_wait(&ready);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

static void only_sleep(void)
{
    PZ_ZONE("request");
    usleep(LONG_US);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"pause", across_a_pause},
                  {"writer", behind_a_writer},
                  {"process", in_another_process},
                  {"cancel", cancel_a_wait},
                  {"sleep", only_sleep}};

    sem_init(&ready, 0, 0);
    make_normal_requests();
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
