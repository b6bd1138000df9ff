/* SPDX-License-Identifier: MIT */
/* A saved window: a time around a trigger, whose detail a flight recorder has kept. */
#ifndef PZ_STORE_SAVED_WINDOW_H
#define PZ_STORE_SAVED_WINDOW_H

#include <glib.h>
#include <stdint.h>

typedef struct pz_saved_window {
    int64_t from, to; /* every span that shares some time with [from, to] is kept */
    uint64_t triggers;
    int64_t slowest_id, slowest_duration; /* of those */
    uint32_t slowest_site;
} pz_saved_window;

/* A list of them is a GArray in time order, in which none overlaps another. */

/** The place of the first window that ends at or after `time`; the list's length if none does. */
guint pz_saved_windows_find(const GArray *windows, int64_t time);

/** The first window that shares some time with [from, to], or NULL. */
const pz_saved_window *pz_saved_window_during(const GArray *windows, int64_t from, int64_t to);

/** Adds the window in place of those that it overlaps. */
void pz_saved_windows_put(GArray *windows, const pz_saved_window *window);

/** Cuts off all that lies before `time`. */
void pz_saved_windows_cut(GArray *windows, int64_t time);

#endif
