/* SPDX-License-Identifier: MIT */
/* Stands in for libFuzzer in ordinary builds: runs a target once on each file that is named. */
#include <glib.h>
#include <stdio.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        g_autofree char *bytes = NULL;
        size_t size;
        if (!g_file_get_contents(argv[i], &bytes, &size, NULL)) {
            fprintf(stderr, "cannot read %s\n", argv[i]);
            return 1;
        }
        /* An exact copy, so that ASan sees a read of even one byte too many. */
        g_autofree uint8_t *exact = g_memdup2(bytes, size);
        LLVMFuzzerTestOneInput(exact, size);
    }
    printf("%d inputs\n", argc - 1);
    return 0;
}
