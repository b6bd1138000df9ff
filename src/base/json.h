/* SPDX-License-Identifier: MIT */
/*
 * JSON output, streamed. Each call takes the member's `key`, or NULL inside an array and at
 * the top. Text may be any bytes: what is not UTF-8 becomes U+FFFD.
 */
#ifndef PZ_BASE_JSON_H
#define PZ_BASE_JSON_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct pz_json pz_json;

pz_json *pz_json_to_file(FILE *file, bool indented);
pz_json *pz_json_to_string(GString *out);
void pz_json_free(pz_json *json);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_json, pz_json_free)

/** Opens a top-level object and writes its "version". */
void pz_json_document(pz_json *json);

/** Objects and arrays nest at most 127 deep, so write trees as flat lists with a parent. */
void pz_json_object(pz_json *json, const char *key);
void pz_json_end_object(pz_json *json);
void pz_json_array(pz_json *json, const char *key);
void pz_json_end_array(pz_json *json);

void pz_json_text(pz_json *json, const char *key, const char *text); /* null for NULL */
void pz_json_bytes(pz_json *json, const char *key, const char *text, size_t length);
void pz_json_int(pz_json *json, const char *key, int64_t value);
void pz_json_uint(pz_json *json, const char *key, uint64_t value);
void pz_json_double(pz_json *json, const char *key, double value); /* null unless finite */
void pz_json_bool(pz_json *json, const char *key, bool value);
void pz_json_null(pz_json *json, const char *key);

/** Loses nothing: a byte that is not UTF-8 becomes an escape from \udc80 to \udcff. */
void pz_json_exact_bytes(pz_json *json, const char *key, const char *text, size_t length);

/** A whole array on one line, several times faster than a call for each number. */
void pz_json_ints(pz_json *json, const char *key, const int64_t *values, size_t count);

/** `digits` must be a JSON number. */
void pz_json_number(pz_json *json, const char *key, const char *digits);

/** An id or a point in time: a string, because a double cannot hold 64 bits. */
void pz_json_id(pz_json *json, const char *key, int64_t value);
void pz_json_reference(pz_json *json, const char *key, int64_t id); /* null for 0 */

#endif
