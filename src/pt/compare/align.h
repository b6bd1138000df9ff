/* SPDX-License-Identifier: MIT */
/* Pairs the items of two sequences, in order, for the highest total score. */
#ifndef PZ_PT_COMPARE_ALIGN_H
#define PZ_PT_COMPARE_ALIGN_H

enum {
    PZ_PT_UNPAIRED = -1
};

/** 0 if the two cannot be a pair; `best` if nothing could suit either better. */
typedef int pz_pt_pair_score(const void *context, int first, int second);

typedef struct pz_pt_alignment {
    int counts[2];
    int *partners[2]; /* for each item, its partner's index or PZ_PT_UNPAIRED */
} pz_pt_alignment;

/** Long sequences are aligned a few thousand items at a time, so time grows only with length. */
pz_pt_alignment pz_pt_align(int first_count, int second_count, pz_pt_pair_score *score, int best,
                            const void *context);
void pz_pt_alignment_clear(pz_pt_alignment *alignment);

static inline void pz_pt_alignment_pair(pz_pt_alignment *alignment, int first, int second)
{
    alignment->partners[0][first] = second;
    alignment->partners[1][second] = first;
}

#endif
