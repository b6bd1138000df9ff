/* SPDX-License-Identifier: MIT */
/* usage: patch_subject SCENARIO [PATH]. It fails if a patch has changed what a function does. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <immintrin.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "shapes.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))
#define PUBLIC(declaration)                                                                        \
    declaration;                                                                                   \
    KEEP declaration

static volatile long sink;
static const char *path;

PUBLIC(long leaf(long n))
{
    sink += n;
    return n + 1;
}

typedef enum colour {
    RED = -1,
    GREEN
} colour;
typedef struct pair {
    double real;
    long whole;
} pair;
typedef struct large {
    long words[5];
} large;

PUBLIC(double numbers(signed char tiny, unsigned short small, int negative, float single,
                      double real, bool flag, colour hue, unsigned long huge, long stacked))
{
    sink += tiny + small + negative + flag + hue + (long)huge + stacked;
    return single + real;
}

PUBLIC(large records(pair both, large big, long double wide, int after, double last))
{
    big.words[0] += (long)(both.real + (double)wide + last) + both.whole + after;
    return big;
}

PUBLIC(double scale(short by, double x, double y, long a, long b, long c, long d, long e,
                    int stacked))
{
    sink += a + b + c + d + e + stacked;
    return by * x + y;
}

PUBLIC(const char *greet(const char *name, void *context))
{
    sink += (long)name + (long)context;
    return "hello";
}

static inline __attribute__((always_inline)) long only_inlined(long n)
{
    return sink += n * 3;
}

static void values(void)
{
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memset(page, 'x', 4096);
    munmap(page + 4096, 4096);
    for (int i = 0; i < 2; i++) {
        REQUIRE(numbers(-3, 65535, -7, 1.5F, 2.25, true, RED, -1UL, -99) == 3.75);
        REQUIRE(records((pair){1, 2}, (large){{3}}, 4, 5, 6).words[0] == 21);
        REQUIRE(scale(-2, 1.25, 8, 1, 2, 3, 4, 5, -6) == 5.5);
        errno = EDOM;
        greet("world", (void *)0x10);
        greet(NULL, NULL);
        greet((char *)1, NULL);
        greet(page + 4093, NULL);
        greet(page, NULL);
        REQUIRE(errno == EDOM);
    }
    only_inlined(sink);
}

static void shapes(void)
{
    for (int i = 0; i < 3; i++) {
        const char *wrong = check_shapes();
        if (wrong)
            puts(wrong), exit(1);
    }
}

PUBLIC(long descend(long depth))
{
    long below = depth > 0 ? descend(depth - 1) : 0;
    sink++;
    return below + 1;
}

long pong(long n);

PUBLIC(long ping(long n))
{
    return n == 0 ? 7 : pong(n - 1);
}

KEEP long pong(long n)
{
    return n == 0 ? 7 : ping(n - 1);
}

static void recursion(void)
{
    REQUIRE(descend(4999) == 5000);
    /* As real calls, these would overflow the stack. */
    REQUIRE(ping(599999) == 7);
}

static sigjmp_buf landing;

PUBLIC(void jumper(int depth))
{
    if (depth > 0)
        jumper(depth - 1);
    else if (sink != -1)
        siglongjmp(landing, 1);
    sink++;
}

static KEEP void call_from_deeper(void)
{
    volatile char space[20000];
    space[0] = (char)leaf(1);
    sink += space[0];
}

static void jumps(void)
{
    for (volatile int i = 0; i < 100; i++) {
        if (!sigsetjmp(landing, 0))
            jumper(2);
        call_from_deeper();
    }
}

static volatile long handled;

static void on_signal(int number)
{
    handled++;
    leaf(number);
}

static void jump_out(int number)
{
    siglongjmp(landing, number);
}

PUBLIC(void raiser(void))
{
    sink += raise(SIGUSR1);
}

static void *raise_on_other_stack(void *stack)
{
    sigaltstack(&(stack_t){stack, 0, 1 << 16}, NULL);
    for (int i = 0; i < 50; i++)
        raiser();
    return NULL;
}

static void signals(void)
{
    char above_the_threads[1 << 16];
    pthread_t thread;

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    pthread_create(&thread, NULL, raise_on_other_stack, above_the_threads);
    pthread_join(thread, NULL);
}

static void set_timer(long us)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, us}, {0, us}}, NULL);
}

/* Prints how many calls it made. */
static void timer(void)
{
    long calls = 0;

    signal(SIGALRM, on_signal);
    for (set_timer(100); handled < 200; calls++)
        REQUIRE(leaf(calls) == calls + 1);
    set_timer(0);
    printf("%ld\n", calls + handled);
}

static void timeouts(void)
{
    static volatile int jumped;

    signal(SIGALRM, jump_out);
    if (sigsetjmp(landing, 1))
        jumped++;
    if (jumped < 50) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100}}, NULL);
        for (;;)
            leaf(1);
    }
    descend(9);
}

PUBLIC(pid_t forker(void))
{
    pid_t child = fork();
    sink++;
    return child;
}

static void forks(void)
{
    int status;
    pid_t child = forker();

    for (int i = 0; i < (child ? 10 : 5); i++)
        leaf(i);
    if (child == 0)
        exit(0);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    REQUIRE(system("exit 3") == 3 << 8);
}

PUBLIC(void quitter(void))
{
    if (sink != -1)
        pthread_exit(NULL);
}

static void *work(void *unused)
{
    for (long i = 0; i < 2000; i++)
        REQUIRE(leaf(i) == i + 1);
    quitter();
    return unused;
}

static void threads(void)
{
    pthread_t all[40];

    for (int i = 0; i < 40; i++)
        pthread_create(&all[i], NULL, work, NULL);
    for (int i = 0; i < 40; i++)
        pthread_join(all[i], NULL);
}

#define WITH_AVX __attribute__((target("avx")))

PUBLIC(WITH_AVX __m256d add_vectors(__m256d a, __m256d b, const char *label))
{
    sink += (long)label;
    return _mm256_add_pd(a, b);
}

PUBLIC(long double halve(long double x))
{
    return x / 2;
}

/* Enough calls to fill blocks, which takes the C library. */
static WITH_AVX void vectors(void)
{
    for (int i = 0; i < 3000; i++) {
        __m256d sum = add_vectors(_mm256_set_pd(i, 2, 3, 4), _mm256_set_pd(5, 6, 7, i), "sum");
        REQUIRE(sum[3] == i + 5 && sum[2] == 8 && sum[1] == 10 && sum[0] == i + 4);
        REQUIRE(halve(i) == i / 2.0L);
    }
}

/* As a compiler may, the caller relies on every register that add_one does not use. */
static void registers(void)
{
    for (long i = 0; i < 3000; i++) {
        long sum = i;
        __asm__ volatile("lea -128(%%rsp), %%rsp\n"
                         ".irp r, rcx, rdx, rsi, r8, r9, r10, r11; mov %%rdi, %%\\r; .endr\n"
                         "movq %%rdi, %%xmm15; call add_one; movq %%xmm15, %%rax\n"
                         ".irp r, rax, rcx, rdx, rsi, r8, r9, r10, r11; add %%\\r, %%rdi; .endr\n"
                         "lea 128(%%rsp), %%rsp"
                         : "+D"(sum)
                         :
                         : "rax", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "xmm15", "cc");
        REQUIRE(sum == 9 * i);
    }
}

static ucontext_t main_context, fiber_context;

PUBLIC(long yielder(ucontext_t *from, ucontext_t *to))
{
    return swapcontext(from, to) + 5;
}

static void run_fiber(void)
{
    for (;;)
        REQUIRE(yielder(&fiber_context, &main_context) == 5);
}

static void fibers(void)
{
    getcontext(&fiber_context);
    fiber_context.uc_stack = (stack_t){malloc(1 << 16), 0, 1 << 16};
    makecontext(&fiber_context, run_fiber, 0);
    for (int i = 0; i < 100; i++)
        REQUIRE(yielder(&main_context, &fiber_context) == 5);
}

PUBLIC(bool finds_on_stack(void *wanted))
{
    void *frames[32];
    int count = backtrace(frames, 32);

    while (count > 0 && frames[count - 1] != wanted)
        count--;
    return count > 0;
}

PUBLIC(long spinner(long ms))
{
    struct timespec now;

    do {
        for (int i = 0; i < 100000; i++)
            sink++;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < ms);
    return sink;
}

static KEEP void unpatched(void)
{
    REQUIRE(finds_on_stack(__builtin_return_address(0)));
}

static KEEP void stacks(void)
{
    unpatched();
    spinner(150);
    /* The samples are unwound from outside, a moment later. */
    getchar();
}

PUBLIC(void *load(const char *name))
{
    return dlopen(name, RTLD_NOW);
}

static void plugins(void)
{
    for (int i = 0; i < 3; i++) {
        void *library = load(path);
        int (*plugin_work)(int);

        REQUIRE(library);
        *(void **)&plugin_work = dlsym(library, "plugin_work");
        REQUIRE(plugin_work(4) == 4);
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } all[] = {SCENARIO(values),  SCENARIO(shapes),  SCENARIO(recursion), SCENARIO(jumps),
               SCENARIO(signals), SCENARIO(timer),   SCENARIO(timeouts),  SCENARIO(forks),
               SCENARIO(threads), SCENARIO(vectors), SCENARIO(registers), SCENARIO(fibers),
               SCENARIO(stacks),  SCENARIO(plugins)};

    path = argv[argc - 1];
    for (size_t i = 0; argc > 1 && i < sizeof all / sizeof *all; i++) {
        if (strcmp(argv[1], all[i].name) == 0) {
            all[i].run();
            return 0;
        }
    }
    return 2;
}
