/* SPDX-License-Identifier: MIT */
/* The runtime's text is UTF-8, whatever the code page; Windows' is UTF-16. */
#ifndef PZ_RUNTIME_OS_TEXT_WINDOWS_H
#define PZ_RUNTIME_OS_TEXT_WINDOWS_H

#include <stdbool.h>
#include <windows.h>

enum {
    PZ_PATH_CHARS = 2048
};

/* Both give false, and an empty text, if the result does not fit. */

static inline bool pz_to_utf8(const WCHAR *text, char *out, size_t out_bytes)
{
    if (WideCharToMultiByte(CP_UTF8, 0, text, -1, out, (int)out_bytes, NULL, NULL))
        return true;
    out[0] = '\0';
    return false;
}

static inline bool pz_to_utf16(const char *text, WCHAR *out, size_t out_chars)
{
    if (MultiByteToWideChar(CP_UTF8, 0, text, -1, out, (int)out_chars))
        return true;
    out[0] = L'\0';
    return false;
}

/** As much of `text` as fits, ending between characters. */
static inline void pz_to_utf8_cut(const WCHAR *text, char *out, size_t out_bytes)
{
    int room = (int)out_bytes - 1;
    int chars = (int)wcsnlen(text, (size_t)room);
    int bytes;
    while ((bytes = WideCharToMultiByte(CP_UTF8, 0, text, chars, NULL, 0, NULL, NULL)) > room)
        chars -= (bytes - room + 2) / 3;
    chars -= chars > 0 && IS_HIGH_SURROGATE(text[chars - 1]);
    out[WideCharToMultiByte(CP_UTF8, 0, text, chars, out, room, NULL, NULL)] = '\0';
}

/** What follows the last slash of either kind. */
static inline WCHAR *pz_base_name(WCHAR *path)
{
    WCHAR *name = path;
    for (; *path; path++)
        if (*path == L'\\' || *path == L'/')
            name = path + 1;
    return name;
}

#endif
