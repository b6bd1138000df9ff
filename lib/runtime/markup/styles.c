/* SPDX-License-Identifier: MIT */
/* A small table of the styles, from which each recording gets them. */
#include "runtime/markup/styles.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/writer.h"
#include "runtime/markup/thread_names.h"
#include "runtime/os/lock.h"
#include "wire/text.h"

#define STYLES_MAX 256
#define TIMEOUT_MS 100

typedef struct style {
    uint32_t subject; /* PZ_STYLE_... */
    uint64_t number;
    char name[256], unit[32];
} style;

static uint32_t lock;
static uint32_t count;
static style styles[STYLES_MAX];

static void define(const style *told)
{
    pz_define(&(pz_record){PZ_RECORD_STYLE,
                           .style = {told->subject, told->number, told->name, told->unit}});
}

/* False if nothing changes, as when a program sets a style in every frame. */
static bool keep(const style *given)
{
    uint32_t place = 0;

    if (!pz_lock_take(&lock, TIMEOUT_MS))
        return true;
    while (place < count && (styles[place].subject != given->subject ||
                             strcmp(styles[place].name, given->name) != 0))
        place++;

    bool is_new = place == count || styles[place].number != given->number ||
                  strcmp(styles[place].unit, given->unit) != 0;
    if (place < STYLES_MAX) {
        styles[place] = *given;
        count += place == count;
    }
    pz_lock_give(&lock);
    return is_new;
}

static void set(style given, const char *name, size_t name_bytes, const char *unit)
{
    pz_text_copy(given.name, name_bytes, name);
    pz_text_copy(given.unit, sizeof given.unit, unit);
    if (!keep(&given))
        return;

    pz_lease lease = pz_lease_pin();
    if (lease.writer) {
        define(&given);
        pz_lease_drop(lease);
    }
}

void pz_plot_style(const char *name, const char *unit, uint32_t rgb)
{
    set((style){PZ_STYLE_PLOT, rgb & 0xffffff}, name, sizeof styles->name, unit);
}

void pz_thread_group_order(const char *group, int order)
{
    set((style){PZ_STYLE_THREAD_GROUP, (uint32_t)order}, group, PZ_THREAD_NAME_BYTES, "");
}

void pz_styles_replay(void)
{
    if (!pz_lock_take(&lock, TIMEOUT_MS))
        return;
    for (uint32_t place = 0; place < count; place++)
        define(&styles[place]);
    pz_lock_give(&lock);
}

void pz_styles_unlock(void)
{
    lock = 0;
}
