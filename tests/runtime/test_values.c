/* SPDX-License-Identifier: MIT */
/* Values go through the macros and the stream, and then make the same text as printf does. */
#include "runtime/stream_reader.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <wchar.h>

#include "wire/format.h"

static GPtrArray *formats;
static GPtrArray *expected;
static guint checked;

/* Twice, since a site's first use takes another path; and as a message, which is variadic. */
#define SAME_AS_PRINTF(...)                                                                        \
    for (int round = 0; round < 2; round++) {                                                      \
        for (int copy = 0; copy < 2; copy++) {                                                     \
            errno = ENOENT;                                                                        \
            g_ptr_array_add(expected, g_strdup_printf(__VA_ARGS__));                               \
        }                                                                                          \
        errno = ENOENT;                                                                            \
        PZ_ZONEF("zone", __VA_ARGS__);                                                             \
        PZ_MESSAGE(__VA_ARGS__);                                                                   \
    }

/* The layout that wire/format.h describes, read in the plainest way. */
static void split_values(const pz_format *format, pz_bytes recorded, pz_field_value *values)
{
    for (uint32_t i = 0; i < format->parameter_count; i++)
        assert_true(pz_bytes_take(&recorded, &values[i].word, sizeof values[i].word));
    for (uint32_t i = 0; i < format->parameter_count; i++) {
        uint8_t kind = format->parameters[i];
        if (kind == PZ_PARAMETER_INT) {
            values[i].integer = (int32_t)values[i].word;
        } else if (kind == PZ_PARAMETER_UNSIGNED) {
            values[i].word = (uint32_t)values[i].word;
        } else if (kind >= PZ_PARAMETER_STRING && kind <= PZ_PARAMETER_WIDE_STRING) {
            assert_true(values[i].word <= recorded.bytes);
            values[i].string = (const char *)recorded.data;
            recorded = (pz_bytes){recorded.data + values[i].word, recorded.bytes - values[i].word};
        }
    }
    assert_int_equal(recorded.bytes, 0);
    for (uint32_t i = 0; i < format->field_count; i++) {
        const pz_format_field *field = &format->fields[i];
        pz_field_value *value = &values[field->parameter];
        int unused_bits = 64 - field->bits;
        value->word <<= unused_bits;
        if (field->type == PZ_FIELD_SIGNED)
            value->integer >>= unused_bits;
        else
            value->word >>= unused_bits;
    }
}

static void check_text(const pz_record *record)
{
    if (record->kind == PZ_RECORD_SITE)
        g_ptr_array_add(formats, g_strdup(record->site.format));
    if (record->kind != PZ_RECORD_EVENTS)
        return;

    pz_event_decoder decoder = pz_event_decoder_of(&record->events);
    for (pz_wire_event event = {0}; pz_event_next(&decoder, &event);) {
        pz_field_value values[PZ_FORMAT_MAX_PARAMETERS];
        pz_format format;
        uint32_t site = 0;
        char text[4096];

        if (event.op == PZ_OP_END)
            continue;
        assert_true(pz_bytes_take(&event.data, &site, sizeof site));
        assert_in_range(site, 1, formats->len);
        pz_format_parse(formats->pdata[site - 1], &format);
        split_values(&format, event.data, values);
        pz_format_render(formats->pdata[site - 1], &format, values, text, sizeof text);
        assert_string_equal(text, expected->pdata[checked++]);
    }
}

static void numbers(void)
{
    SAME_AS_PRINTF("100%% plain");
    SAME_AS_PRINTF("%d %i %u %x", INT_MIN, -1, UINT_MAX, -1);
    SAME_AS_PRINTF("%hhd %hhu %hd %hx", (char)200, (unsigned char)200, (short)40000, (short)-2);
    SAME_AS_PRINTF("%ld %lu %lld %llo", LONG_MIN, ULONG_MAX, LLONG_MAX, ULLONG_MAX);
    SAME_AS_PRINTF("%zu %zd %td %jd", SIZE_MAX, (ssize_t)-5, (ptrdiff_t)-6, INTMAX_MIN);
    SAME_AS_PRINTF("[%5d] [%-5d] [%05d] [%+.3d] [% d] [%#X] [%#o]", 1, 2, 3, 4, 5, 255U, 8U);
    SAME_AS_PRINTF("[%*d] [%-*.*d]", -4, 1, 6, 3, 2);
    SAME_AS_PRINTF("%f %.2e %g %a", 0.1, -1e300, (double)1.5F, 0.75);
    SAME_AS_PRINTF("%F %10.3G %Lf %+08.2f", (double)INFINITY, (double)NAN, 2.5L, 3.14159);
    SAME_AS_PRINTF("%p %p [%20p] %c", (void *)&checked, NULL, (void *)16, 'x');
    SAME_AS_PRINTF("%d %f %d %f %d %f %d %f %d %f %d %f %d %f %d %f", 1, 2., 3, 4., 5, 6., 7, 8., 9,
                   10., 11, 12., 13, 14., 15, 16.);
    SAME_AS_PRINTF("failed: %m, after %d tries", 3);
    SAME_AS_PRINTF("%2$s %1$d %2$s", 1, "two");
}

static void short_strings_at_every_alignment(void)
{
    _Alignas(8) char text[24];
    for (size_t start = 0; start < 8; start++) {
        for (size_t length = 0; length < 11; length++) {
            memset(text, 0, sizeof text);
            memset(text + start, '\x01' + (int)length * 9, sizeof text - start);
            text[start + length] = '\0';
            SAME_AS_PRINTF("%s|%s", text + start, "next");
        }
    }
}

static void strings(void)
{
    g_autofree char *unterminated = g_memdup2("abcd", 4);
    g_autofree char *longest = g_strnfill(1024, 'x');

    SAME_AS_PRINTF("%s|%s|%d|%s", "", "seven..", 5, "eight...");
    for (int length = 0; length < 340; length++) {
        const char *text = longest + 1024 - length;
        SAME_AS_PRINTF("%s %s %s %s", text, "seven..", text, "seven..");
    }
    SAME_AS_PRINTF("%s %d", longest, 7);
    SAME_AS_PRINTF("[%8s] [%-8s] [%s]", "right", "left", "%s %n");
    SAME_AS_PRINTF("%.4s %.*s", unterminated, 3, unterminated);
    SAME_AS_PRINTF("[%*.*s]", 6, -1, "whole");
    SAME_AS_PRINTF("%1$.*2$s", unterminated, 4);
    SAME_AS_PRINTF("%ls %lc %.3ls", L"naïve \U0001F600", (wint_t)L'é', L"ééé");
}

static void text_equals_printfs(void **state)
{
    const char *path = scratch_path("values.pzs");

    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    formats = g_ptr_array_new_with_free_func(g_free);
    expected = g_ptr_array_new_with_free_func(g_free);
    start_recording(path, 0, PZ_OVERFLOW_WAIT);
    numbers();
    strings();
    short_strings_at_every_alignment();
    stop_and_read(path, check_text);
    assert_int_equal(checked, expected->len);
    g_ptr_array_unref(formats);
    g_ptr_array_unref(expected);
}

static void each_value_is_evaluated_once_and_only_while_recording(void **state)
{
    int count = 0;

    (void)state;
    for (int round = 0; round < 3; round++) {
        if (round == 1)
            start_recording("/dev/null", 0, PZ_OVERFLOW_WAIT);
        PZ_ZONEF("zone", "%d", count++);
        assert_int_equal(count, round);
    }
    assert_int_equal(pz_stop(), PZ_OK);
}

static void assert_names(const char *text, const char *names)
{
    g_autoptr(GString) found = g_string_new("");
    pz_format format;

    pz_format_parse(text, &format);
    for (uint32_t i = 0; i < format.field_count; i++)
        g_string_append_printf(found, "%s%s", i > 0 ? " " : "", format.fields[i].name);
    assert_string_equal(found->str, names);
}

static void arguments_take_their_names_from_the_format(void **state)
{
    (void)state;
    assert_names("id=%d url=%s", "id url");
    assert_names("%d, then size = %zu (%s)", "arg0 size arg2");
    assert_names("path=\"%s\",mask=0x%x --http.code=%*d", "path mask http.code");
    assert_names("n=%d n=%d arg3=%d %d", "n arg1 arg3 arg33");
    assert_names("50%% a=%d b=%y c=%d", "a");
    assert_names("%2$d", "");
    assert_names("%1$d %1$s", "arg0");
}

static void a_hostile_format_is_only_text(void **state)
{
    const char *text = "%n%999999999999d%*s";
    pz_field_value values[] = {{.word = 1}, {.word = 2}, {.word = INT_MAX}, {{1}, "x"}};
    pz_format format;
    char out[16];

    (void)state;
    pz_format_parse(text, &format);
    assert_int_equal(format.parameter_count, 4);
    assert_int_equal(pz_format_render(text, &format, values, out, sizeof out), sizeof out - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_equals_printfs),
        cmocka_unit_test(each_value_is_evaluated_once_and_only_while_recording),
        cmocka_unit_test(arguments_take_their_names_from_the_format),
        cmocka_unit_test(a_hostile_format_is_only_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
