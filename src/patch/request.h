/* SPDX-License-Identifier: MIT */
/* One --function, "[LIBRARY:]NAME[(ARGUMENTS)][ -> RESULT]", and the functions that it names. */
#ifndef PZ_PATCH_REQUEST_H
#define PZ_PATCH_REQUEST_H

#include "base/error.h"
#include "patch/arguments.h"
#include "patch/binary.h"
#include "patch/function_name.h"

/** How well a name fits. Only the best fits that a request has anywhere count. */
typedef enum pz_fit {
    PZ_FIT_EXACT,
    PZ_FIT_PATTERN,
    PZ_FIT_LOOSE, /* without leading namespaces, or without `const` */
    PZ_FIT_NONE
} pz_fit;

typedef struct pz_request {
    char *library; /* a pattern for the file's name, or NULL */
    char *name;    /* as typed */
    char *key;     /* without spaces */
    bool has_values;
    pz_call_values values; /* as the user stated them */
} pz_request;

pz_status pz_request_parse(const char *text, pz_request *out, pz_error *err);
void pz_request_clear(pz_request *request);

bool pz_request_wants_module(const pz_request *request, const pz_binary *binary);
pz_fit pz_request_fit(const pz_request *request, const pz_function_names *names);

#endif
