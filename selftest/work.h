/* SPDX-License-Identifier: MIT */
/* What the self-test measures. */
#ifndef PZ_SELFTEST_WORK_H
#define PZ_SELFTEST_WORK_H

#include <stdbool.h>
#include <stdint.h>

/** Runs the same few instructions `turns` times. */
void work_spin(uint32_t turns);

/** Gives up the CPU for some milliseconds. */
void work_sleep(void);

/** Goes on on another CPU. False if there is none. */
bool work_move(void);

#endif
