/* SPDX-License-Identifier: MIT */
/* Visits the objects and values of a JSON file of any size, or of several in a row. */
#ifndef PZ_FORMATS_JSON_WALK_H
#define PZ_FORMATS_JSON_WALK_H

#include "formats/source.h"

typedef enum pz_json_step {
    PZ_JSON_OBJECT,
    PZ_JSON_OBJECT_END,
    PZ_JSON_VALUE /* a string, a number or a boolean; null is passed over */
} pz_json_step;

/** Arrays are not told of: each item comes as though it were the value of the array's key. */
typedef struct pz_json_token {
    pz_json_step step;
    const char *path; /* the keys that lead to it, as in "/nodes/id"; "" at the top */
    const char *key;  /* the last of them */
    unsigned depth;   /* how many they are */
    const char *text; /* of a value */
    size_t length;
} pz_json_token;

typedef pz_status pz_json_visit(void *context, const pz_json_token *token, pz_error *err);

/** With `is_lenient`, malformed JSON ends the walk and is no failure. */
pz_status pz_json_walk(const pz_import_task *task, bool is_lenient, pz_json_visit *visit,
                       void *context, pz_error *err);

/** Whether a file that starts so is an object whose first key is among `keys`, up to a NULL. */
bool pz_json_starts_with_key(const uint8_t *head, size_t size, const char *const *keys);

#endif
