/* SPDX-License-Identifier: MIT */
/* Quantities as people type and read them. */
#include "base/units.h"
#include "support/testing.h"

static int64_t duration(const char *text)
{
    int64_t ns;
    return pz_parse_duration(text, &ns, NULL) == PZ_OK ? ns : -1;
}

static int64_t size(const char *text)
{
    int64_t bytes;
    return pz_parse_size(text, &bytes, NULL) == PZ_OK ? bytes : -1;
}

static void durations_are_read_as_typed(void **state)
{
    (void)state;
    assert_int_equal(duration("10ms"), 10000000);
    assert_int_equal(duration(" 1.5 s"), 1500000000);
    assert_int_equal(duration("3µs"), duration("3 us"));
    assert_int_equal(duration("1h 30m"), 5400000000000);
    assert_int_equal(duration("2 Weeks"), duration("14d"));
    assert_int_equal(duration("9007199254740993ns"), 9007199254740993);
    assert_int_equal(duration("0"), 0);
}

static void unclear_durations_are_refused(void **state)
{
    (void)state;
    const char *texts[] = {"", "10", "ms", "-1s", "1,5s", "1s 2", "1 parsec", "1e30s", "nan s"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        assert_int_equal(duration(texts[i]), -1);
}

static void sizes_tell_decimal_from_binary(void **state)
{
    (void)state;
    assert_int_equal(size("20GB"), 20000000000);
    assert_int_equal(size("64 MiB"), 64 << 20);
    assert_int_equal(size("64m"), 64 << 20);
    assert_int_equal(size("4096"), 4096);
    assert_int_equal(size("4 laps"), -1);
}

static void figures_have_three_digits(void **state)
{
    (void)state;
    assert_string_equal(pz_format_duration(850).text, "850 ns");
    assert_string_equal(pz_format_duration(20056000).text, "20.1 ms");
    assert_string_equal(pz_format_duration(999960).text, "1.00 ms");
    assert_string_equal(pz_format_size(4194304).text, "4.19 MB");
    assert_string_equal(pz_format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(pz_format_count(999).text, "999");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_read_as_typed),
        cmocka_unit_test(unclear_durations_are_refused),
        cmocka_unit_test(sizes_tell_decimal_from_binary),
        cmocka_unit_test(figures_have_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
