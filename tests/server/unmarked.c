/* SPDX-License-Identifier: MIT */
/* A program whose zones have no names but those in its symbols. It runs until its input ends. */
#include <stdio.h>

__attribute__((noinline)) static int known_by_symbols_alone(int number)
{
    return number + 1;
}

int main(void)
{
    int number = known_by_symbols_alone(0);
    while (getchar() != EOF)
        number = known_by_symbols_alone(number);
    return number < 0;
}
