/* SPDX-License-Identifier: MIT */
/* Scratch folders and seeded numbers for tests. */
#include "support/testing.h"

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"

static char *scratch_root;
static GPtrArray *scratch_names;
static pid_t scratch_owner;

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        pz_remove_tree(scratch_root);
}

const char *scratch_path(const char *name)
{
    if (!scratch_root) {
        scratch_root = g_dir_make_tmp("perfzone-test-XXXXXX", NULL);
        assert_non_null(scratch_root);
        scratch_names = g_ptr_array_new();
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    char *path = g_strdup_printf("%s/%u-%s", scratch_root, scratch_names->len, name);
    g_ptr_array_add(scratch_names, path);
    return path;
}

uint64_t random_next(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}
