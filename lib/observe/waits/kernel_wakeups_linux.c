/* SPDX-License-Identifier: MIT */
/* A ring for each CPU takes the wake-ups of the whole machine. Those of others are not kept. */
#include "observe/waits/kernel_wakeups.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "counters/perf/calls.h"

#define FORMAT_FILE "events/sched/sched_waking/format"
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU /* its inode; the tracepoint's tids are of that one */

enum {
    RING_PAGES = 64,
    RAW_BYTES_MAX = 116,
    /* In every tracepoint's data. */
    FLAGS_OFFSET = 2,
    RUNNING_OFFSET = 4,
    IN_INTERRUPT = 0x08 | 0x40,
    IN_SOFT_INTERRUPT = 0x10,
    /* <linux/mount.h> has these, but clashes with the C library's headers. */
    FSOPEN = 430,
    FSCONFIG = 431,
    FSMOUNT = 432,
    CLOSE_ON_EXEC = 1,
    CREATE = 6
};

struct pz_kernel_wakeups {
    size_t woken_offset;
    long cpu_count;
    struct perf_event_mmap_page *rings[];
};

typedef struct sample {
    struct perf_event_header header;
    uint64_t ns;
    uint32_t raw_bytes;
    uint8_t raw[RAW_BYTES_MAX];
} sample;

/* Where tracefs is not mounted, a mount that is attached nowhere leaves the machine as it is. */
static int open_format(void)
{
    int file = open("/sys/kernel/tracing/" FORMAT_FILE, O_RDONLY | O_CLOEXEC);
    int setup = file < 0 ? (int)syscall(FSOPEN, "tracefs", CLOSE_ON_EXEC) : -1;
    if (setup < 0)
        return file;
    syscall(FSCONFIG, setup, CREATE, NULL, NULL, 0);
    int root = (int)syscall(FSMOUNT, setup, CLOSE_ON_EXEC, 0);
    close(setup);
    if (root < 0)
        return -1;
    file = openat(root, FORMAT_FILE, O_RDONLY | O_CLOEXEC);
    close(root);
    return file;
}

static size_t number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? strtoul(at + strlen(key), NULL, 10) : 0;
}

static struct perf_event_mmap_page *open_ring(uint64_t tracepoint, long cpu)
{
    struct perf_event_attr attr = pz_perf_attr(&(pz_perf_code){
        .type = PERF_TYPE_TRACEPOINT, .config = {tracepoint}, .user = true, .kernel = true});
    attr.sample_period = attr.use_clockid = attr.watermark = 1;
    attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    attr.clockid = CLOCK_MONOTONIC_RAW;
    attr.wakeup_watermark = UINT32_MAX;

    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct perf_event_mmap_page *ring = pz_perf_map(fd, RING_PAGES, true);
    pz_perf_close(fd);
    return ring;
}

pz_kernel_wakeups *pz_kernel_wakeups_open(void)
{
    struct stat namespace;
    char format[2048] = "";
    if (stat("/proc/self/ns/pid", &namespace) != 0 || namespace.st_ino != FIRST_PID_NAMESPACE)
        return NULL;
    int file = open_format();
    if (file < 0)
        return NULL;
    bool is_read = read(file, format, sizeof format - 1) > 0;
    close(file);

    size_t tracepoint = number_after(format, "ID: ");
    size_t woken_offset = number_after(format, " pid;\toffset:");
    long cpu_count = sysconf(_SC_NPROCESSORS_CONF);
    if (!is_read || !woken_offset || woken_offset + sizeof(uint32_t) > RAW_BYTES_MAX)
        return NULL;
    pz_kernel_wakeups *wakeups = calloc(1, sizeof *wakeups + (size_t)cpu_count * sizeof(void *));
    if (!wakeups)
        return NULL;
    wakeups->woken_offset = woken_offset;
    wakeups->cpu_count = cpu_count;
    for (long cpu = 0; cpu < cpu_count; cpu++)
        wakeups->rings[cpu] = open_ring(tracepoint, cpu);
    return wakeups;
}

void pz_kernel_wakeups_close(pz_kernel_wakeups *wakeups)
{
    for (long cpu = 0; wakeups && cpu < wakeups->cpu_count; cpu++)
        pz_perf_unmap(wakeups->rings[cpu], RING_PAGES);
    free(wakeups);
}

static sample sample_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
    const char *data = (const char *)ring + ring->data_offset;
    sample copy = {.header.size = sizeof copy.header};
    /* Records are whole words, but may wrap round the ring's end. */
    for (size_t at = 0; at < copy.header.size && at < sizeof copy; at += sizeof(uint64_t))
        memcpy((char *)&copy + at, data + ((position + at) & (ring->data_size - 1)),
               sizeof(uint64_t));
    return copy;
}

void pz_kernel_wakeups_read(pz_kernel_wakeups *wakeups,
                            void (*take)(void *context, const pz_wakeup *wakeup), void *context)
{
    for (long cpu = 0; wakeups && cpu < wakeups->cpu_count; cpu++) {
        struct perf_event_mmap_page *ring = wakeups->rings[cpu];
        if (!ring)
            continue;
        uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t tail = ring->data_tail; tail < head;) {
            sample one = sample_at(ring, tail);
            tail += one.header.size;
            if (one.header.type != PERF_RECORD_SAMPLE)
                continue;
            uint8_t flags = one.raw[FLAGS_OFFSET];
            pz_wakeup wakeup = {.ns = one.ns,
                                .source = flags & IN_INTERRUPT        ? PZ_WOKEN_BY_INTERRUPT
                                          : flags & IN_SOFT_INTERRUPT ? PZ_WOKEN_BY_SOFT_INTERRUPT
                                                                      : PZ_WOKEN_BY_THREAD};
            memcpy(&wakeup.running, one.raw + RUNNING_OFFSET, sizeof wakeup.running);
            memcpy(&wakeup.woken, one.raw + wakeups->woken_offset, sizeof wakeup.woken);
            take(context, &wakeup);
        }
        __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
    }
}
