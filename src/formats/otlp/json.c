/* SPDX-License-Identifier: MIT */
/* OTLP's JSON is its protobuf with names for numbers, so a table turns it back into that. */
#include <string.h>

#include "formats/json_walk.h"
#include "formats/otlp/batches.h"
#include "formats/otlp/fields.h"

typedef enum shape {
    IGNORED,
    REQUEST,
    BATCH,
    RESOURCE,
    GROUP,
    SCOPE,
    SPAN,
    EVENT,
    LINK,
    STATUS,
    PAIR,
    VALUE,
    ARRAY,
    PAIRS,
    /* The rest are not messages. */
    TEXT,
    ID,
    BASE64,
    INTEGER,
    BOOLEAN,
    REAL,
    TIME,
    KIND,
    CODE
} shape;

typedef struct member {
    shape owner;
    const char *key;
    unsigned number;
    shape shape;
} member;

static const member members[] = {
    {PAIR, "key", PZ_OTLP_PAIR_KEY, TEXT},
    {PAIR, "value", PZ_OTLP_PAIR_VALUE, VALUE},
    {VALUE, "stringValue", PZ_OTLP_VALUE_STRING, TEXT},
    {VALUE, "boolValue", PZ_OTLP_VALUE_BOOL, BOOLEAN},
    {VALUE, "intValue", PZ_OTLP_VALUE_INT, INTEGER},
    {VALUE, "doubleValue", PZ_OTLP_VALUE_DOUBLE, REAL},
    {VALUE, "arrayValue", PZ_OTLP_VALUE_ARRAY, ARRAY},
    {VALUE, "kvlistValue", PZ_OTLP_VALUE_PAIRS, PAIRS},
    {VALUE, "bytesValue", PZ_OTLP_VALUE_BYTES, BASE64},
    {ARRAY, "values", PZ_OTLP_LIST_ITEM, VALUE},
    {PAIRS, "values", PZ_OTLP_LIST_ITEM, PAIR},
    {SPAN, "traceId", PZ_OTLP_SPAN_TRACE_ID, ID},
    {SPAN, "spanId", PZ_OTLP_SPAN_ID, ID},
    {SPAN, "parentSpanId", PZ_OTLP_SPAN_PARENT_ID, ID},
    {SPAN, "name", PZ_OTLP_SPAN_NAME, TEXT},
    {SPAN, "kind", PZ_OTLP_SPAN_KIND, KIND},
    {SPAN, "startTimeUnixNano", PZ_OTLP_SPAN_START, TIME},
    {SPAN, "endTimeUnixNano", PZ_OTLP_SPAN_END, TIME},
    {SPAN, "attributes", PZ_OTLP_SPAN_ATTRIBUTE, PAIR},
    {SPAN, "events", PZ_OTLP_SPAN_EVENT, EVENT},
    {SPAN, "links", PZ_OTLP_SPAN_LINK, LINK},
    {SPAN, "status", PZ_OTLP_SPAN_STATUS, STATUS},
    {EVENT, "timeUnixNano", PZ_OTLP_EVENT_TIME, TIME},
    {EVENT, "name", PZ_OTLP_EVENT_NAME, TEXT},
    {EVENT, "attributes", PZ_OTLP_EVENT_ATTRIBUTE, PAIR},
    {STATUS, "message", PZ_OTLP_STATUS_MESSAGE, TEXT},
    {STATUS, "code", PZ_OTLP_STATUS_CODE, CODE},
    {GROUP, "spans", PZ_OTLP_GROUP_SPAN, SPAN},
    {GROUP, "scope", PZ_OTLP_GROUP_SCOPE, SCOPE},
    {GROUP, "instrumentationLibrary", PZ_OTLP_GROUP_SCOPE, SCOPE},
    {SCOPE, "name", PZ_OTLP_SCOPE_NAME, TEXT},
    {RESOURCE, "attributes", PZ_OTLP_RESOURCE_ATTRIBUTE, PAIR},
    {BATCH, "resource", PZ_OTLP_BATCH_RESOURCE, RESOURCE},
    {BATCH, "scopeSpans", PZ_OTLP_BATCH_GROUP, GROUP},
    {BATCH, "instrumentationLibrarySpans", PZ_OTLP_BATCH_GROUP, GROUP},
    {REQUEST, "resourceSpans", PZ_OTLP_REQUEST_BATCH, BATCH},
    {REQUEST, "batches", PZ_OTLP_REQUEST_BATCH, BATCH},
};

typedef struct open_message {
    shape shape;
    unsigned number;
    GByteArray *bytes;
} open_message;

typedef struct converter {
    const char *path;
    pz_otlp_visit *visit;
    void *context;
    GArray *open;
    size_t batch_bytes;
} converter;

/* Both trace_id and traceId are in use. */
static bool is_key(const char *text, const char *key)
{
    for (; *key; text++, key++) {
        text += *text == '_';
        if (g_ascii_tolower(*text) != g_ascii_tolower(*key))
            return false;
    }
    return !*text;
}

static member member_of(shape owner, const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        if (members[i].owner == owner && is_key(key, members[i].key))
            return members[i];
    return (member){0};
}

/* A number, or a name such as SPAN_KIND_SERVER. */
static uint64_t enum_value(const char *text, const char *const *names)
{
    const char *word = strrchr(text, '_');
    for (uint64_t i = 0; word && names[i]; i++)
        if (g_ascii_strcasecmp(word + 1, names[i]) == 0)
            return i;
    return g_ascii_strtoull(text, NULL, 10);
}

/* Ids should be hexadecimal, but a general printer of protobuf makes them base64. */
static void put_binary(GByteArray *out, member m, const pz_json_token *token)
{
    size_t size = token->length / 2;
    bool is_hex = m.shape == ID && strspn(token->text, "0123456789abcdefABCDEF") == token->length;
    g_autofree uint8_t *bytes = is_hex ? g_malloc(size + 1) : g_base64_decode(token->text, &size);
    for (size_t i = 0; is_hex && i < size; i++)
        bytes[i] = (uint8_t)(g_ascii_xdigit_value(token->text[2 * i]) << 4 |
                             g_ascii_xdigit_value(token->text[2 * i + 1]));
    pz_proto_put_bytes(out, m.number, bytes, size);
}

static uint64_t time_of(const char *text)
{
    char *end;
    uint64_t whole = g_ascii_strtoull(text, &end, 10);
    double real = *end ? g_ascii_strtod(text, NULL) : 0;
    return !*end ? whole : real > 0 && real < 1e19 ? (uint64_t)real : 0;
}

static void put_value(GByteArray *out, member m, const pz_json_token *token)
{
    const char *text = token->text;
    if (m.shape == TEXT)
        pz_proto_put_bytes(out, m.number, text, token->length);
    else if (m.shape == ID || m.shape == BASE64)
        put_binary(out, m, token);
    else if (m.shape == INTEGER)
        pz_proto_put_number(out, m.number, (uint64_t)g_ascii_strtoll(text, NULL, 10));
    else if (m.shape == BOOLEAN)
        pz_proto_put_number(out, m.number, *text == 't');
    else if (m.shape == REAL)
        pz_proto_put_fixed64(out, m.number, ((pz_value){.real = g_ascii_strtod(text, NULL)}).uint);
    else if (m.shape == TIME)
        pz_proto_put_fixed64(out, m.number, time_of(text));
    else if (m.shape == KIND)
        pz_proto_put_number(out, m.number, enum_value(text, (const char *[]){PZ_OTLP_KINDS, NULL}));
    else if (m.shape == CODE)
        pz_proto_put_number(out, m.number,
                            enum_value(text, (const char *[]){PZ_OTLP_STATUSES, NULL}));
}

static pz_status take_token(void *context, const pz_json_token *token, pz_error *err)
{
    converter *c = context;
    if (token->depth >= c->open->len) {
        g_array_set_size(c->open, token->depth + 1);
        g_array_index(c->open, open_message, token->depth).bytes = g_byte_array_sized_new(1);
    }
    open_message *own = &g_array_index(c->open, open_message, token->depth);
    g_assert(own != NULL);
    open_message *outer = token->depth ? own - 1 : NULL;
    member m = outer ? member_of(outer->shape, token->key) : (member){.shape = REQUEST};
    if (token->step == PZ_JSON_OBJECT) {
        own->shape = m.shape < TEXT ? m.shape : IGNORED;
        own->number = m.number;
        own->bytes->len = 0;
    } else if (!outer) {
        return PZ_OK;
    } else if (token->step == PZ_JSON_VALUE) {
        put_value(outer->bytes, m, token);
    } else if (own->shape == BATCH) {
        bool is_broken = false;
        c->batch_bytes = 0;
        return c->visit(
            c->context,
            (pz_proto){own->bytes->data, own->bytes->data + own->bytes->len, &is_broken}, err);
    } else if (own->shape != IGNORED) {
        pz_proto_put_bytes(outer->bytes, own->number, own->bytes->data, own->bytes->len);
    }
    c->batch_bytes += m.shape == IGNORED ? 0 : m.shape >= TEXT ? token->length + 4 : 2;
    if (c->batch_bytes > PZ_MESSAGE_MAX_BYTES)
        return pz_fail(err, PZ_ERR_LIMIT, "%s: an item of \"resourceSpans\" holds over %d MiB",
                       c->path, PZ_MESSAGE_MAX_BYTES >> 20);
    return PZ_OK;
}

static void clear_message(void *message)
{
    g_byte_array_unref(((open_message *)message)->bytes);
}

pz_status pz_otlp_read_json(const pz_import_task *task, pz_otlp_visit *visit, void *context,
                            pz_error *err)
{
    g_autoptr(GArray) open = g_array_new(false, true, sizeof(open_message));
    g_array_set_clear_func(open, clear_message);
    return pz_json_walk(task, false, take_token, &(converter){task->path, visit, context, open},
                        err);
}
