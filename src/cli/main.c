/* SPDX-License-Identifier: MIT */
/* The perfzone command. */
#include <errno.h>
#include <glib.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/help.h"
#include "cli/term/terminal.h"

static int run(int argc, char **argv)
{
    if (argc < 2) {
        pz_help_print_list(stderr, "");
        return PZ_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        pz_help_print_list(stdout, "");
        return PZ_EXIT_OK;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("perfzone %d.%d.%d\n", PZ_VERSION_MAJOR, PZ_VERSION_MINOR, PZ_VERSION_PATCH);
        return PZ_EXIT_OK;
    }
    return pz_help_dispatch(argc - 1, argv + 1);
}

static void do_nothing(G_GNUC_UNUSED int number)
{
}

/* A write past the limit then fails, as on a full disk. A handler, unlike SIG_IGN, does not pass
   to the programs that we run. */
static void survive_file_size_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
    /* Each chunk takes and frees buffers of this order; giving them back costs page faults. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    /* GLib makes its C locale at the first parse. Threads that race for that can be left with
       EAGAIN in errno, which g_ascii_string_to_signed() takes for a bad number. */
    g_ascii_strtoll("0", NULL, 10);
    survive_file_size_limit();

    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        if (errno != EPIPE)
            pz_say("cannot write the output: %s", strerror(errno));
        return status == PZ_EXIT_OK ? PZ_EXIT_FAILURE : status;
    }
    return status;
}
