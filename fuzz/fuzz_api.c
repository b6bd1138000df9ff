/* SPDX-License-Identifier: MIT */
/*
 * The API's routes on a deep tree, and on a release's traces, which hold every kind of data.
 * The input is a URL, from after /api/v1/.
 */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "server/api/router.h"
#include "store/write/writer.h"
#include "support/testing.h"

static const char *make_trace(void)
{
    static const pz_parameter parameters[] = {{"n", PZ_VALUE_INT}, {"s", PZ_VALUE_STRING}};
    static const pz_parameter plotted = {"value", PZ_VALUE_DOUBLE};
    const char *path = scratch_path("t.pz");
    g_autoptr(pz_writer) writer = NULL;

    if (pz_writer_create(path, &(pz_writer_options){.chunk_events = 16}, &writer, NULL) != PZ_OK)
        abort();
    pz_writer_define_counter(writer, &(pz_counter_info){.name = "cycles"});
    pz_track *thread = pz_writer_track(writer, pz_writer_define_track(writer, &(pz_track_info){0}));
    pz_track *plot = pz_writer_track(
        writer, pz_writer_define_track(writer, &(pz_track_info){.kind = PZ_KIND_PLOT}));
    const pz_site_info *zone = pz_writer_define_site(
        writer, &(pz_site_info){.name = "f", .parameter_count = 2, .parameters = parameters});
    const pz_site_info *point = pz_writer_define_site(
        writer,
        &(pz_site_info){.kind = PZ_KIND_PLOT, .parameter_count = 1, .parameters = &plotted});

    for (int64_t i = 0; i < 200; i++) {
        const pz_value values[] = {{.integer = i - 9}, {.string = {"text", (size_t)i % 5}}};
        pz_track_begin(thread, zone, i * i * i, values);
        if (i % 50)
            pz_track_end(thread, i * i * i + i, 0, &(pz_counts){.measured = i % 2, .values = {7}});
        pz_track_add(plot, point, i * 99, i * 99, 0, 0, &(pz_value){.real = (double)i}, NULL);
    }
    if (pz_writer_finish(writer, NULL) != PZ_OK)
        abort();
    return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static pz_sessions *sessions;
    static pz_trace_pool *pool;
    if (!sessions) {
        pz_sessions_add(sessions = pz_sessions_new(NULL, NULL), make_trace());
        pz_sessions_add(sessions, RELEASE_DIR "/trace.pz");
        pz_sessions_add(sessions, RELEASE_DIR "/stepped.pz");
        pool = pz_trace_pool_new();
    }

    g_autofree char *path = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(GString) answer = g_string_new(NULL);
    char *query = path + strcspn(path, "?");
    if (*query)
        *query++ = '\0';
    pz_exchange exchange = {"GET", path, query, path + strlen(path), .answer = answer};
    pz_router_answer(sessions, pool, &exchange);
    if (exchange.code == 500 || !g_utf8_validate_len(answer->str, answer->len, NULL))
        abort();
    return 0;
}
