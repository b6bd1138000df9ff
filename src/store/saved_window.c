/* SPDX-License-Identifier: MIT */
/* Lists of saved windows. */
#include "store/saved_window.h"

#include <stdbool.h>

#include "base/search.h"

static bool ends_before(const void *window, const void *time)
{
    return ((const pz_saved_window *)window)->to < *(const int64_t *)time;
}

guint pz_saved_windows_find(const GArray *windows, int64_t time)
{
    return (guint)pz_count_preceding(&time, windows->data, windows->len, sizeof(pz_saved_window),
                                     ends_before);
}

const pz_saved_window *pz_saved_window_during(const GArray *windows, int64_t from, int64_t to)
{
    guint place = pz_saved_windows_find(windows, from);
    return place < windows->len && g_array_index(windows, pz_saved_window, place).from <= to
               ? &g_array_index(windows, pz_saved_window, place)
               : NULL;
}

void pz_saved_windows_put(GArray *windows, const pz_saved_window *window)
{
    guint place = pz_saved_windows_find(windows, window->from);
    while (place < windows->len &&
           g_array_index(windows, pz_saved_window, place).from <= window->to)
        g_array_remove_index(windows, place);
    g_array_insert_vals(windows, place, window, 1);
}

void pz_saved_windows_cut(GArray *windows, int64_t time)
{
    g_array_remove_range(windows, 0, pz_saved_windows_find(windows, time));
    if (windows->len > 0) {
        pz_saved_window *first = &g_array_index(windows, pz_saved_window, 0);
        first->from = MAX(first->from, time);
    }
}
