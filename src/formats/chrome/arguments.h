/* SPDX-License-Identifier: MIT */
/* An event's arguments, packed end to end so that they can go through a sort. */
#ifndef PZ_FORMATS_CHROME_ARGUMENTS_H
#define PZ_FORMATS_CHROME_ARGUMENTS_H

#include "store/format/bytes.h"
#include "store/model.h"

typedef struct pz_chrome_argument {
    const char *name;
    pz_value_type type;
    pz_value value;
} pz_chrome_argument;

void pz_chrome_put_argument(GByteArray *out, const pz_chrome_argument *argument);

/** What it gives points into the input. False at the end. */
bool pz_chrome_get_argument(pz_input *in, pz_chrome_argument *argument);

/** The text of the argument of that name, or NULL. */
const char *pz_chrome_text_argument(pz_input in, const char *name);

/** Sets the type and value from a NUL-ended decimal number. False if the text is not one. */
bool pz_chrome_parse_number(const char *text, pz_chrome_argument *argument);

/** uftrace writes a call's arguments as one text, `(7, "a")`. Appends them as arg0, arg1... */
void pz_chrome_split_call(const char *text, GByteArray *out);

#endif
