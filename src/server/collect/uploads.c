/* SPDX-License-Identifier: MIT */
/*
 * Symbol uploads. A connection claims a build id, then asks for its file a window at a time, so
 * that events never queue behind much of it. The file's name is the id in hex.
 */
#include "server/collect/uploads.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/units.h"
#include "server/log.h"
#include "symbols/symbol_store.h"

#define PARTIAL_SUFFIX ".partial"
#define FILE_MAX_BYTES ((uint64_t)2 << 30)

enum {
    WINDOW_BYTES = 256 << 10,
    AT_ONCE_MAX = 16,
    WANTED_MAX = 4096, /* from one connection */
    LACKS_MAX = 65536,
    /* A program that sits on its claim would keep the file from everyone. */
    WINDOW_TIMEOUT_US = 60 * G_USEC_PER_SEC
};

typedef struct lack {
    pz_build_id id;
    uint64_t session;
} lack;

struct pz_uploads {
    char *store;
    uint64_t max_bytes;
    pthread_mutex_t lock;
    uint64_t bytes;      /* stored, or promised to a file under way */
    GHashTable *claimed; /* ids in hex */
    GArray *lacks, *arrivals;
};

struct pz_fetcher {
    pz_uploads *uploads;
    pz_peer *peer;
    GArray *wanted; /* of pz_build_id */
    /* The file under way, if `path` is set. */
    char *path;
    pz_build_id id;
    int fd;
    uint64_t size, received, asked;
    int64_t asked_us;
};

pz_status pz_uploads_open(const char *store, uint64_t store_max_bytes, pz_uploads **out,
                          pz_error *err)
{
    g_autoptr(GDir) dir =
        g_mkdir_with_parents(store, 0700) == 0 ? g_dir_open(store, 0, NULL) : NULL;
    if (!dir)
        return pz_fail_errno(err, "cannot use %s", store);

    pz_uploads *uploads = *out = g_new0(pz_uploads, 1);
    uploads->store = g_strdup(store);
    uploads->max_bytes = store_max_bytes;
    uploads->claimed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uploads->lacks = g_array_new(false, false, sizeof(lack));
    uploads->arrivals = g_array_new(false, false, sizeof(lack));
    pthread_mutex_init(&uploads->lock, NULL);
    for (const char *name; (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(store, name, NULL);
        struct stat status;
        if (g_str_has_suffix(name, PARTIAL_SUFFIX))
            unlink(path);
        else if (stat(path, &status) == 0)
            uploads->bytes += (uint64_t)status.st_size;
    }
    return PZ_OK;
}

void pz_uploads_free(pz_uploads *uploads)
{
    pthread_mutex_destroy(&uploads->lock);
    g_hash_table_unref(uploads->claimed);
    g_array_unref(uploads->lacks);
    g_array_unref(uploads->arrivals);
    g_free(uploads->store);
    g_free(uploads);
}

const char *pz_uploads_store(const pz_uploads *uploads)
{
    return uploads->store;
}

/* Notes that the session lacks a file; or gives false if it is there. */
static bool note_lack(pz_uploads *uploads, const pz_build_id *id, uint64_t session)
{
    pthread_mutex_lock(&uploads->lock);
    bool is_lacking = !pz_symbol_store_has(uploads->store, id);
    if (is_lacking && uploads->lacks->len >= LACKS_MAX)
        g_array_remove_range(uploads->lacks, 0, LACKS_MAX / 2);
    if (is_lacking)
        g_array_append_vals(uploads->lacks, &(lack){*id, session}, 1);
    pthread_mutex_unlock(&uploads->lock);
    return is_lacking;
}

bool pz_uploads_take_arrival(pz_uploads *uploads, uint64_t *session, pz_build_id *id)
{
    pthread_mutex_lock(&uploads->lock);
    guint count = uploads->arrivals->len;
    if (count) {
        *session = g_array_index(uploads->arrivals, lack, count - 1).session;
        *id = g_array_index(uploads->arrivals, lack, count - 1).id;
        g_array_set_size(uploads->arrivals, count - 1);
    }
    pthread_mutex_unlock(&uploads->lock);
    return count > 0;
}

pz_fetcher *pz_fetcher_new(pz_uploads *uploads, pz_peer *peer)
{
    pz_fetcher *fetcher = g_new(pz_fetcher, 1);
    *fetcher =
        (pz_fetcher){uploads, peer, g_array_new(false, false, sizeof(pz_build_id)), .fd = -1};
    return fetcher;
}

static void end_file(pz_fetcher *fetcher, bool is_stored)
{
    pz_uploads *uploads = fetcher->uploads;

    if (fetcher->fd >= 0)
        close(fetcher->fd);
    unlink(fetcher->path);
    g_clear_pointer(&fetcher->path, g_free);
    fetcher->fd = -1;

    pthread_mutex_lock(&uploads->lock);
    g_hash_table_remove(uploads->claimed, pz_build_id_hex(&fetcher->id).text);
    uploads->bytes -= is_stored ? 0 : fetcher->size;
    for (guint i = uploads->lacks->len; is_stored && i-- > 0;) {
        if (pz_build_id_equal(&g_array_index(uploads->lacks, lack, i).id, &fetcher->id)) {
            g_array_append_val(uploads->arrivals, g_array_index(uploads->lacks, lack, i));
            g_array_remove_index_fast(uploads->lacks, i);
        }
    }
    pthread_mutex_unlock(&uploads->lock);
}

void pz_fetcher_free(pz_fetcher *fetcher)
{
    if (fetcher->path)
        end_file(fetcher, false);
    g_array_unref(fetcher->wanted);
    g_free(fetcher);
}

void pz_fetcher_add(pz_fetcher *fetcher, pz_bytes build_id)
{
    pz_build_id id = pz_build_id_of(build_id.data, build_id.bytes);
    if (id.size > 0 && fetcher->wanted->len < WANTED_MAX &&
        note_lack(fetcher->uploads, &id, fetcher->peer->session) && fetcher->uploads->max_bytes > 0)
        g_array_append_val(fetcher->wanted, id);
}

static void ask_up_to(pz_fetcher *fetcher, uint64_t until)
{
    fetcher->asked = until;
    fetcher->asked_us = g_get_monotonic_time();
    pz_peer_say(fetcher->peer, &(pz_control){PZ_CONTROL_WANT_FILE,
                                             fetcher->received,
                                             until,
                                             {fetcher->id.bytes, fetcher->id.size}});
}

static void give_up(pz_fetcher *fetcher, const char *reason)
{
    pz_log_refusal("%s: the symbols of build %s were not stored: %s", fetcher->peer->address.text,
                   pz_build_id_hex(&fetcher->id).text, reason);
    ask_up_to(fetcher, 0);
    end_file(fetcher, false);
}

static bool claim(pz_uploads *uploads, const pz_build_id *id, bool *is_stored)
{
    pthread_mutex_lock(&uploads->lock);
    *is_stored = pz_symbol_store_has(uploads->store, id);
    bool is_ours = !*is_stored && g_hash_table_size(uploads->claimed) < AT_ONCE_MAX &&
                   g_hash_table_add(uploads->claimed, g_strdup(pz_build_id_hex(id).text));
    pthread_mutex_unlock(&uploads->lock);
    return is_ours;
}

bool pz_fetcher_ask(pz_fetcher *fetcher)
{
    if (fetcher->path && g_get_monotonic_time() - fetcher->asked_us > WINDOW_TIMEOUT_US)
        give_up(fetcher, "the program was too slow to send them");

    for (guint i = 0; !fetcher->path && i < MIN(fetcher->wanted->len, AT_ONCE_MAX);) {
        pz_build_id id = g_array_index(fetcher->wanted, pz_build_id, i);
        bool is_stored, is_ours = claim(fetcher->uploads, &id, &is_stored);
        if (is_ours || is_stored)
            g_array_remove_index(fetcher->wanted, i);
        else
            i++;
        if (is_ours) {
            g_autofree char *final = pz_symbol_store_path(fetcher->uploads->store, &id);
            fetcher->path = g_strconcat(final, PARTIAL_SUFFIX, NULL);
            fetcher->id = id;
            fetcher->size = fetcher->received = 0;
            ask_up_to(fetcher, WINDOW_BYTES);
        }
    }
    return fetcher->path || fetcher->wanted->len > 0;
}

static pz_status begin_file(pz_fetcher *fetcher, uint64_t size, pz_error *err)
{
    pz_uploads *uploads = fetcher->uploads;

    if (size > FILE_MAX_BYTES)
        return pz_fail(err, PZ_ERR_LIMIT, "the file has %s, and the limit is 2 GiB",
                       pz_format_size((double)size).text);
    pthread_mutex_lock(&uploads->lock);
    fetcher->size = uploads->bytes + size <= uploads->max_bytes ? size : 0;
    uploads->bytes += fetcher->size;
    pthread_mutex_unlock(&uploads->lock);
    if (fetcher->size == 0)
        return pz_fail(err, PZ_ERR_LIMIT, "%s more would pass --max-symbols",
                       pz_format_size((double)size).text);

    fetcher->fd = open(fetcher->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fetcher->fd >= 0 ? PZ_OK : pz_fail_errno(err, "%s", fetcher->path);
}

static pz_status write_part(pz_fetcher *fetcher, const pz_control *part, pz_error *err)
{
    if (fetcher->fd < 0)
        PZ_TRY(begin_file(fetcher, part->second, err));
    if (!pz_write_at(fetcher->fd, part->data.data, part->data.bytes, fetcher->received))
        return pz_fail_errno(err, "%s", fetcher->path);
    fetcher->received += part->data.bytes;

    if (fetcher->received == fetcher->size) {
        /* Or a power cut could leave part of it under its name, never to be asked for again. */
        if (fdatasync(fetcher->fd) != 0)
            return pz_fail_errno(err, "%s", fetcher->path);
        PZ_TRY(pz_symbol_store_adopt(fetcher->uploads->store, &fetcher->id, fetcher->path, err));
        pz_log("stored the symbols of build %s (%s)", pz_build_id_hex(&fetcher->id).text,
               pz_format_size((double)fetcher->size).text);
        end_file(fetcher, true);
    } else if (fetcher->received == fetcher->asked) {
        /* Starts the disk on it, so that the last sync is short. */
        sync_file_range(fetcher->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        ask_up_to(fetcher, fetcher->asked + WINDOW_BYTES);
    }
    return PZ_OK;
}

pz_status pz_fetcher_take(pz_fetcher *fetcher, const pz_control *part, pz_error *err)
{
    pz_build_id id = pz_build_id_of(part->id.data, part->id.bytes);
    pz_error problem;

    /* Parts of a file that was given up may still be on their way. */
    if (!fetcher->path || !pz_build_id_equal(&id, &fetcher->id))
        return PZ_OK;
    if (part->second == 0) {
        end_file(fetcher, false);
        return PZ_OK;
    }
    if (part->first != fetcher->received || (fetcher->fd >= 0 && part->second != fetcher->size) ||
        part->data.bytes > MIN(fetcher->asked, part->second) - fetcher->received)
        return pz_fail(err, PZ_ERR_FORMAT, "it sent a part of a file that was not asked for");
    if (write_part(fetcher, part, &problem) != PZ_OK)
        give_up(fetcher, problem.message);
    return PZ_OK;
}
