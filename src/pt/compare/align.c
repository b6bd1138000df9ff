/* SPDX-License-Identifier: MIT */
/* A weighted longest common subsequence, over a window that slides along both sequences. */
#include "pt/compare/align.h"

#include <glib.h>
#include <stdint.h>

enum {
    WINDOW = 2000
};

typedef struct aligner {
    pz_pt_alignment *result;
    pz_pt_pair_score *score;
    const void *context;
    int at[2];
} aligner;

/* Unless the window holds all that is left, only its first half is trusted. */
static void align_window(aligner *self)
{
    int left[2] = {self->result->counts[0] - self->at[0], self->result->counts[1] - self->at[1]};
    int rows = MIN(left[0], WINDOW), columns = MIN(left[1], WINDOW), width = columns + 1;
    int trusted = MAX(left[0], left[1]) > WINDOW ? WINDOW / 2 : WINDOW;
    uint16_t *totals = g_new0(uint16_t, (size_t)(rows + 1) * width);

    for (int i = rows; i--;) {
        for (int j = columns; j--;) {
            uint16_t *cell = &totals[i * width + j];
            int score = self->score(self->context, self->at[0] + i, self->at[1] + j);
            *cell = MAX(MAX(cell[1], cell[width]), score ? cell[width + 1] + score : 0);
        }
    }

    int i = 0, j = 0;
    while (i < MIN(rows, trusted) && j < MIN(columns, trusted)) {
        const uint16_t *cell = &totals[i * width + j];
        int score = self->score(self->context, self->at[0] + i, self->at[1] + j);
        if (score && *cell == cell[width + 1] + score)
            pz_pt_alignment_pair(self->result, self->at[0] + i++, self->at[1] + j++);
        else if (*cell == cell[width] && (*cell != cell[1] || left[0] - i > left[1] - j))
            i++;
        else
            j++;
    }
    self->at[0] += i;
    self->at[1] += j;
    g_free(totals);
}

pz_pt_alignment pz_pt_align(int first_count, int second_count, pz_pt_pair_score *score, int best,
                            const void *context)
{
    pz_pt_alignment result = {{first_count, second_count}};
    aligner self = {&result, score, context};

    for (int side = 0; side < 2; side++) {
        result.partners[side] = g_new(int, result.counts[side] + 1);
        for (int i = 0; i < result.counts[side]; i++)
            result.partners[side][i] = PZ_PT_UNPAIRED;
    }
    while (self.at[0] < first_count && self.at[1] < second_count) {
        if (score(context, self.at[0], self.at[1]) == best)
            pz_pt_alignment_pair(&result, self.at[0]++, self.at[1]++);
        else
            align_window(&self);
    }
    return result;
}

void pz_pt_alignment_clear(pz_pt_alignment *alignment)
{
    g_free(alignment->partners[0]);
    g_free(alignment->partners[1]);
}
