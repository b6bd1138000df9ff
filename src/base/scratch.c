/* SPDX-License-Identifier: MIT */
/* The list of scratch paths, and the thread that clears them away on a signal. */
#include "base/scratch.h"

#include <glib.h>
#include <pthread.h>
#include <signal.h>

#include "base/files.h"

enum {
    REMOVAL_TRIES = 100
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GSList *paths;
static sigset_t endings;

/* The lock is never given back, so the command cannot report the loss of its scratch. */
static void *clear_on_signal(void *unused)
{
    int number = SIGTERM;
    sigwait(&endings, &number);
    pthread_mutex_lock(&lock);
    for (const GSList *path = paths; path; path = path->next) {
        /* The command is still adding files. */
        for (int tries = 0; tries < REMOVAL_TRIES; tries++)
            if (pz_remove_tree(path->data) || !g_file_test(path->data, G_FILE_TEST_EXISTS))
                break;
    }
    pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
    raise(number);
    return unused;
}

void pz_scratch_guard(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&endings);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&endings, numbers[i]);
    }
    sigset_t before;
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &endings, &before);
    if (pthread_create(&thread, NULL, clear_on_signal, NULL) == 0)
        pthread_detach(thread);
    else
        pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool pz_scratch_folder(char *path)
{
    pthread_mutex_lock(&lock);
    bool made = g_mkdtemp(path) != NULL;
    if (made)
        paths = g_slist_prepend(paths, g_strdup(path));
    pthread_mutex_unlock(&lock);
    return made;
}

void pz_scratch_remove(const char *path)
{
    pthread_mutex_lock(&lock);
    GSList *entry = g_slist_find_custom(paths, path, (GCompareFunc)g_strcmp0);
    if (entry) {
        pz_remove_tree(path);
        g_free(entry->data);
        paths = g_slist_delete_link(paths, entry);
    }
    pthread_mutex_unlock(&lock);
}
