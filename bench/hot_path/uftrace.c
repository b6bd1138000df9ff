/* SPDX-License-Identifier: MIT */
/* The program that uftrace records. Its calls are built with -pg, which lets it read arguments. */
#include "batches.h"

void call_batch(void);
void call_batch_with_values(void);

int main(void)
{
    measure("empty", call_batch, NULL, 1);
    measure("empty_2", call_batch, NULL, 2);
    measure("values", call_batch_with_values, NULL, 1);
    return 0;
}
