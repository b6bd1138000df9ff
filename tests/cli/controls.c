/* SPDX-License-Identifier: MIT */
/* Puts characters that a terminal would obey into every kind of recorded text. */
#include <perfzone/perfzone.h>

/* ESC, BEL, CR, DEL, C1's CSI as UTF-8 and as a byte, and four that turn or break the line. */
#define HOSTILE "a\033]0;t\a\r\177\302\233 \233 \342\200\256\342\201\247\330\234\342\200\250z"

int main(void)
{
    static int lock;
    pz_thread_name(HOSTILE);
    pz_thread_group(HOSTILE);
    pz_lock_name(&lock, HOSTILE);
    for (int i = 0; i < 50; i++) {
        PZ_ZONEF(HOSTILE, "s=%s " HOSTILE, HOSTILE);
        PZ_ZONE("child " HOSTILE);
        PZ_MESSAGE("%s", HOSTILE);
        PZ_PLOT(HOSTILE, i);
        PZ_FRAME_NAMED(HOSTILE);
        PZ_ASYNC_BEGIN(HOSTILE, i);
        PZ_ASYNC_END(HOSTILE, i);
        PZ_ALLOC_IN(HOSTILE, &lock + 1, 8);
        pz_lock_waiting(&lock, 0);
        pz_lock_acquired(&lock, 0);
        pz_lock_releasing(&lock, 0);
    }
    return 0;
}
