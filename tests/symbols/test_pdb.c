/* SPDX-License-Identifier: MIT */
/* Functions and lines from a PDB with no image beside it, checked against lld's own account. */
#include <glib/gstdio.h>
#include <stdio.h>

#include "support/testing.h"
#include "symbols/symbols.h"

static const char source[] = "int first(int n)\n{\n    return n + 1;\n}\n"
                             "int second(int n)\n{\n    return first(n) * 2;\n}\n";

static char *folder;

static char *path_of(const char *name)
{
    return g_build_filename(folder, name, NULL);
}

static char *run(const char *command)
{
    g_auto(GStrv) argv = g_strsplit(command, " ", -1);
    char *out = NULL;
    int status;
    if (!g_spawn_sync(folder, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, NULL, &status,
                      NULL)) {
        if (g_getenv("PZ_REQUIRE_TOOLS"))
            fail_msg("%s is not installed", argv[0]);
        print_message("skipped: %s is not installed\n", argv[0]);
        return NULL;
    }
    assert_int_equal(status, 0);
    return out;
}

/* The result says where the linker put each function. NULL if a tool is missing. */
static char *link_program(void)
{
    static const char *const steps[] = {
        "llvm-symbolizer --version",
        "clang --target=x86_64-pc-windows-msvc -g -gcodeview -c p.c -o p.obj",
        "lld-link /debug /nodefaultlib /entry:second /subsystem:console /lldmap:p.map p.obj"};
    g_autofree char *source_path = path_of("p.c");
    g_autofree char *map_path = path_of("p.map");
    g_file_set_contents(source_path, source, -1, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autofree char *out = run(steps[i]);
        if (!out)
            return NULL;
    }
    char *map;
    assert_true(g_file_get_contents(map_path, &map, NULL, NULL));
    return map;
}

static int set_up(void **state)
{
    folder = (char *)scratch_path("pdb");
    g_mkdir(folder, 0700);
    *state = link_program();
    return 0;
}

static int tear_down(void **state)
{
    g_free(*state);
    return 0;
}

static uint64_t address_of(const char *map, const char *line_ending)
{
    const char *at = strstr(map, line_ending);
    assert_non_null(at);
    while (at[-1] != '\n')
        at--;
    return g_ascii_strtoull(at, NULL, 16);
}

static void addresses_give_function_file_and_line(void **state)
{
    if (!*state)
        skip();
    pz_error err;
    g_autofree char *path = path_of("p.pdb");
    g_autoptr(pz_symbols) symbols = NULL;
    assert_ok(pz_symbols_open(path, NULL, &symbols, &err));

    pz_symbol symbol;
    pz_source_line line;
    assert_true(pz_symbols_function_at(symbols, address_of(*state, " first\n") + 1, &symbol));
    assert_string_equal(symbol.name, "first");
    assert_true(pz_symbols_function_at(symbols, address_of(*state, " second\n"), &symbol));
    assert_string_equal(symbol.name, "second");
    assert_true(pz_symbols_line_at(symbols, address_of(*state, " second\n"), &line));
    assert_true(g_str_has_suffix(line.file, "p.c"));
    assert_int_equal(line.line, 6);
    assert_false(pz_symbols_function_at(symbols, 0x10, &symbol));
}

static void a_pdb_is_found_by_the_images_guid_and_age_and_no_other(void **state)
{
    if (!*state)
        skip();
    g_autofree char *image_path = path_of("p.exe");
    g_autofree char *image = NULL;
    gsize size;
    assert_true(g_file_get_contents(image_path, &image, &size, NULL));
    pz_build_id id = pz_build_id_of((char *)memmem(image, size, "RSDS", 4) + 4, 20);

    pz_error err;
    g_setenv("PERFZONE_DEBUG_PATH", folder, TRUE);
    g_autoptr(pz_symbols) symbols = NULL;
    assert_ok(pz_symbols_locate("C:\\p.exe", "C:\\build\\p.pdb", &id, NULL, &symbols, &err));
    id.bytes[16]++;
    assert_int_equal(pz_symbols_locate("C:\\p.exe", "C:\\build\\p.pdb", &id, NULL, &symbols, &err),
                     PZ_ERR_NOT_FOUND);
    assert_non_null(strstr(err.message, "not the build that was recorded"));
    g_unsetenv("PERFZONE_DEBUG_PATH");
}

static void a_cut_pdb_and_a_missing_or_dying_symbolizer_do_no_harm(void **state)
{
    if (!*state)
        skip();
    g_autofree char *path = path_of("p.pdb");
    g_autofree char *cut_path = path_of("cut.pdb");
    g_autofree char *bytes = NULL;
    gsize size;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    g_file_set_contents(cut_path, bytes, (gssize)size - 1, NULL);

    pz_error err;
    pz_symbol symbol;
    g_autoptr(pz_symbols) symbols = NULL;
    assert_int_equal(pz_symbols_open(cut_path, NULL, &symbols, &err), PZ_ERR_FORMAT);
    g_setenv("PERFZONE_LLVM_SYMBOLIZER", "no-such-symbolizer", true);
    assert_int_equal(pz_symbols_open(path, NULL, &symbols, &err), PZ_ERR_UNSUPPORTED);
    assert_non_null(strstr(err.message, "install LLVM"));
    g_setenv("PERFZONE_LLVM_SYMBOLIZER", "false", true);
    assert_ok(pz_symbols_open(path, NULL, &symbols, &err));
    for (uint64_t offset = 0; offset < 2; offset++)
        assert_false(
            pz_symbols_function_at(symbols, address_of(*state, " first\n") + offset, &symbol));
    g_unsetenv("PERFZONE_LLVM_SYMBOLIZER");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_give_function_file_and_line),
        cmocka_unit_test(a_pdb_is_found_by_the_images_guid_and_age_and_no_other),
        cmocka_unit_test(a_cut_pdb_and_a_missing_or_dying_symbolizer_do_no_harm),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
