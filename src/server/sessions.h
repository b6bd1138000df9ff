/* SPDX-License-Identifier: MIT */
/*
 * The traces that a server offers, by id. This is all that the collector and the HTTP side
 * share: the one says what it is writing, and the other reads the traces from disk.
 * A client's id is only ever looked up, never put in a path. Any thread may call.
 */
#ifndef PZ_SERVER_SESSIONS_H
#define PZ_SERVER_SESSIONS_H

#include "store/read/trace.h"

/* When, by the server's clock, a program was last connected: Unix nanoseconds. */
#define PZ_PROPERTY_LAST_HEARD "last_heard"

typedef struct pz_sessions pz_sessions;

typedef struct pz_session_facts {
    char id[256];
    char app[256], build[256], host[256], command[1024], labels[1024];
    char problem[1024]; /* why the trace cannot be opened, or "" */
    pz_trace_info info; /* less its path */
    uint64_t zones;
    int64_t last_heard_ns; /* 0 if it was not collected by a server */
    bool can_pause, paused;
} pz_session_facts;

/** Offers each NAME.pz in `dir`, as they come and go; or with NULL, those that are added. */
pz_sessions *pz_sessions_new(const char *dir, const char *intake_address);
void pz_sessions_free(pz_sessions *sessions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_sessions, pz_sessions_free)

void pz_sessions_add(pz_sessions *sessions, const char *path);

/** The HOST:PORT to which programs connect, or NULL if none are collected. */
const char *pz_sessions_intake_address(const pz_sessions *sessions);

/** Whether programs must use tls://. Set it before serving. */
bool pz_sessions_intake_uses_tls(const pz_sessions *sessions);
void pz_sessions_set_intake_tls(pz_sessions *sessions, bool uses_tls);

/** What answers questions about all the sessions; NULL for `view`. Set it before serving. */
struct pz_summarizer *pz_sessions_summarizer(const pz_sessions *sessions);
void pz_sessions_set_summarizer(pz_sessions *sessions, struct pz_summarizer *summarizer);

/** The trace's path, for g_free(); or NULL. */
char *pz_sessions_path(pz_sessions *sessions, const char *id);

/** An array of pz_session_facts, newest first. Opens only the traces that have changed. */
GArray *pz_sessions_list(pz_sessions *sessions);

/** The facts as the collector last gave them. False unless it is writing the trace. */
bool pz_sessions_published(pz_sessions *sessions, const char *id, pz_session_facts *facts);

/** The facts as an open trace has them. */
void pz_sessions_describe(pz_sessions *sessions, const char *id, pz_trace *trace,
                          pz_session_facts *facts);

/** Copies what the trace's properties say. */
void pz_session_facts_name(pz_session_facts *facts, const pz_catalog *catalog);

/* The collector's side. While it publishes a session's facts, listing does not open that trace. */
void pz_sessions_publish(pz_sessions *sessions, const pz_session_facts *facts);
void pz_sessions_withdraw(pz_sessions *sessions, const char *id);

/** Why programs are being turned away: NULL if they are not. The result is for g_free(). */
void pz_sessions_set_intake_problem(pz_sessions *sessions, const char *problem);
char *pz_sessions_intake_problem(pz_sessions *sessions);

typedef enum pz_pause_wish {
    PZ_WISH_NOTHING,
    PZ_WISH_PAUSE,
    PZ_WISH_RESUME
} pz_pause_wish;

/** Stores the request until the collector takes it. False unless a program is connected. */
bool pz_sessions_wish(pz_sessions *sessions, const char *id, pz_pause_wish wish);
pz_pause_wish pz_sessions_take_wish(pz_sessions *sessions, const char *id);

#endif
