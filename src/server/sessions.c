/* SPDX-License-Identifier: MIT */
/* The table of sessions. Its lock is never held across disk work, so ingest never waits long. */
#include "server/sessions.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

typedef enum facts_source {
    FACTS_UNKNOWN,
    FACTS_READ, /* good while the trace's folder is as in `seen` */
    FACTS_PUBLISHED
} facts_source;

typedef struct entry {
    char *path;
    facts_source source;
    struct stat seen;
    pz_session_facts facts;
    pz_pause_wish wish;
} entry;

struct pz_sessions {
    char *dir, *intake_address;
    bool intake_uses_tls;
    pthread_mutex_t lock;
    GHashTable *entries; /* by id */
    char *intake_problem;
    struct pz_summarizer *summarizer;
};

static void free_entry(void *pointer)
{
    entry *session = pointer;
    g_free(session->path);
    g_free(session);
}

pz_sessions *pz_sessions_new(const char *dir, const char *intake_address)
{
    pz_sessions *sessions = g_new0(pz_sessions, 1);
    sessions->dir = g_strdup(dir);
    sessions->intake_address = g_strdup(intake_address);
    sessions->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_entry);
    pthread_mutex_init(&sessions->lock, NULL);
    return sessions;
}

void pz_sessions_free(pz_sessions *sessions)
{
    g_hash_table_unref(sessions->entries);
    pthread_mutex_destroy(&sessions->lock);
    g_free(sessions->intake_problem);
    g_free(sessions->intake_address);
    g_free(sessions->dir);
    g_free(sessions);
}

bool pz_sessions_intake_uses_tls(const pz_sessions *sessions)
{
    return sessions->intake_uses_tls;
}

void pz_sessions_set_intake_tls(pz_sessions *sessions, bool uses_tls)
{
    sessions->intake_uses_tls = uses_tls;
}

const char *pz_sessions_intake_address(const pz_sessions *sessions)
{
    return sessions->intake_address;
}

struct pz_summarizer *pz_sessions_summarizer(const pz_sessions *sessions)
{
    return sessions->summarizer;
}

void pz_sessions_set_summarizer(pz_sessions *sessions, struct pz_summarizer *summarizer)
{
    sessions->summarizer = summarizer;
}

static char *id_of_file(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    size_t length = strlen(name);
    return g_utf8_make_valid(
        name, (gssize)(length > 3 && g_str_has_suffix(name, ".pz") ? length - 3 : length));
}

/* Call with the lock. */
static entry *find_or_add(pz_sessions *sessions, const char *id, const char *path)
{
    entry *session = g_hash_table_lookup(sessions->entries, id);
    if (!session) {
        session = g_new0(entry, 1);
        session->path = g_strdup(path);
        g_hash_table_insert(sessions->entries, g_strdup(id), session);
    }
    return session;
}

void pz_sessions_add(pz_sessions *sessions, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *stem = id_of_file(absolute);
    g_autofree char *id = g_strdup(stem);

    pthread_mutex_lock(&sessions->lock);
    for (unsigned copy = 2; g_hash_table_contains(sessions->entries, id); copy++) {
        g_free(id);
        id = g_strdup_printf("%s-%u", stem, copy);
    }
    find_or_add(sessions, id, absolute);
    pthread_mutex_unlock(&sessions->lock);
}

static void discover(pz_sessions *sessions)
{
    g_autoptr(GDir) dir = sessions->dir ? g_dir_open(sessions->dir, 0, NULL) : NULL;
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (name[0] == '.' || !g_str_has_suffix(name, ".pz"))
            continue;
        g_autofree char *id = id_of_file(name);
        g_autofree char *path = g_build_filename(sessions->dir, name, NULL);
        pthread_mutex_lock(&sessions->lock);
        find_or_add(sessions, id, path);
        pthread_mutex_unlock(&sessions->lock);
    }
}

static bool copy_entry(pz_sessions *sessions, const char *id, entry *copy)
{
    pthread_mutex_lock(&sessions->lock);
    const entry *session = g_hash_table_lookup(sessions->entries, id);
    if (session) {
        *copy = *session;
        copy->path = g_strdup(session->path);
    }
    pthread_mutex_unlock(&sessions->lock);
    return session != NULL;
}

char *pz_sessions_path(pz_sessions *sessions, const char *id)
{
    entry copy;
    if (copy_entry(sessions, id, &copy))
        return copy.path;
    discover(sessions);
    return copy_entry(sessions, id, &copy) ? copy.path : NULL;
}

void pz_session_facts_name(pz_session_facts *facts, const pz_catalog *catalog)
{
    g_strlcpy(facts->app, pz_catalog_property(catalog, "app"), sizeof facts->app);
    g_strlcpy(facts->build, pz_catalog_property(catalog, "build"), sizeof facts->build);
    g_strlcpy(facts->host, pz_catalog_property(catalog, "host"), sizeof facts->host);
    g_strlcpy(facts->command, pz_catalog_property(catalog, "command"), sizeof facts->command);
    g_strlcpy(facts->labels, pz_catalog_property(catalog, "labels"), sizeof facts->labels);
    facts->last_heard_ns =
        g_ascii_strtoll(pz_catalog_property(catalog, PZ_PROPERTY_LAST_HEARD), NULL, 10);
}

bool pz_sessions_published(pz_sessions *sessions, const char *id, pz_session_facts *facts)
{
    pthread_mutex_lock(&sessions->lock);
    const entry *session = g_hash_table_lookup(sessions->entries, id);
    bool is_published = session && session->source == FACTS_PUBLISHED;
    if (is_published)
        *facts = session->facts;
    pthread_mutex_unlock(&sessions->lock);
    return is_published;
}

void pz_sessions_describe(pz_sessions *sessions, const char *id, pz_trace *trace,
                          pz_session_facts *facts)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);

    *facts = (pz_session_facts){.info = *pz_trace_describe(trace)};
    facts->info.path = NULL;
    g_strlcpy(facts->id, id, sizeof facts->id);
    pz_session_facts_name(facts, catalog);
    for (uint32_t track = 1; track <= pz_catalog_track_count(catalog); track++) {
        if (pz_catalog_track(catalog, track)->kind == PZ_KIND_ZONE)
            facts->zones += pz_trace_track_extent(trace, track).span_count;
    }

    pz_session_facts live;
    if (pz_sessions_published(sessions, id, &live)) {
        facts->can_pause = live.can_pause;
        facts->paused = live.paused;
    }
}

static bool is_current(const entry *session, const struct stat *now)
{
    return session->source == FACTS_READ && session->facts.info.state != PZ_TRACE_LIVE &&
           !session->facts.problem[0] && session->seen.st_ino == now->st_ino &&
           memcmp(&session->seen.st_ctim, &now->st_ctim, sizeof now->st_ctim) == 0;
}

static void read_facts(pz_sessions *sessions, const char *id, entry *copy)
{
    g_autoptr(pz_trace) trace = NULL;
    pz_error err;

    if (pz_trace_open(copy->path, &trace, &err) == PZ_OK) {
        pz_sessions_describe(sessions, id, trace, &copy->facts);
    } else {
        copy->facts = (pz_session_facts){.info.state = PZ_TRACE_LOST};
        g_strlcpy(copy->facts.id, id, sizeof copy->facts.id);
        g_strlcpy(copy->facts.problem, err.message, sizeof copy->facts.problem);
    }
}

/* False if the trace has gone. */
static bool current_facts(pz_sessions *sessions, const char *id, pz_session_facts *facts)
{
    entry copy;
    struct stat now = {0};

    if (!copy_entry(sessions, id, &copy))
        return false;
    g_autofree char *path = copy.path;
    bool gone = copy.source != FACTS_PUBLISHED && stat(path, &now) != 0 && sessions->dir;
    if (copy.source != FACTS_PUBLISHED && !is_current(&copy, &now)) {
        if (!gone)
            read_facts(sessions, id, &copy);

        pthread_mutex_lock(&sessions->lock);
        entry *session = g_hash_table_lookup(sessions->entries, id);
        if (session && session->source != FACTS_PUBLISHED && gone)
            g_hash_table_remove(sessions->entries, id);
        else if (session && session->source != FACTS_PUBLISHED)
            *session = (entry){session->path, FACTS_READ, now, copy.facts};
        pthread_mutex_unlock(&sessions->lock);
    }
    *facts = copy.facts;
    return !gone;
}

static int newest_first(const void *left, const void *right)
{
    const pz_session_facts *a = left, *b = right;
    if (a->info.wall_start_ns != b->info.wall_start_ns)
        return a->info.wall_start_ns > b->info.wall_start_ns ? -1 : 1;
    return strcmp(a->id, b->id);
}

GArray *pz_sessions_list(pz_sessions *sessions)
{
    discover(sessions);
    pthread_mutex_lock(&sessions->lock);
    g_autofree char **keys = (char **)g_hash_table_get_keys_as_array(sessions->entries, NULL);
    g_auto(GStrv) ids = g_strdupv(keys);
    pthread_mutex_unlock(&sessions->lock);

    GArray *list = g_array_new(false, false, sizeof(pz_session_facts));
    for (char **id = ids; *id; id++) {
        pz_session_facts facts;
        if (current_facts(sessions, *id, &facts))
            g_array_append_val(list, facts);
    }
    g_array_sort(list, newest_first);
    return list;
}

void pz_sessions_publish(pz_sessions *sessions, const pz_session_facts *facts)
{
    g_autofree char *path = g_strdup_printf("%s/%s.pz", sessions->dir, facts->id);

    pthread_mutex_lock(&sessions->lock);
    entry *session = find_or_add(sessions, facts->id, path);
    session->source = FACTS_PUBLISHED;
    session->facts = *facts;
    pthread_mutex_unlock(&sessions->lock);
}

void pz_sessions_withdraw(pz_sessions *sessions, const char *id)
{
    pthread_mutex_lock(&sessions->lock);
    entry *session = g_hash_table_lookup(sessions->entries, id);
    if (session)
        *session = (entry){session->path};
    pthread_mutex_unlock(&sessions->lock);
}

void pz_sessions_set_intake_problem(pz_sessions *sessions, const char *problem)
{
    pthread_mutex_lock(&sessions->lock);
    g_free(sessions->intake_problem);
    sessions->intake_problem = g_strdup(problem);
    pthread_mutex_unlock(&sessions->lock);
}

char *pz_sessions_intake_problem(pz_sessions *sessions)
{
    pthread_mutex_lock(&sessions->lock);
    char *problem = g_strdup(sessions->intake_problem);
    pthread_mutex_unlock(&sessions->lock);
    return problem;
}

bool pz_sessions_wish(pz_sessions *sessions, const char *id, pz_pause_wish wish)
{
    pthread_mutex_lock(&sessions->lock);
    entry *session = g_hash_table_lookup(sessions->entries, id);
    bool heard = session && session->source == FACTS_PUBLISHED && session->facts.can_pause;
    if (heard)
        session->wish = wish;
    pthread_mutex_unlock(&sessions->lock);
    return heard;
}

pz_pause_wish pz_sessions_take_wish(pz_sessions *sessions, const char *id)
{
    pz_pause_wish wish = PZ_WISH_NOTHING;

    pthread_mutex_lock(&sessions->lock);
    entry *session = g_hash_table_lookup(sessions->entries, id);
    if (session) {
        wish = session->wish;
        session->wish = PZ_WISH_NOTHING;
    }
    pthread_mutex_unlock(&sessions->lock);
    return wish;
}
