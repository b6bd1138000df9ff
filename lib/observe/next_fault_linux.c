/* SPDX-License-Identifier: MIT */
/* The kernel turns the event off after one sample, which thus lies at the start of its ring. */
#include "observe/next_fault.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    STACK_BYTES = 8192,
    DATA_PAGES = 4,
    TIME_WORD = 2
};

void pz_next_fault_await(pz_next_fault *fault, uint32_t tid)
{
    struct perf_event_attr attr = pz_perf_attr(&(pz_perf_code){
        .type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_PAGE_FAULTS}, .user = true});

    pz_ring_sample_ask(&attr, STACK_BYTES);
    attr.sample_period = attr.disabled = 1;
    pz_next_fault_clear(fault);

    int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return;
    if ((fault->page = pz_perf_map(fd, DATA_PAGES, true)))
        syscall(SYS_ioctl, fd, PERF_EVENT_IOC_REFRESH, 1);
    pz_perf_close(fd);
    fault->since_ns = pz_observer_now_ns();
}

void pz_next_fault_clear(pz_next_fault *fault)
{
    pz_perf_unmap(fault->page, DATA_PAGES);
    *fault = (pz_next_fault){0};
}

uint64_t pz_next_fault_read(const pz_next_fault *fault, pz_thread_snapshot *out)
{
    if (!fault->page || __atomic_load_n(&fault->page->data_head, __ATOMIC_ACQUIRE) == 0)
        return 0;

    const struct perf_event_header *header =
        (const void *)((const uint8_t *)fault->page + fault->page->data_offset);
    const uint64_t *words = (const void *)(header + 1);
    pz_ring_record record = {.body = {(const uint8_t *)words, header->size - sizeof *header}};
    return header->type == PERF_RECORD_SAMPLE && pz_ring_sample_read(&record, out)
               ? words[TIME_WORD]
               : 0;
}
