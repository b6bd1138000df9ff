/* SPDX-License-Identifier: MIT */
/* The first thread's events own the rings. Those of further threads write to the same ones. */
#include "observe/rings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    KIB = 1024,
    SMALL_RING_BYTES = 256 * KIB, /* half of what the kernel lets any user lock for each CPU */
    LEAST_RING_BYTES = 64 * KIB,  /* 40 ms of samples */
    LARGE_RING_BYTES = 2048 * KIB,
    ALL_RINGS_BYTES = 6144 * KIB,
    RECORD_MAX_BYTES = 1 << 16
};

/* The DWARF number of each register that a sample has, in the kernel's order. */
#ifdef __aarch64__
#define SAMPLED_REGISTERS ((UINT64_C(1) << 33) - 1)
#define REGISTER_COUNT 33
#define DWARF_NUMBER(index) (index)
#else
#define SAMPLED_REGISTERS UINT64_C(0xff01ff)
#define REGISTER_COUNT 17
static const uint8_t dwarf_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
#define DWARF_NUMBER(index) dwarf_numbers[index]
#endif

typedef struct ring {
    struct perf_event_mmap_page *page; /* NULL if the CPU is offline */
    size_t data_pages;
    int fd; /* until the rings are sealed */
    uint64_t head, tail;
    uint64_t next_ns; /* of the record at `tail`, or UINT64_MAX */
} ring;

struct pz_rings {
    pz_observer_options options;
    uint32_t cpu_count;
    size_t ring_bytes;
    bool sees_kernel, stays_in_process, has_rings;
    pz_perf_handle *handles; /* of events with no ring of their own */
    size_t handle_count;
    uint64_t *scratch; /* for a record that wraps round its ring's end */
    ring **unread;     /* room for those that hold records; of many CPUs, that is few */
    ring items[];      /* the timers, then the samplers of faults */
};

static size_t choose_ring_bytes(pz_observer_target target, uint32_t cpu_count)
{
    struct rlimit locked = {0};
    size_t bytes = LARGE_RING_BYTES;

    getrlimit(RLIMIT_MEMLOCK, &locked);
    if (target == PZ_OBSERVE_SELF || locked.rlim_cur < ALL_RINGS_BYTES)
        bytes = SMALL_RING_BYTES;
    /* `record` also needs room for the switches of a tree of processes. */
    size_t least = target == PZ_OBSERVE_SELF ? LEAST_RING_BYTES : 2 * LEAST_RING_BYTES;
    while (bytes > least && bytes * cpu_count > ALL_RINGS_BYTES)
        bytes /= 2;
    return bytes;
}

pz_rings *pz_rings_new(const pz_observer_options *options)
{
    uint32_t cpu_count = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
    pz_rings *rings = calloc(1, sizeof *rings + (size_t)2 * cpu_count * sizeof(ring));

    if (!rings)
        return NULL;
    *rings = (pz_rings){*options,
                        cpu_count,
                        choose_ring_bytes(options->target, cpu_count),
                        .sees_kernel = true,
                        .stays_in_process = options->target == PZ_OBSERVE_SELF,
                        .scratch = malloc(RECORD_MAX_BYTES),
                        .unread = calloc((size_t)2 * cpu_count, sizeof(ring *))};
    if (rings->scratch && rings->unread)
        return rings;
    pz_rings_free(rings);
    return NULL;
}

/* A ring should hold 50 ms of samples. What a copy lacks is read from the process. */
static uint32_t stack_copy_bytes(size_t ring_bytes, uint32_t samples_per_second)
{
    uint32_t bytes = 32 * KIB;

    while (bytes > 8 * KIB && (size_t)bytes * samples_per_second / 20 > ring_bytes)
        bytes /= 2;
    return bytes;
}

static size_t ring_bytes_of(const pz_rings *rings, bool is_fault)
{
    return is_fault ? rings->ring_bytes / 2 : rings->ring_bytes;
}

void pz_ring_sample_ask(struct perf_event_attr *attr, uint32_t stack_bytes)
{
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                        PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = SAMPLED_REGISTERS;
    attr->sample_stack_user = stack_bytes;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC_RAW;
}

static struct perf_event_attr attributes(const pz_rings *rings, bool is_fault)
{
    uint32_t rate = rings->options.samples_per_second;
    struct perf_event_attr attr = pz_perf_attr(
        &(pz_perf_code){.type = PERF_TYPE_SOFTWARE,
                        .config = {is_fault ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_TASK_CLOCK},
                        .user = true,
                        .kernel = !is_fault && rings->sees_kernel});

    if (rate == 0)
        attr = pz_perf_dummy_attr();
    pz_ring_sample_ask(&attr, is_fault ? 8 * KIB : stack_copy_bytes(rings->ring_bytes, rate));
    attr.sample_period = is_fault ? PZ_FAULTS_PER_SAMPLE : rate ? 1000000000 / rate : 0;
    attr.inherit = attr.sample_id_all = attr.watermark = 1;
    attr.wakeup_watermark = UINT32_MAX;
    attr.disabled = attr.enable_on_exec = rings->options.target == PZ_OBSERVE_CHILD;
    attr.inherit_thread = rings->stays_in_process;
    attr.context_switch = attr.task = attr.comm = attr.comm_exec = !is_fault;
    attr.mmap = attr.mmap2 = !is_fault;
    return attr;
}

/* Gives a descriptor or a negated errno. The first refusals teach what this kernel allows. */
static int open_event(pz_rings *rings, uint32_t tid, uint32_t index)
{
    for (;;) {
        struct perf_event_attr attr = attributes(rings, index >= rings->cpu_count);
        long fd = syscall(SYS_perf_event_open, &attr, tid, index % rings->cpu_count, -1,
                          PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0)
            return (int)fd;
        if (rings->has_rings)
            return -errno;
        if ((errno == EACCES || errno == EPERM) && rings->sees_kernel)
            rings->sees_kernel = false;
        else if (errno == EINVAL && rings->stays_in_process)
            rings->stays_in_process = false; /* before Linux 5.13 */
        else
            return -errno;
    }
}

static int map_ring(pz_rings *rings, uint32_t index, int fd)
{
    ring *r = &rings->items[index];
    size_t page_bytes = (size_t)getpagesize();
    size_t least_bytes = index >= rings->cpu_count ? LEAST_RING_BYTES / 2 : LEAST_RING_BYTES;

    for (size_t bytes = ring_bytes_of(rings, index >= rings->cpu_count);
         !r->page && bytes >= least_bytes; bytes /= 2) {
        r->data_pages = (bytes + page_bytes - 1) / page_bytes;
        r->page = pz_perf_map(fd, r->data_pages, true);
    }
    r->fd = fd;
    rings->has_rings |= r->page != NULL;
    if (!r->page)
        pz_perf_close(fd);
    return r->page ? 0 : ENOBUFS;
}

static int share_ring(pz_rings *rings, uint32_t index, int fd)
{
    pz_perf_handle *handles = realloc(rings->handles, (rings->handle_count + 1) * sizeof *handles);
    int error =
        -pz_perf_sys_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (void *)(intptr_t)rings->items[index].fd);

    rings->handles = handles ? handles : rings->handles;
    if (error || !handles) {
        pz_perf_close(fd);
        return error ? error : ENOMEM;
    }
    return pz_perf_keep(fd, &handles[rings->handle_count++]) ? 0 : EMFILE;
}

int pz_rings_attach(pz_rings *rings, uint32_t tid, pz_event_ids *ids)
{
    uint32_t count = rings->cpu_count * (rings->options.samples_per_second ? 2 : 1);

    *ids = (pz_event_ids){0};
    for (uint32_t index = 0; index < count; index++) {
        int fd = open_event(rings, tid, index), error = -fd;
        if (fd >= 0) {
            pz_perf_sys_ioctl(fd, PERF_EVENT_IOC_ID, &ids->last);
            ids->first = ids->first ? ids->first : ids->last;
            error = (rings->items[index].page ? share_ring : map_ring)(rings, index, fd);
        }
        /* A CPU may be offline; and without faults, only their share of the kernel's time is lost.
         */
        if (error && error != ENODEV && index < rings->cpu_count)
            return error;
    }
    return ids->first ? 0 : ENODEV;
}

void pz_rings_seal(pz_rings *rings)
{
    for (ring *r = rings->items; r < rings->items + 2 * (size_t)rings->cpu_count; r++) {
        if (r->page && r->fd >= 0)
            pz_perf_close(r->fd);
        r->fd = -1;
    }
}

bool pz_rings_see_kernel(const pz_rings *rings)
{
    return rings->sees_kernel;
}

uint32_t pz_rings_cpu_count(const pz_rings *rings)
{
    return rings->cpu_count;
}

static const uint8_t *bytes_at(const ring *r, uint64_t position)
{
    return (const uint8_t *)r->page + r->page->data_offset + (position & (r->page->data_size - 1));
}

static uint64_t word_at(const ring *r, uint64_t position)
{
    return *(const uint64_t *)(const void *)bytes_at(r, position);
}

/* A sample begins with its id, thread and time; any other record ends with thread, time and id. */
static pz_ring_record record_at_tail(const ring *r)
{
    pz_ring_record record = {0};

    memcpy(&record.header, bytes_at(r, r->tail), sizeof record.header);
    bool is_sample = record.header.type == PERF_RECORD_SAMPLE;
    uint64_t thread_at = r->tail + (is_sample ? 16U : record.header.size - 24U);
    uint32_t ids[2];
    memcpy(ids, bytes_at(r, thread_at), sizeof ids);
    record.pid = ids[0];
    record.tid = ids[1];
    record.ns = word_at(r, thread_at + 8);
    record.event_id = word_at(r, is_sample ? thread_at - 8 : thread_at + 16);
    return record;
}

static void peek(ring *r)
{
    r->next_ns = r->tail < r->head ? record_at_tail(r).ns : UINT64_MAX;
}

static pz_ring_record take(pz_rings *rings, ring *r)
{
    pz_ring_record record = record_at_tail(r);
    uint32_t index = (uint32_t)(r - rings->items);
    uint64_t start = r->tail + sizeof record.header;
    size_t to_end = r->page->data_size - (start & (r->page->data_size - 1));

    record.cpu = index % rings->cpu_count;
    record.is_fault = index >= rings->cpu_count;
    record.body = (pz_bytes){bytes_at(r, start), record.header.size - sizeof record.header};
    if (record.body.bytes > to_end) {
        memcpy(rings->scratch, record.body.data, to_end);
        memcpy((uint8_t *)rings->scratch + to_end, bytes_at(r, 0), record.body.bytes - to_end);
        record.body.data = (const uint8_t *)rings->scratch;
    }
    r->tail += record.header.size;
    return record;
}

void pz_rings_drain(pz_rings *rings, uint64_t until_ns,
                    void (*visit)(void *context, const pz_ring_record *record), void *context)
{
    ring *end = rings->items + 2 * (size_t)rings->cpu_count;
    size_t count = 0;

    for (ring *r = rings->items; r < end; r++) {
        r->head = r->page ? __atomic_load_n(&r->page->data_head, __ATOMIC_ACQUIRE) : 0;
        peek(r);
        if (r->next_ns < until_ns)
            rings->unread[count++] = r;
    }
    while (count > 0) {
        ring *first = rings->unread[0];
        for (size_t i = 1; i < count; i++)
            first = rings->unread[i]->next_ns < first->next_ns ? rings->unread[i] : first;
        if (first->next_ns >= until_ns)
            return;

        pz_ring_record record = take(rings, first);
        visit(context, &record);
        __atomic_store_n(&first->page->data_tail, first->tail, __ATOMIC_RELEASE);
        peek(first);
    }
}

bool pz_ring_sample_read(const pz_ring_record *record, pz_thread_snapshot *out)
{
    const uint64_t *word = (const uint64_t *)(const void *)record->body.data + 3;

    if (*word++ != PERF_SAMPLE_REGS_ABI_64)
        return false;
    for (int i = 0; i < REGISTER_COUNT; i++)
        out->registers[DWARF_NUMBER(i)] = *word++;
    out->known = (UINT64_C(1) << REGISTER_COUNT) - 1;

    uint64_t room = *word++;
    out->stack = (pz_bytes){(const uint8_t *)word, room ? word[room / sizeof *word] : 0};
    return true;
}

void pz_rings_forget(pz_rings *rings)
{
    for (size_t i = 0; i < rings->handle_count; i++)
        pz_perf_release(&rings->handles[i]);
}

void pz_rings_free(pz_rings *rings)
{
    if (!rings)
        return;
    pz_rings_seal(rings);
    pz_rings_forget(rings);
    for (ring *r = rings->items; r < rings->items + 2 * (size_t)rings->cpu_count; r++)
        pz_perf_unmap(r->page, r->data_pages);
    free(rings->handles);
    free(rings->scratch);
    free((void *)rings->unread);
    free(rings);
}
