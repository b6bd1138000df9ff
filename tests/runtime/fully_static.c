/* SPDX-License-Identifier: MIT */
/* Linked with -static. It has zones before the unwinder has its tables, and after it lost them. */
#include <perfzone/perfzone.h>

__attribute__((constructor(200))) static void before_main(void)
{
    PZ_ZONE("early");
}

__attribute__((destructor(200))) static void after_main(void)
{
    PZ_ZONE("late");
}

__attribute__((noinline)) static void work(void)
{
    PZ_ZONE("work");
}

int main(void)
{
    work();
    return 0;
}
