/* SPDX-License-Identifier: MIT */
/* Judges what has an output's name, and moves a whole draft into its place. */
#include "base/output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scratch.h"

enum {
    HEAD_BYTES = 16 << 10
};

typedef enum occupant {
    OCCUPANT_NONE,
    OCCUPANT_TO_REPLACE,
    OCCUPANT_TO_KEEP
} occupant;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static const char *find_input(const struct stat *file, const char *const *inputs)
{
    struct stat input;
    for (; inputs && *inputs; inputs++)
        if (stat(*inputs, &input) == 0 && is_same_file(file, &input))
            return *inputs;
    return NULL;
}

static const char *find_input_that_holds(const char *path, const char *const *inputs)
{
    g_autofree char *resolved = realpath(path, NULL);
    g_autofree char *folder = resolved ? g_path_get_dirname(resolved) : NULL;
    struct stat info;
    return folder && stat(folder, &info) == 0 ? find_input(&info, inputs) : NULL;
}

static bool starts_like(const char *path, const struct stat *info, const char *pattern)
{
    char head[HEAD_BYTES];
    size_t size = (size_t)MIN(info->st_size, HEAD_BYTES);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_read = pz_read_at(fd, head, size, 0);
    close(fd);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    return is_read &&
           g_regex_match_full(regex, head, (gssize)size, 0, G_REGEX_MATCH_ANCHORED, NULL, NULL);
}

static bool is_of_kind(const char *path, const struct stat *info, const pz_output_type *kind)
{
    if (kind->recognises && kind->recognises(path))
        return true;
    if (S_ISREG(info->st_mode))
        return info->st_size == 0 || (kind->head && starts_like(path, info, kind->head));
    return false;
}

static bool has_suffix_of_kind(const char *path, const pz_output_type *kind)
{
    g_autofree char *name = g_path_get_basename(path);
    for (const char *const *suffix = kind->suffixes; *suffix; suffix++)
        if (g_str_has_suffix(name, *suffix))
            return true;
    return false;
}

static pz_status judge(const char *path, const pz_output_type *kind, const char *const *inputs,
                       occupant *found, pz_error *err)
{
    g_autofree char *bare = pz_path_without_end_slash(path);
    struct stat info;
    if (stat(bare, &info) != 0) {
        /* A link that leads nowhere. */
        *found = lstat(bare, &info) == 0 ? OCCUPANT_TO_KEEP : OCCUPANT_NONE;
        return PZ_OK;
    }
    if (find_input(&info, inputs))
        return pz_fail(err, PZ_ERR_ARGUMENT, "%s is this command's input; choose another name",
                       path);

    bool is_earlier = is_of_kind(bare, &info, kind);
    bool is_movable = S_ISREG(info.st_mode) || (S_ISDIR(info.st_mode) && kind->keeps_earlier);
    if (!is_movable || (!is_earlier && !has_suffix_of_kind(bare, kind)))
        return pz_fail(err, PZ_ERR_ARGUMENT, "%s exists and is not %s; choose another name", path,
                       kind->noun);
    *found = is_earlier && !kind->keeps_earlier ? OCCUPANT_TO_REPLACE : OCCUPANT_TO_KEEP;
    if (*found == OCCUPANT_TO_KEEP)
        return PZ_OK;

    const char *holder = find_input_that_holds(bare, inputs);
    if (holder)
        return pz_fail(err, PZ_ERR_ARGUMENT, "%s is part of the input %s; choose another name",
                       path, holder);
    /* A rename would pass over the protection of a read-only file. */
    return access(bare, W_OK) == 0 ? PZ_OK : pz_fail_errno(err, "cannot write %s", path);
}

pz_status pz_output_make_way(const char *path, const pz_output_type *kind,
                             const char *const *inputs, char **kept, pz_error *err)
{
    occupant found;
    *kept = NULL;
    PZ_TRY(judge(path, kind, inputs, &found, err));
    return pz_set_aside(path, kept, err);
}

pz_status pz_output_begin(pz_output *output, const char *path, const pz_output_type *kind,
                          const char *const *inputs, pz_error *err)
{
    occupant found;
    PZ_TRY(judge(path, kind, inputs, &found, err));
    output->path = path;
    output->kind = kind;
    /* A link to an earlier output stays a link. */
    output->target = found == OCCUPANT_TO_REPLACE ? realpath(path, NULL) : NULL;
    if (!output->target)
        output->target = pz_path_without_end_slash(path);

    /* No other user can open a draft in this folder, whatever mode its maker gives it. */
    g_autofree char *scratch = g_strconcat(output->target, ".partial-XXXXXX", NULL);
    if (!pz_scratch_folder(scratch))
        return pz_fail_errno(err, "cannot write %s", path);
    /* Starts with a slash or a dot, so that no library takes it for a URI. */
    output->draft = g_strconcat(scratch[0] == '/' ? "" : "./", scratch, "/draft", NULL);
    output->scratch = g_steal_pointer(&scratch);
    return PZ_OK;
}

pz_status pz_output_open(pz_output *output, const char *path, const pz_output_type *kind,
                         const char *const *inputs, pz_error *err)
{
    struct stat named, standard;
    bool has_standard = fstat(STDOUT_FILENO, &standard) == 0;
    bool exists = stat(path, &named) == 0;
    int fd;

    output->path = path;
    /* /dev/stdout may lead to a log, to which the shell has asked us to append. */
    if (strcmp(path, "-") == 0 || (exists && has_standard && is_same_file(&named, &standard))) {
        const char *input = has_standard ? find_input(&standard, inputs) : NULL;
        if (input)
            return pz_fail(err, PZ_ERR_ARGUMENT, "the output goes to the input %s", input);
        output->path = "the output";
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (exists && (S_ISFIFO(named.st_mode) || S_ISCHR(named.st_mode))) {
        fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        PZ_TRY(pz_output_begin(output, path, kind, inputs, err));
        fd = open(output->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    output->file = fd < 0 ? NULL : fdopen(fd, "w");
    return output->file ? PZ_OK : pz_fail_errno(err, "cannot write %s", output->path);
}

/* Some file systems report a full disk only here, and a power cut must not leave an empty file. */
static pz_status seal_draft(const pz_output *output, pz_error *err)
{
    struct stat info;
    int fd = open(output->draft, O_RDONLY | O_CLOEXEC);
    bool is_open = fd >= 0 && fstat(fd, &info) == 0;
    /* This fails only where files have no modes, as on FAT. */
    if (is_open && !output->kind->is_public)
        (void)fchmod(fd, info.st_mode & S_IRWXU);
    pz_status status = is_open && (!S_ISREG(info.st_mode) || fsync(fd) == 0)
                           ? PZ_OK
                           : pz_fail_errno(err, "cannot write %s", output->path);
    if (fd >= 0)
        close(fd);
    return status;
}

pz_status pz_output_commit(pz_output *output, pz_error *err)
{
    FILE *file = g_steal_pointer(&output->file);
    if (file && (ferror(file) | fclose(file)))
        return pz_fail_errno(err, "cannot write %s", output->path);
    if (!output->draft)
        return PZ_OK;
    PZ_TRY(seal_draft(output, err));

    /* Judged again, as the name may have been taken while the draft was made. */
    occupant found;
    PZ_TRY(judge(output->path, output->kind, NULL, &found, err));
    if (found == OCCUPANT_TO_KEEP)
        PZ_TRY(pz_set_aside(output->path, &output->kept, err));
    if (rename(output->draft, output->target) == 0)
        return PZ_OK;
    pz_status status = pz_fail_errno(err, "cannot write %s", output->path);
    if (output->kept && rename(output->kept, output->target) == 0)
        g_clear_pointer(&output->kept, g_free);
    return status;
}

void pz_output_clear(pz_output *output)
{
    if (output->file)
        fclose(output->file);
    if (output->scratch)
        pz_scratch_remove(output->scratch);
    g_free(output->draft);
    g_free(output->kept);
    g_free(output->scratch);
    g_free(output->target);
    *output = (pz_output){0};
}
