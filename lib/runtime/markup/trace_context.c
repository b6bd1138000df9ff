/* SPDX-License-Identifier: MIT */
/* The traceparent header of W3C Trace Context: VERSION-TRACE-PARENT-FLAGS, in lowercase hex. */
#include "wire/trace_context.h"

#include <perfzone/perfzone.h>
#include <stdbool.h>
#include <string.h>

#include "runtime/os/os.h"

enum {
    TRACE_DIGITS = 32,
    SPAN_DIGITS = 16,
    TRACE_AT = 3,
    PARENT_AT = TRACE_AT + TRACE_DIGITS + 1,
    FLAGS_AT = PARENT_AT + SPAN_DIGITS + 1,
    LENGTH = FLAGS_AT + 2
};

_Static_assert(LENGTH + 1 == PZ_TRACEPARENT_BYTES, "callers make room for the header");

typedef struct context {
    char trace[TRACE_DIGITS + 1], parent[SPAN_DIGITS + 1];
    bool is_sampled;
} context;

static const char digits[] = "0123456789abcdef";

static bool is_hex(const char *text, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!(text[i] >= '0' && text[i] <= '9') && !(text[i] >= 'a' && text[i] <= 'f'))
            return false;
    }
    return true;
}

static bool take_id(const char *text, size_t count, char *out)
{
    if (!is_hex(text, count) || text[count] != '-')
        return false;
    memcpy(out, text, count);
    out[count] = '\0';
    return strspn(out, "0") < count;
}

/* Each test fails at a NUL, so nothing past the text's end is read. */
static bool parse(const char *text, context *out)
{
    if (!text)
        return false;
    text += strspn(text, " \t");
    if (!is_hex(text, 2) || text[2] != '-' || memcmp(text, "ff", 2) == 0 ||
        !take_id(text + TRACE_AT, TRACE_DIGITS, out->trace) ||
        !take_id(text + PARENT_AT, SPAN_DIGITS, out->parent) || !is_hex(text + FLAGS_AT, 2))
        return false;
    out->is_sampled = (strchr(digits, text[FLAGS_AT + 1]) - digits) % 2 == 1;
    /* A later version may have more fields. */
    const char *rest = text + LENGTH;
    return (*rest == '-' && memcmp(text, "00", 2) != 0) || !rest[strspn(rest, " \t\r\n")];
}

static void make_id(char *out, size_t count)
{
    pz_os_errors errors = pz_os_save_errors();
    uint64_t bits = 0;

    for (size_t i = 0; i < count; i++, bits >>= 4) {
        if (i % SPAN_DIGITS == 0)
            bits = pz_os_random() | 1;
        out[i] = digits[bits & 15];
    }
    out[count] = '\0';
    pz_os_restore_errors(errors);
}

#define VALUES_SITE                                                                                \
    {                                                                                              \
        .name = "", .function = "", .file = "", .kind = PZ_SITE_VALUES                             \
    }

pz_status pz_trace_context(const char *traceparent)
{
    static pz_site site = VALUES_SITE;
    context given;

    if (!parse(traceparent, &given))
        return PZ_ERR_ARGUMENT;
    pz_zone_addf(PZ_INNERMOST_ZONE, &site, PZ_TRACE_ID_ARGUMENT "=%s " PZ_PARENT_ID_ARGUMENT "=%s",
                 given.trace, given.parent);
    return PZ_OK;
}

const char *pz_trace_propagate(const char *traceparent, char *out)
{
    static pz_site joining = VALUES_SITE, beginning = VALUES_SITE;
    char span[SPAN_DIGITS + 1];
    context given;

    make_id(span, SPAN_DIGITS);
    if (!parse(traceparent, &given)) {
        make_id(given.trace, TRACE_DIGITS);
        given.is_sampled = true;
        pz_zone_addf(PZ_INNERMOST_ZONE, &beginning,
                     PZ_TRACE_ID_ARGUMENT "=%s " PZ_SPAN_ID_ARGUMENT "=%s", given.trace, span);
    } else if (pz_is_recording()) {
        pz_zone_addf(PZ_INNERMOST_ZONE, &joining,
                     PZ_TRACE_ID_ARGUMENT "=%s " PZ_PARENT_ID_ARGUMENT "=%s " PZ_SPAN_ID_ARGUMENT
                                          "=%s",
                     given.trace, given.parent, span);
    } else { /* a span that no one has would cut the trace in two */
        memcpy(span, given.parent, sizeof span);
    }
    memcpy(out, "00-", TRACE_AT);
    memcpy(out + TRACE_AT, given.trace, TRACE_DIGITS);
    memcpy(out + PARENT_AT, span, SPAN_DIGITS);
    memcpy(out + FLAGS_AT, given.is_sampled ? "01" : "00", sizeof "00");
    out[PARENT_AT - 1] = out[FLAGS_AT - 1] = '-';
    return out;
}
