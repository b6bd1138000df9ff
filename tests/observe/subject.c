/* SPDX-License-Identifier: MIT */
/*
 * Spends known amounts of CPU time in known places: `subject SCENE...`. Each scene's function
 * runs until its thread has used so much CPU time, so a busy machine changes no share.
 * Built with -DMARKED, each scene is a zone.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef MARKED
#include <perfzone/perfzone.h>
#define ZONE_BEGIN(name) PZ_BEGIN(zone, name)
#define ZONE_END() PZ_END(zone)
#else
#define ZONE_BEGIN(name)
#define ZONE_END()
#endif

#define SCENE_NS 100000000
#define KEPT __attribute__((noinline, used)) static
/* Keeps a call from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("")
#define REPEAT(ns) for (int64_t until = cpu_ns() + (ns); cpu_ns() < until;)

static volatile uint64_t sink;

KEPT int64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((always_inline)) static inline void stir(void)
{
    /* clang-format off */
    for (int i = 0; i < 200000; i++) sink = sink * 3 + 1; /* hot line */
    /* clang-format on */
}

KEPT void spin(int64_t ns)
{
    REPEAT(ns)
    stir(); /* inlined here */
}

KEPT void compute(void)
{
    ZONE_BEGIN("compute");
    spin(SCENE_NS);
    ZONE_END();
    NO_TAIL_CALL();
}

static char *touched_memory(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
                0);
}

KEPT void read_random(size_t bytes)
{
    static char *buffer;
    int fd = open("/dev/urandom", O_RDONLY);

    buffer = buffer ? buffer : touched_memory(8 << 20);
    REPEAT(SCENE_NS)
    sink += (uint64_t)read(fd, buffer, bytes);
    close(fd);
}

KEPT void long_reads(void)
{
    ZONE_BEGIN("long_reads");
    read_random(8 << 20);
    ZONE_END();
    NO_TAIL_CALL();
}

KEPT void short_reads(void)
{
    read_random(16 << 10);
    NO_TAIL_CALL();
}

KEPT void touch_pages(volatile char *memory, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 4096)
        memory[at] = 1;
}

KEPT void faults(void)
{
    const size_t bytes = 16 << 20;
    REPEAT(SCENE_NS)
    {
        char *memory =
            mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(memory, bytes, MADV_NOHUGEPAGE);
        touch_pages(memory, bytes);
        munmap(memory, bytes);
    }
}

KEPT void on_signal(int number)
{
    (void)number;
    spin(SCENE_NS);
    NO_TAIL_CALL();
}

KEPT void in_handler(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

KEPT int compare(const void *left, const void *right)
{
    stir();
    return memcmp(left, right, 1);
}

KEPT void under_libc(void)
{
    char items[] = "edcba";
    REPEAT(SCENE_NS)
    qsort(items, 5, 1, compare);
}

KEPT void in_vdso(void)
{
    struct timespec now;
    REPEAT(SCENE_NS)
    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT void descend(int depth)
{
    volatile char room[1024];
    room[0] = 1;
    depth ? descend(depth - 1) : spin(SCENE_NS);
    sink += (uint64_t)room[0];
}

KEPT void deep(void)
{
    descend(100);
    NO_TAIL_CALL();
}

KEPT void *work(void *name)
{
#ifdef MARKED
    pz_thread_name(name);
#else
    prctl(PR_SET_NAME, name);
#endif
    spin(SCENE_NS / 2);
    return NULL;
}

KEPT void threads(void)
{
    pthread_t first, second;
    pthread_create(&first, NULL, work, "first");
    pthread_create(&second, NULL, work, "second");
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

KEPT void in_child(void)
{
    if (fork() == 0) {
        compute();
        exit(0);
    }
    wait(NULL);
}

/* A function with a frame pointer that calls its second argument, as a JIT compiler makes them. */
KEPT void in_jit(void)
{
#ifdef __aarch64__
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#else
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#endif
    char *made = memcpy(touched_memory(4096), code, sizeof code), path[64];
    void (*function)(int64_t, void (*)(int64_t));

    mprotect(made, 4096, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(made, made + sizeof code);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 100 replaced\n%lx %zx JS:*made at run time\n", (unsigned long)made,
            (unsigned long)made, sizeof code);
    fclose(map);
    memcpy(&function, &made, sizeof made);
    function(SCENE_NS, spin);
    printf("%s\n", path);
}

KEPT void with_secret(void)
{
    volatile char secret[64];
    for (size_t i = 0; i < sizeof secret; i++)
        secret[i] = (char)('A' + i % 7 * 3);
    spin(SCENE_NS);
    sink += (uint64_t)secret[0];
}

/* Exits with 1 if anything cuts a sleep short. */
KEPT void naps(void)
{
    for (int i = 0; i < 20; i++) {
        spin(SCENE_NS / 40);
        if (nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL) != 0)
            exit(1);
    }
}

#ifdef MARKED
KEPT void paused(void)
{
    pz_pause();
    spin(SCENE_NS);
    pz_resume();
}

KEPT void restart(void)
{
    pz_stop();
    pz_start(NULL);
}
#endif

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
#define SCENE(name) {#name, name}
        SCENE(compute),    SCENE(long_reads), SCENE(short_reads), SCENE(faults),
        SCENE(in_handler), SCENE(under_libc), SCENE(in_vdso),     SCENE(deep),
        SCENE(threads),    SCENE(in_child),   SCENE(in_jit),      SCENE(with_secret),
        SCENE(naps),
#ifdef MARKED
        SCENE(paused),     SCENE(restart),
#endif
    };

    for (int i = 1; i < count; i++) {
        for (size_t j = 0; j < sizeof scenes / sizeof *scenes; j++) {
            if (strcmp(arguments[i], scenes[j].name) == 0)
                scenes[j].run();
        }
    }
    return 0;
}
