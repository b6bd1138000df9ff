/* SPDX-License-Identifier: MIT */
/* The places where code may be, in order. A file of another build is never used. */
#include "pt/code/finder.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

#define KERNEL "[kernel.kallsyms]"

struct pz_pt_code_finder {
    pz_pt_recording *recording;
    char *symfs;
    GPtrArray *modules;
    GHashTable *found; /* "ID PATH" to a module, or to NULL */
    int vdso_fd;
    bool missed_kernel;
};

pz_pt_code_finder *pz_pt_code_finder_new(pz_pt_recording *recording, const char *symfs)
{
    pz_pt_code_finder *finder = g_new(pz_pt_code_finder, 1);

    *finder = (pz_pt_code_finder){recording, g_strdup(symfs),
                                  g_ptr_array_new_with_free_func((GDestroyNotify)pz_pt_module_free),
                                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                  .vdso_fd = -1};
    return finder;
}

void pz_pt_code_finder_free(pz_pt_code_finder *finder)
{
    g_ptr_array_unref(finder->modules);
    g_hash_table_unref(finder->found);
    if (finder->vdso_fd >= 0)
        close(finder->vdso_fd);
    g_free(finder->symfs);
    g_free(finder);
}

static char *cache_root(void)
{
    const char *chosen = g_getenv("PERF_BUILDID_DIR");

    return chosen ? g_strdup(chosen) : g_build_filename(g_get_home_dir(), ".debug", NULL);
}

static char *build_id_link(const char *root, const char *build_id)
{
    return g_strdup_printf("%s/.build-id/%.2s/%s", root, build_id, build_id + 2);
}

static const char *name_in_cache(const char *path)
{
    return g_str_equal(path, PZ_PT_VDSO) ? "vdso" : "elf";
}

pz_status pz_pt_cache_module(const pz_pt_module *module, const char *path, pz_error *err)
{
    g_autofree char *root = cache_root();
    g_autofree char *link = build_id_link(root, module->build_id);
    g_autofree char *link_folder = g_path_get_dirname(link);
    g_autofree char *target = g_build_filename("../..", path, module->build_id, NULL);
    g_autofree char *folder = g_build_filename(root, path, module->build_id, NULL);
    g_autofree char *copy = g_build_filename(folder, name_in_cache(path), NULL);
    g_autoptr(GError) error = NULL;

    if (g_file_test(link, G_FILE_TEST_EXISTS))
        return PZ_OK;
    if (g_mkdir_with_parents(folder, 0755) != 0 || g_mkdir_with_parents(link_folder, 0755) != 0)
        return pz_fail_errno(err, "%s", root);
    if (!g_file_set_contents_full(copy, (const char *)module->bytes, (gssize)module->size,
                                  G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error))
        return pz_fail(err, PZ_ERR_IO, "%s", error->message);
    /* Whether a source file has changed since the build is told by the code's date. */
    struct stat built;
    if (stat(module->path, &built) == 0)
        utimensat(AT_FDCWD, copy, (struct timespec[]){built.st_atim, built.st_mtim}, 0);
    if (symlink(target, link) != 0 && errno != EEXIST)
        return pz_fail_errno(err, "%s", link);
    return PZ_OK;
}

pz_pt_module *pz_pt_open_own_vdso(int *fd)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    pz_pt_module *module = NULL;

    if (vdso && *fd < 0 && (*fd = memfd_create("vdso", MFD_CLOEXEC)) >= 0)
        pz_write_at(*fd, vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize, 0);

    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", *fd);
    pz_pt_module_open(path, PZ_PT_VDSO, NULL, &module, NULL);
    return module;
}

/* Old versions of perf pad a short id with zeros, and all cut a long one. */
static bool is_build(const pz_pt_module *module, const char *wanted)
{
    if (!wanted)
        return true;
    size_t length = module->build_id ? MIN(strlen(module->build_id), strlen(wanted)) : 0;
    return length && strncmp(module->build_id, wanted, length) == 0;
}

static GPtrArray *list_places(const pz_pt_code_finder *finder, const char *path,
                              const char *build_id)
{
    GPtrArray *places = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *cache = cache_root();

    if (finder->symfs) {
        g_ptr_array_add(places, g_build_filename(finder->symfs, path, NULL));
        g_ptr_array_add(places, g_build_filename(finder->symfs, name, NULL));
    }
    /* With --symfs, a file of this machine is trusted only if its build id proves it. */
    if (path[0] == '/' && (build_id || !finder->symfs))
        g_ptr_array_add(places, g_strdup(path));
    for (int i = 0; i < 2 && build_id && strlen(build_id) > 2; i++) {
        const char *root = i == 0 && finder->symfs ? finder->symfs : cache;
        char *link = build_id_link(root, build_id);
        g_ptr_array_add(places, g_build_filename(link, name_in_cache(path), NULL));
        g_ptr_array_add(places, link);
    }
    return places;
}

static bool is_kernel_code(const char *path)
{
    return g_str_has_prefix(path, KERNEL) || g_str_has_suffix(path, ".ko") ||
           g_pattern_match_simple("*/lib/modules/*.ko.*", path);
}

static void warn_missing(pz_pt_code_finder *finder, const char *path, bool has_other_build)
{
    if (is_kernel_code(path)) {
        if (!finder->missed_kernel)
            pz_pt_recording_warn(finder->recording,
                                 "no code for the kernel: record with --kernel, which keeps a "
                                 "kcore, or name one with --kcore");
        finder->missed_kernel = true;
    } else if (g_str_has_prefix(path, "//anon")) {
        pz_pt_recording_warn(finder->recording, "no code for what was generated at run time");
    } else {
        pz_pt_recording_warn(finder->recording,
                             "no code for %s: %s; name a folder that has it with --symfs", path,
                             has_other_build ? "the file here is another build" : "not found");
    }
}

static pz_pt_module *search(pz_pt_code_finder *finder, const char *path, const char *build_id)
{
    g_autoptr(GPtrArray) places = list_places(finder, path, build_id);
    bool has_other_build = false;

    /* The kernel patches its own text, so only a kcore has what ran. */
    for (guint i = 0; i <= places->len && !is_kernel_code(path); i++) {
        pz_pt_module *module = NULL;
        if (i < places->len)
            pz_pt_module_open(places->pdata[i], path, NULL, &module, NULL);
        else if (g_str_equal(path, PZ_PT_VDSO))
            module = pz_pt_open_own_vdso(&finder->vdso_fd);
        if (module && is_build(module, build_id)) {
            g_ptr_array_add(finder->modules, module);
            return module;
        }
        has_other_build |= module != NULL;
        pz_pt_module_free(module);
    }
    warn_missing(finder, path, has_other_build);
    return NULL;
}

pz_pt_module *pz_pt_code_finder_find(pz_pt_code_finder *finder, const char *path,
                                     const char *build_id)
{
    if (!build_id)
        build_id = g_hash_table_lookup(finder->recording->build_ids, path);

    g_autofree char *key = g_strconcat(build_id ? build_id : "", " ", path, NULL);
    void *module;
    if (!g_hash_table_lookup_extended(finder->found, key, NULL, &module)) {
        module = search(finder, path, build_id);
        g_hash_table_insert(finder->found, g_steal_pointer(&key), module);
    }
    return module;
}

static void add_segments(pz_pt_code_finder *finder, pz_pt_module *module, uint64_t bias,
                         GPtrArray *mappings)
{
    g_ptr_array_add(finder->modules, module);
    for (guint i = 0; i < module->segments->len; i++) {
        const pz_pt_segment *segment = &g_array_index(module->segments, pz_pt_segment, i);
        pz_pt_mapping mapping = {segment->address + bias, segment->size,    segment->offset,
                                 .path = module->path,    .module = module, .looked_for = true};
        if (segment->is_code)
            g_ptr_array_add(mappings, g_memdup2(&mapping, sizeof mapping));
    }
}

static pz_status add_image(pz_pt_code_finder *finder, const char *given, GPtrArray *mappings,
                           pz_error *err)
{
    const char *at = g_file_test(given, G_FILE_TEST_EXISTS) ? NULL : strrchr(given, '@');
    g_autofree char *path = at ? g_strndup(given, at - given) : g_strdup(given);
    guint64 address = 0;
    pz_pt_module *module = NULL;

    if (at && !g_ascii_string_to_unsigned(at + (g_str_has_prefix(at, "@0x") ? 3 : 1), 16, 0,
                                          UINT64_MAX, &address, NULL))
        return pz_fail(err, PZ_ERR_ARGUMENT, "--image %s: the address must be hexadecimal", given);
    PZ_TRY(pz_pt_module_open(path, path, NULL, &module, err));

    const pz_pt_segment *first = &g_array_index(module->segments, pz_pt_segment, 0);
    add_segments(finder, module, at ? address - (first->address & ~0xfffULL) : 0, mappings);
    return PZ_OK;
}

/* `perf buildid-cache --kcore` keeps copies by date, of which the last is the likeliest. */
static char *find_kcore_folder(const pz_pt_code_finder *finder)
{
    g_autofree char *own = g_build_filename(finder->recording->path, "kcore_dir", NULL);
    const char *build_id = g_hash_table_lookup(finder->recording->build_ids, KERNEL);
    char *found = NULL;
    glob_t copies;

    if (g_file_test(own, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&own);
    if (!build_id)
        return NULL;
    g_autofree char *root = cache_root();
    g_autofree char *pattern = g_strdup_printf("%s/\\[kernel.kcore\\]/%s/*", root, build_id);
    if (glob(pattern, 0, NULL, &copies) == 0)
        found = g_strdup(copies.gl_pathv[copies.gl_pathc - 1]);
    globfree(&copies);
    return found;
}

pz_status pz_pt_code_finder_add_given(pz_pt_code_finder *finder, const pz_pt_code_options *options,
                                      GPtrArray *mappings, pz_error *err)
{
    g_autofree char *folder = options->kcore ? g_strdup(options->kcore) : find_kcore_folder(finder);

    if (options->symfs && !g_file_test(options->symfs, G_FILE_TEST_IS_DIR))
        return pz_fail(err, PZ_ERR_NOT_FOUND, "--symfs %s: no such folder", options->symfs);
    if (folder) {
        g_autofree char *kcore = g_build_filename(folder, "kcore", NULL);
        g_autofree char *kallsyms = g_build_filename(folder, "kallsyms", NULL);
        pz_pt_module *module = NULL;
        PZ_TRY(pz_pt_module_open(kcore, "[kernel]", kallsyms, &module, err));
        add_segments(finder, module, 0, mappings);
    }
    for (char *const *given = options->images; given && *given; given++)
        PZ_TRY(add_image(finder, *given, mappings, err));
    return PZ_OK;
}
