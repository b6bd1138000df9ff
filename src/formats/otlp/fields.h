/* SPDX-License-Identifier: MIT */
/* The numbers of the fields in OTLP's trace.proto, common.proto and resource.proto. */
#ifndef PZ_FORMATS_OTLP_FIELDS_H
#define PZ_FORMATS_OTLP_FIELDS_H

enum {
    PZ_OTLP_REQUEST_BATCH = 1, /* a ResourceSpans: spans from one process */
    PZ_OTLP_BATCH_RESOURCE = 1,
    PZ_OTLP_BATCH_GROUP = 2, /* a ScopeSpans: those from one library */
    PZ_OTLP_RESOURCE_ATTRIBUTE = 1,
    PZ_OTLP_GROUP_SCOPE = 1,
    PZ_OTLP_GROUP_SPAN = 2,
    PZ_OTLP_SCOPE_NAME = 1,

    PZ_OTLP_SPAN_TRACE_ID = 1,
    PZ_OTLP_SPAN_ID = 2,
    PZ_OTLP_SPAN_PARENT_ID = 4,
    PZ_OTLP_SPAN_NAME = 5,
    PZ_OTLP_SPAN_KIND = 6,
    PZ_OTLP_SPAN_START = 7,
    PZ_OTLP_SPAN_END = 8,
    PZ_OTLP_SPAN_ATTRIBUTE = 9,
    PZ_OTLP_SPAN_EVENT = 11,
    PZ_OTLP_SPAN_LINK = 13,
    PZ_OTLP_SPAN_STATUS = 15,
    PZ_OTLP_EVENT_TIME = 1,
    PZ_OTLP_EVENT_NAME = 2,
    PZ_OTLP_EVENT_ATTRIBUTE = 3,
    PZ_OTLP_STATUS_MESSAGE = 2,
    PZ_OTLP_STATUS_CODE = 3,

    PZ_OTLP_PAIR_KEY = 1,
    PZ_OTLP_PAIR_VALUE = 2,
    PZ_OTLP_VALUE_STRING = 1,
    PZ_OTLP_VALUE_BOOL = 2,
    PZ_OTLP_VALUE_INT = 3,
    PZ_OTLP_VALUE_DOUBLE = 4,
    PZ_OTLP_VALUE_ARRAY = 5,
    PZ_OTLP_VALUE_PAIRS = 6,
    PZ_OTLP_VALUE_BYTES = 7,
    PZ_OTLP_LIST_ITEM = 1
};

/* By their numbers. */
#define PZ_OTLP_KINDS "unspecified", "internal", "server", "client", "producer", "consumer"
#define PZ_OTLP_STATUSES "unset", "ok", "error"

#endif
