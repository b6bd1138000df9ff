/* SPDX-License-Identifier: MIT */
/*
 * A program's connection, from its greeting to the trace on disk. The input is pieces: a kind, a
 * 16-bit length and a payload. Each is framed with sound checksums, so that the fuzzer reaches
 * what lies behind them; kind 0 goes as it is, and kind 255 starts a new connection.
 */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/files.h"
#include "fuzz.h"
#include "server/collect/session_writer.h"
#include "support/testing.h"

enum {
    RAW = 0,
    RECONNECT = 255,
    STREAM = 1
};

typedef struct piece {
    uint8_t kind;
    pz_bytes payload;
} piece;

static bool take_piece(pz_bytes *input, piece *next)
{
    if (input->bytes < 3)
        return false;
    size_t size = MIN((size_t)(input->data[1] | input->data[2] << 8), input->bytes - 3);
    *next = (piece){input->data[0], {input->data + 3, size}};
    *input = (pz_bytes){input->data + 3 + size, input->bytes - 3 - size};
    return next->kind != RECONNECT;
}

static void send_piece(int fd, const piece *next, uint64_t *sequence)
{
    static uint8_t frame[PZ_FRAME_HEADER_BYTES + UINT16_MAX];
    pz_bytes bytes = next->payload;

    if (next->kind != RAW)
        bytes =
            (pz_bytes){frame, pz_frame_encode(next->kind, STREAM, *sequence, bytes, NULL, frame)};
    *sequence += next->kind != RAW && next->kind < PZ_FRAME_FIRST_CONTROL;
    send(fd, bytes.data, bytes.bytes, MSG_NOSIGNAL);
}

/* Whatever a program sent, its trace has to be sound and has to take the next connection. */
static void connect_once(const pz_session_writer_setting *setting, const char *path, int ready_fd,
                         pz_bytes *input, uint64_t *sequence)
{
    g_autofree char *token = NULL;
    pz_status status = PZ_PARTIAL;
    pz_session_writer *session_writer;
    pz_error err;
    piece next;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
        abort();
    pz_peer *peer = pz_peer_new(ends[0]);
    while (status == PZ_PARTIAL && take_piece(input, &next)) {
        send_piece(ends[1], &next, sequence);
        pz_peer_receive(peer, PZ_CONTROL_SMALL_BYTES);
        status = pz_peer_take_hello(peer, &token, &err);
    }
    if (status != PZ_OK) {
        pz_peer_free(peer);
        close(ends[1]);
        return;
    }

    if (pz_session_writer_open(setting, path, &session_writer, &err) != PZ_OK)
        g_error("%s", err.message);
    pz_session_writer_join(session_writer, peer);
    while (!pz_session_writer_is_done(session_writer) && take_piece(input, &next)) {
        send_piece(ends[1], &next, sequence);
        pz_session_writer_work(session_writer, ready_fd);
    }
    close(ends[1]);
    if (pz_session_writer_close(session_writer, "the input has ended", &err) != PZ_OK)
        g_error("%s", err.message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *dir;
    dir = dir ? dir : scratch_path("traces");
    g_autofree char *path = g_build_filename(dir, "session.pz", NULL);
    g_autofree char *store = g_build_filename(dir, "symbols", NULL);
    g_autoptr(pz_sessions) sessions = pz_sessions_new(dir, NULL);
    g_autoptr(pz_trace) trace = NULL;
    pz_session_writer_setting setting = {sessions, .stall_us = INT64_MAX};
    int ready_fd = eventfd(1, 0);
    uint64_t sequence = 0;

    if (pz_uploads_open(store, 1 << 20, &setting.uploads, NULL) != PZ_OK)
        abort();
    for (pz_bytes input = {data, size}; input.bytes >= 3;)
        connect_once(&setting, path, ready_fd, &input, &sequence);
    if (g_file_test(path, G_FILE_TEST_EXISTS) &&
        (pz_trace_open(path, &trace, NULL) != PZ_OK ||
         pz_trace_verify(trace, NULL, NULL) != PZ_OK || pz_trace_problems(trace)[0]))
        abort();

    close(ready_fd);
    pz_uploads_free(setting.uploads);
    pz_remove_tree(dir);
    return 0;
}
