/* SPDX-License-Identifier: MIT */
/* Results through each renderer: extreme values come out exactly, and nested tables line up. */
#include "support/testing.h"

#include <math.h>
#include <unistd.h>

#include "cli/term/result.h"
#include "query/lacks.h"
#include "query/result/render.h"

static const pz_row_type extreme =
    PZ_ROW_TYPE("Extreme", {"n", PZ_CELL_INT, .title = "n", .nullable = true},
                {"id", PZ_CELL_ID, .title = "id", .nullable = true},
                {"x", PZ_CELL_REAL, .title = "x", .nullable = true},
                {"text", PZ_CELL_TEXT, .title = "text", .nullable = true});

static pz_result *extremes(void)
{
    pz_result *table = pz_result_new(&extreme, NULL);
    PZ_PUT(table, UINT64_MAX, INT64_MAX, (double)NAN, "\xff\"\xc3\xa9\xc3");
    PZ_PUT(table, INT64_MIN, (INT64_C(1) << 53) + 1, (double)INFINITY, pz_cell_bytes("a\0b", 3));
    PZ_PUT(table, 0, -1, (double)-INFINITY, "");
    PZ_PUT(table, 1, 1, 0.1 + 0.2, "\xed\xb3\xbf");
    PZ_PUT(table, PZ_NULL, PZ_NULL, PZ_NULL, PZ_NULL);
    return table;
}

static void assert_json(pz_result *table, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(pz_json) json = pz_json_to_string(text);
    pz_result_json(json, NULL, table);
    assert_string_equal(g_strdelimit(text->str, "\"", '\''), expected);
}

static void assert_printed(pz_result *table, size_t limit, const char *expected)
{
    const char *path = scratch_path("out");
    FILE *file = fopen(path, "w");
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(fileno(file), STDOUT_FILENO);
    pz_print_table(NULL, table, limit);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    fclose(file);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    assert_string_equal(text, expected);
}

static void json_loses_nothing(G_GNUC_UNUSED void **state)
{
    g_autoptr(pz_result) table = extremes();
    assert_json(table, "[{'n':18446744073709551615,'id':'9223372036854775807','x':'NaN',"
                       "'text':'\\udcff\\u0022é\\udcc3'},"
                       "{'n':-9223372036854775808,'id':'9007199254740993','x':'Infinity',"
                       "'text':'a\\u0000b'},"
                       "{'n':0,'id':'-1','x':'-Infinity','text':''},"
                       "{'n':1,'id':'1','x':0.30000000000000004,'text':'\\udced\\udcb3\\udcbf'},"
                       "{'n':null,'id':null,'x':null,'text':null}]");
}

static void csv_loses_nothing(G_GNUC_UNUSED void **state)
{
    static const char expected[] =
        "n,id,x,text\n"
        "18446744073709551615,9223372036854775807,NaN,\"\xff\"\"é\xc3\"\n"
        "-9223372036854775808,9007199254740993,Infinity,\"a\0b\"\n"
        "0,-1,-Infinity,\"\"\n"
        "1,1,0.30000000000000004,\xed\xb3\xbf\n"
        ",,,\n";
    g_autoptr(pz_result) table = extremes();
    char text[sizeof expected + 1] = {0};
    FILE *file = fmemopen(text, sizeof text, "w");
    pz_result_csv(file, table);
    fclose(file);
    assert_memory_equal(text, expected, sizeof expected);
}

static void the_terminal_loses_nothing(G_GNUC_UNUSED void **state)
{
    g_autoptr(pz_result) table = extremes();
    assert_printed(
        table, SIZE_MAX,
        "                   n                   id                    x  text\n"
        "18446744073709551615  9223372036854775807                  NaN  \\xff\"é\\xc3\n"
        "-9223372036854775808     9007199254740993             Infinity  a\\x00b\n"
        "                   0                   -1            -Infinity\n"
        "                   1                    1  0.30000000000000004  \\xed\\xb3\\xbf\n"
        "                   -                    -                    -  -\n");
}

static const pz_row_type holder = PZ_ROW_TYPE(
    "Holder", {"zone", PZ_CELL_TEXT, .title = "in", .nullable = true, .if_null = "(none)"},
    {"wait_ns", PZ_CELL_INT, PZ_IN_NS, "waited"});
static const pz_row_type lock = PZ_ROW_TYPE(
    "Lock", {"name", PZ_CELL_TEXT, .title = "lock"}, {NULL, PZ_CELL_INT, PZ_IN_BYTES, "size"},
    {"rank", PZ_CELL_INT}, {"holders", PZ_CELL_TABLE, 0, "Holders", &holder, .most_shown = 2});

static void a_limit_is_for_people_and_says_what_it_cut(G_GNUC_UNUSED void **state)
{
    g_autoptr(pz_result) locks = pz_result_new(&lock, NULL);
    PZ_PUT(locks, "idle", 1, 1);
    pz_result_nest(locks);
    PZ_PUT(locks, "busy", 2000, 2);
    PZ_PUT(pz_result_nest(locks), "a", 3000000);
    PZ_PUT(pz_result_last(locks)->nested, PZ_NULL, 20, "c", 1);
    pz_result_sort(locks, "rank");

    assert_printed(locks, 1,
                   "lock     size\n"
                   "busy  2.00 kB\n"
                   "... and 1 more; --limit 0 shows all.\n"
                   "\nHolders\n"
                   "lock  in       waited\n"
                   "busy  a       3.00 ms\n"
                   "      (none)    20 ns\n");
    assert_json(locks, "[{'name':'busy','rank':2,'holders':[{'zone':'a','wait_ns':3000000},"
                       "{'zone':null,'wait_ns':20},{'zone':'c','wait_ns':1}]},"
                       "{'name':'idle','rank':1,'holders':[]}]");
}

static void a_lack_of_a_part_is_one_of_the_answer(G_GNUC_UNUSED void **state)
{
    g_autoptr(pz_result) locks = pz_result_new(&lock, NULL);
    PZ_PUT(locks, "busy", 1, 1);
    pz_result_lack(pz_result_nest(locks), PZ_LACK_SAMPLED, "%d waits were read", 5);

    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(pz_json) json = pz_json_to_string(text);
    pz_json_object(json, NULL);
    pz_lacks_json(json, locks, NULL, 0);
    pz_json_end_object(json);
    assert_string_equal(g_strdelimit(text->str, "\"", '\''),
                        "{'lacks':[{'cause':'sampled','message':'5 waits were read','trace':null,"
                        "'from':null,'to':null}]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(json_loses_nothing),
                                       cmocka_unit_test(csv_loses_nothing),
                                       cmocka_unit_test(the_terminal_loses_nothing),
                                       cmocka_unit_test(a_limit_is_for_people_and_says_what_it_cut),
                                       cmocka_unit_test(a_lack_of_a_part_is_one_of_the_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
