/* SPDX-License-Identifier: MIT */
/*
 * Reading JSON that another server sent. What is missing or of the wrong type reads as NULL, "" or
 * 0, so no answer can make its reader crash.
 */
#ifndef PZ_BASE_JSON_TREE_H
#define PZ_BASE_JSON_TREE_H

#include <glib.h>
#include <stdint.h>
#include <yajl/yajl_tree.h>

typedef struct yajl_val_s pz_tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_tree, yajl_tree_free)

/** NULL unless the text is JSON. */
static inline pz_tree *pz_tree_parse(const char *text)
{
    return yajl_tree_parse(text, NULL, 0);
}

static inline pz_tree *pz_tree_get(pz_tree *object, const char *key)
{
    return yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);
}

static inline size_t pz_tree_length(const pz_tree *array)
{
    return YAJL_IS_ARRAY(array) ? array->u.array.len : 0;
}

static inline pz_tree *pz_tree_item(const pz_tree *array, size_t index)
{
    return index < pz_tree_length(array) ? array->u.array.values[index] : NULL;
}

static inline const char *pz_tree_text(const pz_tree *value)
{
    return YAJL_IS_STRING(value) ? value->u.string : "";
}

/** A number, or a string of digits as ids are. */
static inline int64_t pz_tree_int(const pz_tree *value)
{
    return g_ascii_strtoll(YAJL_IS_NUMBER(value) ? value->u.number.r : pz_tree_text(value), NULL,
                           10);
}

/** A duration or a time of day, held to where sums of a few cannot overflow. */
static inline int64_t pz_tree_time(const pz_tree *value)
{
    int64_t time = pz_tree_int(value);
    return CLAMP(time, 0, INT64_MAX / 4);
}

static inline double pz_tree_real(const pz_tree *value)
{
    return YAJL_IS_DOUBLE(value) ? value->u.number.d : 0;
}

#endif
