/* SPDX-License-Identifier: MIT */
/* Terminal-safe text. */
#include "base/text.h"

#include <glib.h>
#include <string.h>

bool pz_is_control(uint32_t character)
{
    static const struct {
        uint32_t first, last;
    } ranges[] = {
        {0x00, 0x1f},     /* C0 */
        {0x7f, 0x9f},     /* DEL and C1 */
        {0x061c, 0x061c}, /* the Arabic letter mark */
        {0x200e, 0x200f}, /* the marks of direction */
        {0x2028, 0x202e}, /* line and paragraph separators, embeddings and overrides */
        {0x2066, 0x206f}, /* isolates, and switches for mirroring and the shapes of digits */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ranges) && character >= ranges[i].first; i++)
        if (character <= ranges[i].last)
            return true;
    return false;
}

uint32_t pz_text_next(const char **at, const char *end)
{
    uint8_t first = (uint8_t) * *at;
    gunichar character = first < 0x80 ? first : g_utf8_get_char_validated(*at, end - *at);
    bool is_valid = g_unichar_validate(character);
    *at = is_valid ? g_utf8_next_char(*at) : *at + 1;
    return is_valid ? character : 0xdc00u + first;
}

char *pz_text_printable(const char *text)
{
    return pz_bytes_printable(text, strlen(text));
}

char *pz_bytes_printable(const char *text, size_t length)
{
    GString *out = g_string_new(NULL);

    for (const char *end = text + length; text < end;) {
        uint32_t c = pz_text_next(&text, end);
        if (c >= ' ' && c <= '~')
            g_string_append_c(out, (char)c);
        else if (c == '\n' || c == '\t')
            g_string_append(out, c == '\n' ? "\\n" : "\\t");
        else if (pz_is_stray_byte(c))
            g_string_append_printf(out, "\\x%02x", c & 0xff);
        else if (pz_is_control(c))
            g_string_append_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
    return g_string_free(out, FALSE);
}

size_t pz_text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        width += c < 0x80 ? 1 : g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
    }
    return width;
}
