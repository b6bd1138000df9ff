/* SPDX-License-Identifier: MIT */
/* The leak check runs in a process of its own, which `record` would put into the trace at times. */
#include <stdlib.h>

int __lsan_is_turned_off(void);

int __lsan_is_turned_off(void)
{
    return getenv("PERFZONE_RECORD") != NULL;
}
