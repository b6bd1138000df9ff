/* SPDX-License-Identifier: MIT */
/*
 * The tally counts processes whose recording is missing, wholly or in part, by cause. A process
 * that cannot write its stream cannot say so in it, so it adds to a tally that its run shares.
 */
#ifndef PZ_WIRE_TALLY_H
#define PZ_WIRE_TALLY_H

#include <stdint.h>

/** The numbers are stored. */
typedef enum pz_missing_cause {
    PZ_MISSING_NO_MEMORY = 0,
    PZ_MISSING_FILE_LIMIT = 1,
    PZ_MISSING_NO_ACCESS = 2, /* to the stream file */
    PZ_MISSING_WRITE_FAILED = 3,
    PZ_MISSING_UNREACHABLE = 4, /* the server, or `record` */
    PZ_MISSING_OUTLIVED = 5,    /* `record` */
    PZ_MISSING_OTHER_RELEASE = 6,
    PZ_MISSING_OVERWRITTEN = 7, /* the buffer, by the program */
    PZ_MISSING_NOT_TAKEN = 8,   /* by `record` */
    PZ_MISSING_CAUSES_MAX = 16
} pz_missing_cause;

typedef struct pz_tally {
    uint32_t processes[PZ_MISSING_CAUSES_MAX];
} pz_tally;

#endif
