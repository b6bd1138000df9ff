/* SPDX-License-Identifier: MIT */
/* ELF symbols and lines, of this very program and of programs built for the purpose. */
#include "support/testing.h"

#include <link.h>
#include <stdio.h>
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

static void assert_knows_step(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "a", NULL);
    g_autofree char *source = g_build_filename(folder, "a.cpp", NULL);
    g_autoptr(pz_symbols) symbols = NULL;
    assert_ok(pz_symbols_open(path, NULL, &symbols, &err));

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
    assert_knows_step(build("plain", "c++ -g a.cpp -o a && objcopy -R .debug_aranges a"));
}

#define SPLIT "objcopy --only-keep-debug --compress-debug-sections a a.debug && strip a && "

static void a_debug_link_is_followed_by_checksum(void **state)
{
    (void)state;
    assert_knows_step(build("link", "c++ -g -Wl,--build-id=none a.cpp -o a && " SPLIT
                                    "objcopy --add-gnu-debuglink=a.debug a"));
}

static pz_symbols *open_built(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "a", NULL);
    pz_symbols *symbols = NULL;
    assert_ok(pz_symbols_open(path, NULL, &symbols, &err));
    return symbols;
}

static bool knows_step(const char *folder)
{
    g_autoptr(pz_symbols) symbols = open_built(folder);
    return count_named(symbols, "game::step", &(pz_symbol){0}) > 0;
}

static void a_symbolic_link_leads_to_the_debug_file_too(void **state)
{
    (void)state;
    assert_knows_step(build("symlink", "c++ -g a.cpp -o a && " SPLIT
                                       "objcopy --add-gnu-debuglink=a.debug a && mkdir real && "
                                       "mv a a.debug real && ln -s real/a a"));
}

static void a_debug_file_with_no_lines_still_gives_names(void **state)
{
    (void)state;
    assert_true(knows_step(
        build("names", "c++ a.cpp -o a && " SPLIT "objcopy --add-gnu-debuglink=a.debug a")));
}

static void move(const char *from, const char *to)
{
    g_autofree char *folder = g_path_get_dirname(to);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    assert_int_equal(rename(from, to), 0);
}

static void each_folder_of_the_debug_path_is_searched(void **state)
{
    (void)state;
    const char *folder =
        build("path", "c++ -g -Wl,--build-id=0xabcd1234 a.cpp -o a && " SPLIT
                      "objcopy --add-gnu-debuglink=a.debug a && mkdir first && "
                      "c++ -g -Wl,--build-id=0x99999999 a.cpp -O2 -Dgame=other -o first/a.debug");
    g_autofree char *setting = g_strdup_printf(":/absent:%s/first::%s/second/", folder, folder);
    g_autofree char *beside = g_build_filename(folder, "a.debug", NULL);
    g_autofree char *flat = g_build_filename(folder, "second/a.debug", NULL);
    g_autofree char *mirrored = g_build_filename(folder, "second", beside, NULL);
    g_autofree char *by_id = g_build_filename(folder, "second/.build-id/ab/cd1234.debug", NULL);
    const char *places[] = {beside, flat, mirrored, by_id};

    for (size_t i = 1; i < G_N_ELEMENTS(places); i++) {
        move(places[i - 1], places[i]);
        g_unsetenv("PERFZONE_DEBUG_PATH");
        assert_false(knows_step(folder));
        g_setenv("PERFZONE_DEBUG_PATH", setting, true);
        assert_knows_step(folder);
    }

    pz_build_id id = pz_build_id_of("\xab\xcd\x12\x34", 4);
    g_autoptr(pz_symbols) symbols = NULL;
    assert_ok(pz_symbols_locate("/gone", NULL, &id, NULL, &symbols, &err));
    assert_int_equal(count_named(symbols, "game::step", &(pz_symbol){0}), 2);
    g_unsetenv("PERFZONE_DEBUG_PATH");
}

/* As rustc 1.95 spells them, in its legacy scheme and in v0; the suffixes are LLVM's. */
static const struct {
    const char *linked, *shown;
} rust_names[] = {
    {"_ZN1r4game5World4tick17hf76b86614ee818abE", "r::game::World::tick"},
    {"_ZN1r4game5World4tick17hf76b86614ee818abE.cold", "r::game::World::tick [clone .cold]"},
    {"_ZN1r4game4pick17h1cc13e2f3b25897bE.llvm.1234", "r::game::pick"},
    {"_ZN56_$LT$r..game..World$u20$as$u20$core..ops..drop..Drop$GT$4drop17h0b5e8d1f3a7c9246E",
     "<r::game::World as core::ops::drop::Drop>::drop"},
    {"_RNvMNtCs6GmmlP4bgsG_1r4gameNtB2_5World4tick", "<r::game::World>::tick"},
    {"_RINvNtCs6GmmlP4bgsG_1r4game4takehEB4_", "r::game::take::<u8>"},
    {"_RINvNtCs6GmmlP4bgsG_1r4game4takeyEB4_", "r::game::take::<u64>"}};

static void rust_functions_are_shown_and_found_by_their_paths(void **state)
{
    (void)state;
    g_autoptr(GString) commands = g_string_new("printf '%s\\n' .text");
    for (size_t i = 0; i < G_N_ELEMENTS(rust_names); i++)
        g_string_append_printf(commands, " '.type \"%s\", %%function; \"%s\": nop'",
                               rust_names[i].linked, rust_names[i].linked);
    g_string_append(commands, " > a.s && cc -shared -nostdlib a.s -o a");
    g_autoptr(pz_symbols) symbols = open_built(build("rust", commands->str));
    pz_symbol symbol = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(rust_names); i++) {
        assert_int_equal(count_named(symbols, rust_names[i].linked, &symbol), 1);
        assert_true(pz_symbols_function_at(symbols, symbol.start, &symbol));
        assert_string_equal(symbol.name, rust_names[i].shown);
        assert_int_equal(count_named(symbols, symbol.name, &symbol), !strstr(symbol.name, ".cold"));
    }
    assert_int_equal(count_named(symbols, "r::game::take", &symbol), 2);
    assert_int_equal(count_named(symbols, "r::game", &symbol), 0);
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
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(static_functions_and_variables_are_named),
        cmocka_unit_test(lines_need_no_address_index),
        cmocka_unit_test(a_debug_link_is_followed_by_checksum),
        cmocka_unit_test(a_symbolic_link_leads_to_the_debug_file_too),
        cmocka_unit_test(a_debug_file_with_no_lines_still_gives_names),
        cmocka_unit_test(each_folder_of_the_debug_path_is_searched),
        cmocka_unit_test(rust_functions_are_shown_and_found_by_their_paths),
        cmocka_unit_test(another_build_is_never_used),
        cmocka_unit_test(other_files_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
