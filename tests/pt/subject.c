/* SPDX-License-Identifier: MIT */
/* pt_subject SCENE [PLUGIN]: does one of the things that make stepping or call matching hard. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Not static, so that the compiler keeps their names and their calls. */
#define FUNCTION(...)                                                                              \
    __attribute__((noinline)) __VA_ARGS__;                                                         \
    __VA_ARGS__

static volatile int sink;
static jmp_buf landing;
static int wake_fds[2];

FUNCTION(void leaf(int n))
{
    sink += n;
}

FUNCTION(void tail(int n))
{
    leaf(n + 1);
}

FUNCTION(void escape(void))
{
    _longjmp(landing, 1);
}

FUNCTION(void doomed(void))
{
    escape();
    sink++;
}

FUNCTION(void jumps(void))
{
    if (!_setjmp(landing))
        doomed();
    tail(1);
    sink++;
}

FUNCTION(void library(void))
{
    static char block[256];
    struct timespec now;
    char *to = block;
    size_t count = sizeof block;

    clock_gettime(CLOCK_MONOTONIC, &now);
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(1) : "memory");
    sink += getppid();
}

FUNCTION(void on_signal(int signal))
{
    if (signal == SIGALRM)
        sink += (int)write(wake_fds[1], "", 1);
    leaf(signal);
    sink++;
}

FUNCTION(void signals(void))
{
    char byte;

    raise(SIGUSR1);
    raise(SIGUSR2); /* ignored */
    __asm__ volatile("int3");
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100000}, NULL);
    sink += (int)read(wake_fds[0], &byte, 1); /* is interrupted, and restarts */
}

/* The slow path is taken by every tenth call. */
FUNCTION(void work(int n))
{
    if (n % 10 == 9) {
        for (int i = 0; i < 100; i++)
            sink += i;
    }
    for (int i = 0; i <= n % 3; i++)
        leaf(i);
    sink++;
}

FUNCTION(void *worker(void *calls))
{
    for (int n = 0; n < *(int *)calls; n++)
        work(n);
    return NULL;
}

/* As a compiler names a function that it has specialised. */
__attribute__((noinline)) void cloned(int n) __asm__("cloned.isra.0");
void cloned(int n)
{
    sink += n;
}

static void (*choose(void))(int)
{
    return leaf;
}

void chosen(int n) __attribute__((ifunc("choose")));

FUNCTION(void waits(void))
{
    char byte;

    sink += (int)write(STDOUT_FILENO, "waiting\n", 8);
    sink += (int)read(STDIN_FILENO, &byte, 1);
}

/* The child outlasts its parent, until its input ends. */
static void linger(void)
{
    if (fork() != 0)
        pause();
    waits();
    work(1);
    sink += (int)write(STDOUT_FILENO, "unharmed\n", 9);
}

static void threads(void)
{
    static int calls[] = {10, 20, 30};
    pthread_t ids[3];

    for (int i = 0; i < 3; i++)
        pthread_create(&ids[i], NULL, worker, &calls[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(ids[i], NULL);
}

static void handle_signals(void *stack, size_t stack_bytes)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    if (pipe(wake_fds) != 0)
        abort();
    sigaction(SIGALRM, &action, NULL);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = stack_bytes}, NULL);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGUSR1, &action, NULL);
    /* Linux resets the handler of a SIGTRAP that is blocked while the thread is stepped. */
    action.sa_flags |= SA_NODEFER;
    sigaction(SIGTRAP, &action, NULL);
    signal(SIGUSR2, SIG_IGN);
    signals();
}

static void load_twice(const char *path)
{
    for (int round = 0; round < 2; round++) {
        void *plugin = dlopen(path, RTLD_NOW);
        int (*plugin_work)(int) = (int (*)(int))dlsym(plugin, "plugin_work");
        sink += plugin_work(5);
        dlclose(plugin);
    }
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    char signal_stack[1 << 15]; /* above the stack of what it interrupts */

    if (strcmp(scene, "jumps") == 0) {
        jumps();
    } else if (strcmp(scene, "library") == 0) {
        library();
    } else if (strcmp(scene, "signals") == 0) {
        handle_signals(signal_stack, sizeof signal_stack);
    } else if (strcmp(scene, "threads") == 0) {
        threads();
    } else if (strcmp(scene, "plugin") == 0) {
        load_twice(argv[2]);
    } else if (strcmp(scene, "family") == 0) {
        if (fork() != 0)
            wait(NULL);
        work(1);
        execl(argv[0], argv[0], "work", NULL);
    } else if (strcmp(scene, "work") == 0) {
        worker(&(int){200});
    } else if (strcmp(scene, "names") == 0) {
        cloned(argc);
        chosen(argc);
    } else if (strcmp(scene, "linger") == 0) {
        linger();
    } else if (strcmp(scene, "crash") == 0) {
        work(1);
        raise(SIGKILL);
    } else {
        return 7;
    }
    return 0;
}
