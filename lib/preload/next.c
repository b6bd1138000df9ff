/* SPDX-License-Identifier: MIT */
/* Looks in the libraries after ours, and then in those that plug-ins have loaded privately. */
#include "preload/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <string.h>

typedef struct search {
    const pz_next *wanted;
    const struct search *outer;
} search;

/* Volatile, because glibc declares dlsym() a leaf although it may call malloc(). */
static __thread const search *volatile searches __attribute__((tls_model("initial-exec")));

/* The linker marks the ends of the section. */
extern pz_next first_next[] __asm__("__start_pz_nexts") __attribute__((visibility("hidden")));
extern pz_next end_of_nexts[] __asm__("__stop_pz_nexts") __attribute__((visibility("hidden")));

static void *find_after_us(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
#if defined(__GLIBC__) && defined(__x86_64__)
    /* Before glibc 2.36, dlsym() gives the oldest version, which has another pthread_cond_t. */
    if (strcmp(name, "pthread_cond_wait") == 0 || strcmp(name, "pthread_cond_timedwait") == 0) {
        if (found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
            found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    }
#endif
    return found;
}

typedef struct module_path {
    size_t to_skip;
    char text[PATH_MAX];
} module_path;

static int copy_path(struct dl_phdr_info *module, size_t size, void *context)
{
    module_path *path = context;
    (void)size;
    if (path->to_skip-- > 0)
        return 0;
    size_t length = strnlen(module->dlpi_name, sizeof path->text - 1);
    memcpy(path->text, module->dlpi_name, length);
    path->text[length] = '\0';
    return 1;
}

/* False if the function is our own. Otherwise its library now stays loaded, as we keep using it. */
static bool keep_loaded(void *function)
{
    Dl_info ours, theirs;
    return dladdr(first_next, &ours) && dladdr(function, &theirs) &&
           theirs.dli_fbase != ours.dli_fbase && dlopen(theirs.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

/*
 * A C++ plug-in of a C program calls our operator new, but RTLD_NEXT cannot see its libstdc++.
 * Modules are opened outside dl_iterate_phdr(), which holds a lock that dlopen() takes second.
 */
static void *find_in_plug_ins(const char *name)
{
    module_path path;
    for (size_t index = 1; path.to_skip = index, dl_iterate_phdr(copy_path, &path); index++) {
        void *module = dlopen(path.text, RTLD_LAZY | RTLD_NOLOAD);
        if (!module)
            continue;
        void *found = dlsym(module, name);
        bool usable = found && keep_loaded(found);
        dlclose(module);
        if (usable)
            return found;
    }
    return NULL;
}

static void forget_failures(void)
{
    while (dlerror()) /* the call after the one that gives the message frees it */
        continue;
}

void *pz_next_find(pz_next *next)
{
    if (__atomic_load_n(&next->is_absent, __ATOMIC_RELAXED))
        return NULL;
    for (const search *other = searches; other; other = other->outer) {
        if (other->wanted == next)
            return NULL;
    }
    int saved_errno = errno;
    search current = {next, searches};
    searches = &current;
    void *found = find_after_us(next->name);
    if (!found) {
        found = find_in_plug_ins(next->name);
        forget_failures();
    }
    searches = current.outer;
    errno = saved_errno;
    __atomic_store_n(&next->function, found, __ATOMIC_RELAXED);
    __atomic_store_n(&next->is_absent, !found, __ATOMIC_RELAXED);
    return found;
}

bool pz_next_is_searching(void)
{
    return searches != NULL;
}

void pz_next_find_all(void)
{
    int saved_errno = errno;
    for (pz_next *next = first_next; next < end_of_nexts; next++) {
        if (!__atomic_load_n(&next->function, __ATOMIC_RELAXED))
            __atomic_store_n(&next->function, find_after_us(next->name), __ATOMIC_RELAXED);
    }
    forget_failures();
    errno = saved_errno;
}
