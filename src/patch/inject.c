/* SPDX-License-Identifier: MIT */
/* The process's own dlopen() loads it, and gives no answer; so what could go wrong is checked
 * first. */
#include "patch/inject.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "observe/proc.h"
#include "patch/binary.h"
#include "patch/protocol.h"
#include "patch/remote_call.h"

#define SIGNAL_RETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"

typedef struct mapped_code {
    pz_code_range range;
    uint64_t offset, inode;
    char *path;
} mapped_code;

static void clear_mapped(void *item)
{
    g_free(((mapped_code *)item)->path);
}

static void add_mapped(void *list, const pz_code_mapping *mapping)
{
    mapped_code added = {mapping->range, mapping->offset, mapping->inode, g_strdup(mapping->path)};
    g_array_append_val(list, added);
}

static GArray *list_code(pid_t pid)
{
    g_autoptr(GArray) threads = pz_tracee_list_threads(pid, pz_tracee_thread_list());
    GArray *list = g_array_new(FALSE, FALSE, sizeof(mapped_code));

    g_array_set_clear_func(list, clear_mapped);
    for (guint i = 0; list->len == 0 && i < threads->len; i++)
        pz_proc_each_mapping((uint32_t)pid, g_array_index(threads, uint32_t, i), add_mapped, list);
    return list;
}

/* The very file that is mapped, or NULL. */
static pz_binary *open_mapped(pid_t pid, const mapped_code *code)
{
    g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", pid, code->path);
    g_autofree char *exact =
        g_strdup_printf("/proc/%d/map_files/%" G_GINT64_MODIFIER "x-%" G_GINT64_MODIFIER "x", pid,
                        code->range.start, code->range.end);
    const char *const places[] = {exact, rooted, code->path};
    pz_binary *binary = NULL;

    for (size_t i = 0; code->path[0] == '/' && !binary && i < G_N_ELEMENTS(places); i++)
        pz_binary_open((uint32_t)pid, places[i], NULL, &binary, NULL);
    return binary;
}

static uint64_t address_of(const mapped_code *code, pz_binary *binary, const char *name)
{
    uint64_t address = binary ? pz_binary_find(binary, name) : 0;
    return address ? address + pz_code_file_bias(binary->file, code->range.start, code->offset) : 0;
}

static bool is_named(const mapped_code *code, const char *pattern)
{
    return strrchr(code->path, '/') &&
           g_pattern_match_simple(pattern, strrchr(code->path, '/') + 1);
}

bool pz_process_has_runtime(pid_t pid)
{
    g_autoptr(GArray) list = list_code(pid);

    for (guint i = 0; i < list->len; i++) {
        const mapped_code *code = &g_array_index(list, mapped_code, i);
        g_autoptr(pz_binary) binary =
            is_named(code, PZ_AGENT_LIBRARY "*") ? NULL : open_mapped(pid, code);

        if (binary && pz_binary_has_section(binary, ".note.perfzone"))
            return true;
    }
    return false;
}

static uint64_t find_signal_return(const mapped_code *code, const pz_binary *libc)
{
    for (guint i = 0; i < libc->segments->len; i++) {
        pz_code_range range = g_array_index(libc->segments, pz_code_range, i);
        const uint8_t *bytes = pz_code_file_bytes(libc->file, range.start, range.end - range.start);
        const uint8_t *found =
            memmem(bytes, range.end - range.start, SIGNAL_RETURN, sizeof SIGNAL_RETURN - 1);

        if (found)
            return range.start + (uint64_t)(found - bytes) +
                   pz_code_file_bias(libc->file, code->range.start, code->offset);
    }
    return 0;
}

static pz_status survey(pz_remote_process *process, const GArray *list, uint64_t *dlopen_address,
                        pz_error *err)
{
    for (guint i = 0; i < list->len; i++) {
        const mapped_code *code = &g_array_index(list, mapped_code, i);
        g_autoptr(pz_binary) binary = open_mapped(process->pid, code);
        bool is_libc = is_named(code, "libc.so.6*") || is_named(code, "libc-2.*");

        if (!binary || is_libc || is_named(code, "ld-*") || is_named(code, "libperfzone*") ||
            pz_binary_find(binary, "malloc"))
            g_array_append_val(process->locking_code, code->range);
        if (is_libc && !binary)
            return pz_fail(err, PZ_ERR_NOT_FOUND,
                           "the C library of process %d has been replaced "
                           "since it started, and only root can read the old one",
                           process->pid);
        if (is_libc && !*dlopen_address) {
            process->signal_return = find_signal_return(code, binary);
            *dlopen_address = address_of(code, binary, "dlopen");
            if (!*dlopen_address)
                *dlopen_address = address_of(code, binary, "__libc_dlopen_mode");
        }
    }
    if (!*dlopen_address || !process->signal_return)
        return pz_fail(
            err, PZ_ERR_UNSUPPORTED,
            "process %d cannot load a library: it is statically linked, or not an x86-64 "
            "program that uses glibc",
            process->pid);
    return PZ_OK;
}

static pz_status check_surroundings(pid_t pid, const char *agent_path, pz_error *err)
{
    g_autofree char *their_network = g_strdup_printf("/proc/%d/ns/net", pid);
    g_autofree char *their_agent = g_strdup_printf("/proc/%d/root%s", pid, agent_path);
    struct stat ours, theirs;

    if (stat("/proc/self/ns/net", &ours) == 0 && stat(their_network, &theirs) == 0 &&
        ours.st_ino != theirs.st_ino)
        return pz_fail(
            err, PZ_ERR_UNSUPPORTED,
            "process %d is in another network namespace, from which it "
            "cannot reach this command. Run this inside its container, or under `nsenter -t %d -n`",
            pid, pid);
    if (access(their_agent, F_OK) != 0 && access(their_network, F_OK) == 0)
        return pz_fail(err, PZ_ERR_NOT_FOUND,
                       "process %d has another root folder, in which there is "
                       "no %s. Install perfzone there",
                       pid, agent_path);
    return PZ_OK;
}

/* 0 if it is not loaded. */
static pz_status find_agent(pid_t pid, const GArray *list, const char *path, uint64_t *attach,
                            pz_error *err)
{
    for (guint i = 0; i < list->len; i++) {
        const mapped_code *code = &g_array_index(list, mapped_code, i);
        if (!is_named(code, PZ_AGENT_LIBRARY "*"))
            continue;

        g_autoptr(pz_binary) loaded = open_mapped(pid, code);
        g_autoptr(pz_binary) ours = NULL;
        PZ_TRY(pz_binary_open((uint32_t)getpid(), path, NULL, &ours, err));
        if (!loaded || !pz_build_id_equal(pz_symbols_build_id(loaded->symbols),
                                          pz_symbols_build_id(ours->symbols)))
            return pz_fail(err, PZ_ERR_STATE,
                           "process %d was attached to by another build of "
                           "perfzone, and only that can do so again",
                           pid);
        *attach = address_of(code, loaded, PZ_AGENT_ATTACH);
    }
    return PZ_OK;
}

static pz_status inject(pz_remote_process *process, const char *path, pz_bytes variables,
                        pz_error *err)
{
    g_autoptr(GArray) before = list_code(process->pid);
    uint64_t dlopen_address = 0;
    uint64_t attach = 0;

    PZ_TRY(pz_tracee_check_safety(process->pid, err));
    PZ_TRY(survey(process, before, &dlopen_address, err));
    PZ_TRY(check_surroundings(process->pid, path, err));
    PZ_TRY(find_agent(process->pid, before, path, &attach, err));
    /* Also if it is there: a `record` that was killed may have left a thread in mid-load. */
    PZ_TRY(pz_remote_call(process, dlopen_address,
                          (pz_bytes){(const uint8_t *)path, strlen(path) + 1},
                          attach ? RTLD_NOW | RTLD_NOLOAD : RTLD_NOW, err));

    g_autoptr(GArray) after = list_code(process->pid);
    attach = 0;
    PZ_TRY(find_agent(process->pid, after, path, &attach, err));
    if (!attach)
        return pz_fail(
            err, PZ_ERR_IO,
            "process %d could not load %s. Its user must be able to read that "
            "file, and it must have a free descriptor, liblz4 and a glibc as new as ours",
            process->pid, path);
    return pz_remote_call(process, attach, variables, 0, err);
}

pz_status pz_inject_agent(pid_t pid, const char *agent_path, char *const *variables,
                          uint64_t *longest_stop_ns, pz_error *err)
{
    g_autoptr(GArray) locking_code = g_array_new(FALSE, FALSE, sizeof(pz_code_range));
    g_autoptr(GString) text = g_string_new(NULL);
    pz_remote_process process = {pid, .locking_code = locking_code};

    for (; *variables; variables++)
        g_string_append_len(text, *variables, (gssize)strlen(*variables) + 1);

    pz_status status =
        inject(&process, agent_path, (pz_bytes){(const uint8_t *)text->str, text->len + 1}, err);
    *longest_stop_ns = process.longest_stop_ns;
    return status;
}
