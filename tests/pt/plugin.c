/* SPDX-License-Identifier: MIT */
/* A library that subject.c loads while it runs. */
int plugin_work(int count);

int plugin_work(int count)
{
    volatile int sum = 0;

    for (int i = 0; i < count; i++)
        sum += i;
    return sum;
}
