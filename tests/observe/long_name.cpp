/* SPDX-License-Identifier: MIT */
/* Spends its time in a function whose linked name is several kilobytes long. */
#include <ctime>
#include <utility>

static volatile unsigned sink;

template <int... Numbers>
__attribute__((noinline)) void churn(std::integer_sequence<int, Numbers...>)
{
    while (std::clock() < CLOCKS_PER_SEC / 20) {
        for (int i = 0; i < 100000; i++)
            sink = sink + 1;
    }
}

int main()
{
    churn(std::make_integer_sequence<int, 400>());
    return 0;
}
