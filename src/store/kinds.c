/* SPDX-License-Identifier: MIT */
/* The descriptions of the kinds that this release knows, and the words that kinds.def uses. */
#include "store/format/definitions.h"

/* clang-format off */
#define ID_AS(column) {column, PZ_FROM_ID, PZ_VALUE_SPAN}
#define ID ID_AS("id")
#define PARENT {"parent_id", PZ_FROM_PARENT, PZ_VALUE_SPAN}
#define THREAD {"thread_id", PZ_FROM_THREAD, PZ_VALUE_TRACK}
#define PROCESS {"process_id", PZ_FROM_PROCESS, PZ_VALUE_UINT}
#define SITE {"site_id", PZ_FROM_SITE, PZ_VALUE_SITE}
#define NAME(column) {column, PZ_FROM_NAME, PZ_VALUE_STRING}
#define DEPTH {"depth", PZ_FROM_DEPTH, PZ_VALUE_UINT}
#define START {"start_ns", PZ_FROM_START, PZ_VALUE_INT, "ns"}
#define DURATION {"duration_ns", PZ_FROM_DURATION, PZ_VALUE_INT, "ns"}
#define SELF {"self_ns", PZ_FROM_SELF, PZ_VALUE_INT, "ns"}
#define SUSPENDED {"suspended_ns", PZ_FROM_SUSPENDED, PZ_VALUE_INT, "ns"}
#define TEXT {"text", PZ_FROM_TEXT, PZ_VALUE_STRING}
#define COMPLETE(column) {column, PZ_FROM_COMPLETE, PZ_VALUE_UINT}
#define OPEN_ZONE {"zone_id", PZ_FROM_OPEN_ZONE, PZ_VALUE_SPAN}

/* Arguments. A reference "zone" is the column "zone_id". */
#define VALUE_AS(column, name, type, unit) {column, PZ_FROM_ARGUMENT, PZ_VALUE_##type, unit, name}
#define VALUE(name, type, unit) {name, PZ_FROM_ARGUMENT, PZ_VALUE_##type, unit, name}
#define REFERENCE(name, type) {name "_id", PZ_FROM_ARGUMENT, PZ_VALUE_##type, "", name}

#define COLUMNS(...) \
    sizeof((pz_kind_column[]){__VA_ARGS__}) / sizeof(pz_kind_column), \
    (const pz_kind_column[]){__VA_ARGS__}
/* clang-format on */

const pz_kind_info pz_known_kinds[PZ_KIND_COUNT] = {
#define PZ_KIND(symbol, ...) {PZ_KIND_##symbol, __VA_ARGS__},
#include "store/kinds.def"
#undef PZ_KIND
};

const char *pz_kind_shape_name(pz_kind_shape shape)
{
    static const char *const names[PZ_KIND_SHAPE_COUNT] = {"nested", "flat", "points", "series"};
    return names[shape];
}
