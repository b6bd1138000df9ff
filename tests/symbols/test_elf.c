/* SPDX-License-Identifier: MIT */
/* ELF symbols and lines, of this very program and of programs built for the purpose. */
#include "support/testing.h"

#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "symbols/symbol_store.h"
#include "symbols/symbols.h"

static pz_error err;
static long a_variable[4];

static int note_bias(struct dl_phdr_info *module, size_t size, void *bias)
{
    (void)size;
    *(uint64_t *)bias = module->dlpi_addr;
    return 1;
}

static uint64_t in_file(uintptr_t address)
{
    uint64_t bias = 0;
    dl_iterate_phdr(note_bias, &bias);
    return address - bias;
}

/* Runs shell commands in a folder of their own, which has a small C++ program, and gives it. */
static const char *build(const char *name, const char *commands)
{
    const char *folder = scratch_path(name);
    g_autofree char *script = g_strconcat(
        "printf 'namespace game { int step(int n)\\n{ return n + 1; }\\n"
        "int step(double n) { return n; } }\\nint main() { return game::step(1); }' > a.cpp && ",
        commands, NULL);
    int status = -1;
    assert_int_equal(mkdir(folder, 0700), 0);
    assert_true(g_spawn_sync(folder, (char *[]){"/bin/sh", "-c", script, NULL}, NULL, 0, NULL, NULL,
                             NULL, NULL, &status, NULL));
    assert_int_equal(status, 0);
    return folder;
}

static guint count_named(pz_symbols *symbols, const char *name, pz_symbol *first)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(pz_symbol));
    pz_symbols_find(symbols, name, found);
    if (found->len)
        *first = g_array_index(found, pz_symbol, 0);
    return found->len;
}

static void assert_knows_step(const char *folder, const pz_symbol_search *search)
{
    g_autofree char *path = g_build_filename(folder, "a", NULL);
    g_autofree char *source = g_build_filename(folder, "a.cpp", NULL);
    g_autoptr(pz_symbols) symbols = NULL;
    assert_ok(pz_symbols_open(path, search, &symbols, &err));

    pz_symbol step = {0}, same = {0};
    assert_int_equal(count_named(symbols, "game::step", &step), 2);
    assert_int_equal(count_named(symbols, "_ZN4game4stepEi", &same), 1);
    assert_int_equal(count_named(symbols, "game::step(int)", &step), 1);
    assert_int_equal(step.start, same.start);
    assert_true(pz_symbols_function_at(symbols, step.start + step.size - 1, &same));
    assert_string_equal(same.name, "game::step(int)");

    pz_source_line line;
    assert_true(pz_symbols_line_at(symbols, step.start, &line));
    assert_string_equal(line.file, source);
    assert_int_equal(line.line, 2);
}

static void static_functions_and_variables_are_named(void **state)
{
    (void)state;
    g_autoptr(pz_symbols) symbols = NULL;
    assert_ok(pz_symbols_open("/proc/self/exe", NULL, &symbols, &err));
    pz_symbol symbol;
    assert_true(pz_symbols_function_at(symbols, in_file((uintptr_t)note_bias) + 1, &symbol));
    assert_string_equal(symbol.name, "note_bias");
    assert_true(pz_symbols_variable_at(symbols, in_file((uintptr_t)&a_variable[3]), &symbol));
    assert_string_equal(symbol.name, "a_variable");
    assert_false(pz_symbols_function_at(symbols, in_file((uintptr_t)a_variable), &symbol));
}

static void lines_need_no_address_index(void **state)
{
    (void)state;
    assert_knows_step(build("plain", "c++ -g a.cpp -o a && objcopy -R .debug_aranges a"), NULL);
}

#define SPLIT "objcopy --only-keep-debug --compress-debug-sections a a.debug && strip a && "

static void a_debug_link_is_followed_by_checksum(void **state)
{
    (void)state;
    assert_knows_step(build("link", "c++ -g -Wl,--build-id=none a.cpp -o a && " SPLIT
                                    "objcopy --add-gnu-debuglink=a.debug a"),
                      NULL);
}

static void debug_files_are_found_by_build_id(void **state)
{
    (void)state;
    const char *folder = build("id", "c++ -g -Wl,--build-id=0xabcd1234 a.cpp -o a && " SPLIT
                                     "install -D a.debug usr/lib/debug/.build-id/ab/cd1234.debug");
    assert_knows_step(folder, &(pz_symbol_search){.root = folder});
}

static void another_build_is_never_used(void **state)
{
    (void)state;
    const char *folder =
        build("store", "c++ -Wl,--build-id=0x01020304 a.cpp -o a && cp a b && cp a c");
    g_autofree char *a = g_build_filename(folder, "a", NULL);
    g_autofree char *b = g_build_filename(folder, "b", NULL);
    g_autofree char *c = g_build_filename(folder, "c", NULL);
    pz_symbol_search search = {.store = scratch_path("symbols"), .store_only = true};
    pz_build_id id = pz_build_id_of("\1\2\3\4", 4), other = pz_build_id_of("\1\3", 2);
    g_autoptr(pz_symbols) symbols = NULL;

    assert_int_equal(pz_symbols_locate(a, NULL, &other, NULL, &symbols, &err), PZ_ERR_NOT_FOUND);
    assert_int_equal(pz_symbols_locate(a, NULL, &id, &search, &symbols, &err), PZ_ERR_NOT_FOUND);
    assert_int_equal(pz_symbol_store_adopt(search.store, &other, b, &err), PZ_ERR_FORMAT);
    assert_false(pz_symbol_store_has(search.store, &other));
    assert_ok(pz_symbol_store_adopt(search.store, &id, c, &err));
    assert_ok(pz_symbols_locate("/gone", NULL, &id, &search, &symbols, &err));
}

static void other_files_are_refused(void **state)
{
    (void)state;
    pz_symbols *symbols = NULL;
    const char *path = scratch_path("other");
    assert_int_equal(pz_symbols_open(path, NULL, &symbols, &err), PZ_ERR_NOT_FOUND);
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_int_equal(pz_symbols_open(path, NULL, &symbols, &err), PZ_ERR_FORMAT);
    assert_true(g_file_set_contents(path, "\177ELF and no more", -1, NULL));
    assert_int_equal(pz_symbols_open(path, NULL, &symbols, &err), PZ_ERR_FORMAT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(static_functions_and_variables_are_named),
                                       cmocka_unit_test(lines_need_no_address_index),
                                       cmocka_unit_test(a_debug_link_is_followed_by_checksum),
                                       cmocka_unit_test(debug_files_are_found_by_build_id),
                                       cmocka_unit_test(another_build_is_never_used),
                                       cmocka_unit_test(other_files_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
