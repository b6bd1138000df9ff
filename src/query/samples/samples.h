/* SPDX-License-Identifier: MIT */
/* Stack samples: each says where a thread was at one instant, and stands for some CPU time. */
#ifndef PZ_QUERY_SAMPLES_SAMPLES_H
#define PZ_QUERY_SAMPLES_SAMPLES_H

#include "store/read/trace.h"
#include "wire/sample_modes.h"

typedef struct pz_sample {
    int64_t time, weight; /* the weight is 0 unless the trace's samples weigh time */
    uint32_t thread;
    uint32_t stack;      /* the program's own, also for time in the kernel; 0 if it is not known */
    pz_sample_mode mode; /* PZ_SAMPLE_USER, _SYSTEM_CALL, _PAGE_FAULT or _KERNEL */
    /* An imported one may stand for many, and its amount may be in another unit than time. */
    int64_t count, amount;
} pz_sample;

/** What amounts count, such as "cycles"; "" if they are nanoseconds, and so equal the weights. */
const char *pz_samples_unit(const pz_catalog *catalog);

typedef void pz_sample_visitor(void *context, const pz_sample *sample);

/** Visits, in time order, the samples of one thread with from <= time < to. */
pz_status pz_samples_of_thread(pz_trace *trace, uint32_t thread, int64_t from, int64_t to,
                               pz_sample_visitor *visit, void *context, pz_error *err);

/** Visits the samples in a selection's range, of the threads that its tracks belong to. */
pz_status pz_samples_each(pz_trace *trace, pz_selection selection, pz_sample_visitor *visit,
                          void *context, pz_error *err);

/** A frame's function or, where that has no name, its module in brackets. It lasts for good. */
const char *pz_frame_function(const pz_stack_frame *frame);

#endif
