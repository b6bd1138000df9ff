/* SPDX-License-Identifier: MIT */
/* Each argument is its name and a NUL, its type, then a number or a length and NUL-ended text. */
#include "formats/chrome/arguments.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void pz_chrome_put_argument(GByteArray *out, const pz_chrome_argument *argument)
{
    const char *text = argument->type == PZ_VALUE_STRING ? argument->value.string.text : NULL;
    size_t length = text ? MIN(argument->value.string.length, PZ_SPAN_STRING_MAX_BYTES) : 0;
    size_t name_bytes = strlen(argument->name) + 1, start = out->len;

    g_byte_array_set_size(out, (guint)(start + name_bytes + 2 + PZ_VARINT_MAX_BYTES + length));
    uint8_t *at = mempcpy(out->data + start, argument->name, name_bytes);
    *at++ = (uint8_t)argument->type;
    if (argument->type != PZ_VALUE_STRING) {
        at = pz_varint_put(at, argument->value.uint);
    } else if (text) {
        at = mempcpy(pz_varint_put(at, length + 1), text, length);
        *at++ = '\0';
    } else {
        *at++ = 0;
    }
    g_byte_array_set_size(out, (guint)(at - out->data));
}

bool pz_chrome_get_argument(pz_input *in, pz_chrome_argument *argument)
{
    if (pz_input_left(in) == 0)
        return false;
    argument->name = (const char *)in->at;
    in->at += strlen(argument->name) + 1;
    argument->type = *in->at++;
    uint64_t number = pz_get_number(in);
    if (argument->type == PZ_VALUE_STRING) {
        argument->value.string.text = number ? (const char *)in->at : NULL;
        argument->value.string.length = number ? number - 1 : 0;
        in->at += number;
    } else {
        argument->value.uint = number;
    }
    return true;
}

const char *pz_chrome_text_argument(pz_input in, const char *name)
{
    for (pz_chrome_argument argument; pz_chrome_get_argument(&in, &argument);)
        if (argument.type == PZ_VALUE_STRING && strcmp(argument.name, name) == 0)
            return argument.value.string.text;
    return NULL;
}

bool pz_chrome_parse_number(const char *text, pz_chrome_argument *argument)
{
    if (!g_ascii_isdigit(text[*text == '-']) || text[strspn(text, "0123456789+-.eE")])
        return false;
    char *end;
    errno = 0;
    argument->type = PZ_VALUE_INT;
    argument->value.integer = strtoll(text, &end, 10);
    if (!*end && errno && *text != '-') {
        errno = 0;
        argument->type = PZ_VALUE_UINT;
        argument->value.uint = strtoull(text, &end, 10);
    }
    if (*end || errno) {
        argument->type = PZ_VALUE_DOUBLE;
        argument->value.real = g_ascii_strtod(text, &end);
    }
    return !*end;
}

void pz_chrome_split_call(const char *text, GByteArray *out)
{
    if (text[0] != '(' || !g_str_has_suffix(text, ")"))
        return;
    g_autofree char *list = g_strndup(text + 1, strlen(text) - 2);
    char *rest = *list ? list : NULL;
    for (unsigned index = 0; rest && index + 1 < PZ_SPAN_ARGUMENTS_MAX; index++) {
        /* Quotes inside a string are not escaped, so only one before a comma ends it. */
        char *item = rest;
        bool quoted = *item == '"';
        char *end = quoted ? strstr(item + 1, "\", ") : strstr(item, ", ");
        rest = end ? end + 2 + quoted : NULL;
        if (end)
            *end = '\0';
        else if (quoted && g_str_has_suffix(item + 1, "\""))
            item[strlen(item) - 1] = '\0';

        char name[16];
        snprintf(name, sizeof name, "arg%u", index);
        pz_chrome_argument argument = {.name = name};
        if (quoted || !pz_chrome_parse_number(item, &argument)) {
            argument.type = PZ_VALUE_STRING;
            argument.value.string.text = item + quoted;
            argument.value.string.length = strlen(item + quoted);
        }
        pz_chrome_put_argument(out, &argument);
    }
}
