/* SPDX-License-Identifier: MIT */
/* Writes an OTLP message in either of its encodings. Each field has a number and a JSON name. */
#ifndef PZ_QUERY_OTLP_ENCODER_H
#define PZ_QUERY_OTLP_ENCODER_H

#include "base/json.h"
#include "store/model.h"

enum {
    PZ_OTLP_DEPTH_MAX = 8
};

typedef struct pz_otlp_encoder {
    pz_json *json; /* borrowed; NULL for protobuf */
    /* For protobuf: the messages that are open, outermost first. */
    GByteArray *open[PZ_OTLP_DEPTH_MAX];
    int numbers[PZ_OTLP_DEPTH_MAX];
    int depth;
} pz_otlp_encoder;

/** Opens a message. In a list, and for the outermost, `name` is NULL. */
void pz_otlp_begin(pz_otlp_encoder *out, int number, const char *name);
void pz_otlp_end(pz_otlp_encoder *out);

/** Ends the outermost message. Gives its protobuf for g_byte_array_unref(), or NULL for JSON. */
GByteArray *pz_otlp_finish(pz_otlp_encoder *out);

void pz_otlp_begin_list(pz_otlp_encoder *out, const char *name);
void pz_otlp_end_list(pz_otlp_encoder *out);

/** What is not UTF-8 becomes U+FFFD. */
void pz_otlp_text(pz_otlp_encoder *out, int number, const char *name, const char *text,
                  size_t length);
void pz_otlp_id(pz_otlp_encoder *out, int number, const char *name, const char *hex);
void pz_otlp_time(pz_otlp_encoder *out, int number, const char *name, int64_t ns);
void pz_otlp_enum(pz_otlp_encoder *out, int number, const char *name, int value);

/** One item of a list of attributes. A value that OTLP cannot hold exactly goes as text. */
void pz_otlp_attribute(pz_otlp_encoder *out, int number, const char *key, pz_value_type type,
                       const pz_value *value);
void pz_otlp_text_attribute(pz_otlp_encoder *out, int number, const char *key, const char *text);
void pz_otlp_int_attribute(pz_otlp_encoder *out, int number, const char *key, int64_t value);

#endif
