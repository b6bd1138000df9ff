/* SPDX-License-Identifier: MIT */
/* Where the parser is in the JSON: shared by the code that reads the file and that takes tokens. */
#ifndef PZ_FORMATS_CHROME_TOKENS_H
#define PZ_FORMATS_CHROME_TOKENS_H

#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

#include "formats/chrome/parser.h"

enum {
    PZ_CHROME_NESTING_MAX = 1000
};

typedef enum pz_chrome_section {
    PZ_SECTION_OTHER,
    PZ_SECTION_EVENTS,
    PZ_SECTION_SAMPLES
} pz_chrome_section;

typedef struct pz_chrome_parser {
    const char *path;
    pz_chrome_visit *visit;
    void *context;
    pz_chrome_remarks *remarks;
    pz_error *err;
    pz_status status;

    unsigned depth;      /* objects and arrays that are open */
    unsigned list_depth; /* the depth inside the list of events, while that is open */
    pz_chrome_section section;
    bool found_list, in_event, had_token;

    pz_chrome_event event;
    unsigned field, argument_count;
    bool local_id;
    GString *key, *scratch;
    size_t key_lengths[PZ_CHROME_NESTING_MAX + 1]; /* of the enclosing objects' keys, by depth */
    yajl_gen array;                                /* spells out an array among the arguments */
    unsigned array_depth;

    uint64_t offset, line, line_offset;
} pz_chrome_parser;

/** A yajl parser that builds events in `p`, and visits each. */
yajl_handle pz_chrome_new_tokenizer(pz_chrome_parser *p);

#endif
