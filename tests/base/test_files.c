/* SPDX-License-Identifier: MIT */
/* Making way for an output never destroys or displaces what a user needs. */
#include "support/testing.h"

#include <glib.h>
#include <sys/stat.h>

#include "base/files.h"

static void each_earlier_output_gets_a_name_of_its_own(G_GNUC_UNUSED void **state)
{
    const char *path = scratch_path("out"), *endings[] = {".old", ".old.2"};
    pz_error err;
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *kept = NULL, *contents = NULL;
        assert_true(g_file_set_contents(path, endings[i], -1, NULL));
        assert_ok(pz_set_aside(path, &kept, &err));
        assert_true(g_str_has_suffix(kept, endings[i]));
        assert_true(g_file_get_contents(kept, &contents, NULL, NULL));
        assert_string_equal(contents, endings[i]);
        assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    }
}

static void a_pipe_stays_where_it_is(G_GNUC_UNUSED void **state)
{
    const char *path = scratch_path("pipe");
    g_autofree char *kept = NULL;
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_int_equal(pz_set_aside(path, &kept, NULL), PZ_ERR_ARGUMENT);
    assert_true(g_file_test(path, G_FILE_TEST_EXISTS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_earlier_output_gets_a_name_of_its_own),
                                       cmocka_unit_test(a_pipe_stays_where_it_is)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
