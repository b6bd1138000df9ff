/* SPDX-License-Identifier: MIT */
/* The parts of perf.data that the perf tool defines, and so are not in <linux/perf_event.h>. */
#ifndef PZ_PT_PERF_DATA_FORMAT_H
#define PZ_PT_PERF_DATA_FORMAT_H

#include <linux/perf_event.h>
#include <stdint.h>

#define PZ_PERF_MAGIC "PERFILE2"

typedef struct pz_perf_section {
    uint64_t offset, size;
} pz_perf_section;

typedef struct pz_perf_header {
    char magic[8];
    uint64_t size; /* PZ_PERF_PIPE_HEADER_BYTES in the pipe form, which ends here */
    uint64_t attr_size;
    pz_perf_section attrs, data, event_types;
    uint64_t features[4]; /* a section for each set bit follows the data */
} pz_perf_header;

enum {
    PZ_PERF_PIPE_HEADER_BYTES = 16,
    PZ_PERF_BUILD_ID_BYTES = 20,
    PZ_PERF_MISC_BUILD_ID_SIZE = 1 << 15,
    PZ_PERF_FEATURE_BUILD_ID = 2,
    PZ_PERF_AUXTRACE_INTEL_PT = 1
};

enum {
    PZ_PERF_RECORD_ATTR = 64,
    PZ_PERF_RECORD_TRACING_DATA = 66,
    PZ_PERF_RECORD_BUILD_ID = 67,
    PZ_PERF_RECORD_ID_INDEX = 69,
    PZ_PERF_RECORD_AUXTRACE_INFO = 70,
    PZ_PERF_RECORD_AUXTRACE = 71,
    PZ_PERF_RECORD_COMPRESSED = 81,
    PZ_PERF_RECORD_COMPRESSED2 = 83
};

/** AUXTRACE_INFO for Intel PT. The text of the filters follows it. */
typedef struct pz_perf_pt_info {
    uint32_t type, reserved;
    uint64_t pmu_type;
    uint64_t time_shift, time_mult, time_zero, has_time_zero;
    uint64_t tsc_mask, noretcomp_mask;
    uint64_t switch_records, snapshot, per_cpu;
    uint64_t mtc_mask, mtc_period_mask;
    uint64_t tsc_ctc_numerator, tsc_ctc_denominator;
    uint64_t cyc_mask;
    uint64_t nominal_ratio;
    uint64_t filter_bytes;
} pz_perf_pt_info;

/** The packets follow the record, and are not counted in its header's size. */
typedef struct pz_perf_auxtrace {
    uint64_t size, offset, reference;
    uint32_t index;
    int32_t tid, cpu;
    uint32_t reserved;
} pz_perf_auxtrace;

/* Bits of perf_event_attr.config, which are those of the CPU's IA32_RTIT_CTL. */
enum {
    PZ_PERF_PT_PASS_THROUGH = 1 << 0, /* without it the kernel sets BRANCH itself */
    PZ_PERF_PT_CYC = 1 << 1,
    PZ_PERF_PT_MTC = 1 << 9,
    PZ_PERF_PT_TSC = 1 << 10,
    PZ_PERF_PT_NORETCOMP = 1 << 11,
    PZ_PERF_PT_BRANCH = 1 << 13,
    PZ_PERF_PT_MTC_PERIOD_SHIFT = 14
};

#endif
