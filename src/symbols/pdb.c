/* SPDX-License-Identifier: MIT */
/*
 * PDB files, read by an llvm-symbolizer that runs beside us, so a damaged one can crash or stall
 * only that. It opens a PDB only by way of an image that names it, and a server has no image. So
 * it gets an empty one, made in memory, whose base is 0 and whose addresses are thus RVAs.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yajl/yajl_tree.h>

#include "base/files.h"
#include "symbols/reader.h"
#include "wire/pdb_id.h"

/* The symbolizer's descriptors. */
#define IMAGE_PATH "/dev/fd/3"
#define PDB_PATH "/dev/fd/4"

enum {
    ANSWER_TIMEOUT_SECONDS = 20,
    ANSWER_MAX_BYTES = 1 << 20
};

typedef struct answer {
    const char *function, *file; /* NULL where unknown */
    uint32_t line;
} answer;

typedef struct pdb_symbols {
    pz_symbols base;
    char *program;
    int fd;      /* of the PDB; -1 once the symbolizer has had its one chance to start */
    int channel; /* -1 unless the symbolizer is running */
    GPid pid;
    GStringChunk *texts;
    bool has_latest; /* callers ask for the function and then the line */
    uint64_t latest_address;
    answer latest;
} pdb_symbols;

static void put(uint8_t *image, size_t at, uint32_t value)
{
    value = GUINT32_TO_LE(value);
    memcpy(image + at, &value, sizeof value);
}

/* A PE32+ file with one section, which holds only the debug directory. Gives a descriptor. */
static int make_image(const pz_build_id *id)
{
    enum {
        COFF = 0x44,
        OPTIONAL = COFF + 20,
        DEBUG_DIRECTORY = OPTIONAL + 112 + 6 * 8,
        OPTIONAL_BYTES = 240,
        SECTION = OPTIONAL + OPTIONAL_BYTES,
        ENTRY = 0x200, /* both in the file and in memory */
        ENTRY_BYTES = 28,
        CODEVIEW = ENTRY + ENTRY_BYTES,
        IMAGE_BYTES = 0x400
    };
    uint8_t image[IMAGE_BYTES] = {'M', 'Z', [COFF - 4] = 'P', 'E', [CODEVIEW] = 'R', 'S', 'D', 'S'};
    put(image, 0x3c, COFF - 4);
    put(image, COFF, 1 << 16 | 0x8664); /* one section, x86-64 */
    put(image, COFF + 16, OPTIONAL_BYTES);
    put(image, OPTIONAL, 0x20b);    /* PE32+ */
    put(image, OPTIONAL + 108, 16); /* directories */
    put(image, DEBUG_DIRECTORY, ENTRY);
    put(image, DEBUG_DIRECTORY + 4, ENTRY_BYTES);
    for (size_t at = SECTION + 8; at <= SECTION + 16; at += 8) { /* in memory, then in the file */
        put(image, at, IMAGE_BYTES - ENTRY);
        put(image, at + 4, ENTRY);
    }
    put(image, ENTRY + 12, 2); /* CodeView */
    put(image, ENTRY + 16, 4 + id->size + sizeof PDB_PATH);
    put(image, ENTRY + 20, CODEVIEW);
    put(image, ENTRY + 24, CODEVIEW);
    memcpy(image + CODEVIEW + 4, id->bytes, id->size);
    memcpy(image + CODEVIEW + 4 + id->size, PDB_PATH, sizeof PDB_PATH);

    int fd = memfd_create("image", MFD_CLOEXEC);
    if (fd >= 0 && !pz_write_at(fd, image, sizeof image, 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static void start_symbolizer(pdb_symbols *pdb)
{
    const char *const argv[] = {pdb->program,          "--obj", IMAGE_PATH, "--no-inlines",
                                "--output-style=JSON", NULL};
    /* Its options could come from the environment, and its debug files from the network. */
    g_auto(GStrv) environment = g_environ_unsetenv(
        g_environ_unsetenv(g_get_environ(), "LLVM_SYMBOLIZER_OPTS"), "DEBUGINFOD_URLS");
    int sources[] = {make_image(&pdb->base.build_id), pdb->fd};
    const int targets[] = {3, 4};
    int ends[2];
    if (sources[0] >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        struct timeval patience = {.tv_sec = ANSWER_TIMEOUT_SECONDS};
        setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        if (g_spawn_async_with_pipes_and_fds(NULL, argv, (const char *const *)environment,
                                             G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL,
                                             NULL, NULL, ends[1], ends[1], -1, sources, targets, 2,
                                             &pdb->pid, NULL, NULL, NULL, NULL))
            pdb->channel = ends[0];
        else
            close(ends[0]);
        close(ends[1]);
    }
    if (sources[0] >= 0)
        close(sources[0]);
    close(pdb->fd);
    pdb->fd = -1;
}

static void stop_symbolizer(pdb_symbols *pdb)
{
    if (pdb->channel < 0)
        return;
    kill(pdb->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pdb->pid, NULL, 0));
    close(pdb->channel);
    pdb->channel = -1;
}

/* One line out and one line back. NULL if the symbolizer has died or stalled. */
static char *converse(int channel, uint64_t address)
{
    char block[4096];
    ssize_t size = snprintf(block, sizeof block, "0x%" PRIx64 "\n", address);
    if (TEMP_FAILURE_RETRY(send(channel, block, size, MSG_NOSIGNAL)) != size)
        return NULL;
    g_autoptr(GString) line = g_string_new(NULL);
    while (line->len < ANSWER_MAX_BYTES &&
           (size = TEMP_FAILURE_RETRY(recv(channel, block, sizeof block, 0))) > 0) {
        g_string_append_len(line, block, size);
        if (block[size - 1] == '\n')
            return g_string_free(g_steal_pointer(&line), false);
    }
    return NULL;
}

static const char *keep_text(pdb_symbols *pdb, yajl_val frame, const char *key)
{
    yajl_val text = yajl_tree_get(frame, (const char *[]){key, NULL}, yajl_t_string);
    return text && *text->u.string ? g_string_chunk_insert_const(pdb->texts, text->u.string) : NULL;
}

static answer look_up(pdb_symbols *pdb, uint64_t address)
{
    if (pdb->has_latest && pdb->latest_address == address)
        return pdb->latest;
    if (pdb->fd >= 0)
        start_symbolizer(pdb);
    answer found = {0};
    if (pdb->channel < 0 || address > UINT32_MAX)
        return found;
    g_autofree char *line = converse(pdb->channel, address);
    if (!line) {
        stop_symbolizer(pdb);
        return found;
    }

    yajl_val root = yajl_tree_parse(line, NULL, 0);
    yajl_val frames = yajl_tree_get(root, (const char *[]){"Symbol", NULL}, yajl_t_array);
    if (frames && frames->u.array.len) {
        yajl_val frame = frames->u.array.values[0];
        yajl_val number = yajl_tree_get(frame, (const char *[]){"Line", NULL}, yajl_t_number);
        found = (answer){keep_text(pdb, frame, "FunctionName"), keep_text(pdb, frame, "FileName"),
                         number ? (uint32_t)number->u.number.i : 0};
    }
    yajl_tree_free(root);
    pdb->has_latest = true;
    pdb->latest_address = address;
    return pdb->latest = found;
}

/* The symbolizer does not tell where a PDB's function starts or ends. */
static bool function_at(pz_symbols *symbols, uint64_t address, pz_symbol *out)
{
    answer found = look_up((pdb_symbols *)symbols, address);
    if (found.function)
        *out = (pz_symbol){found.function, address, 0};
    return found.function != NULL;
}

static bool line_at(pz_symbols *symbols, uint64_t address, pz_source_line *out)
{
    answer found = look_up((pdb_symbols *)symbols, address);
    if (found.file)
        *out = (pz_source_line){found.file, found.line};
    return found.file != NULL;
}

static void close_pdb(pz_symbols *symbols)
{
    pdb_symbols *pdb = (pdb_symbols *)symbols;
    stop_symbolizer(pdb);
    if (pdb->fd >= 0)
        close(pdb->fd);
    g_string_chunk_free(pdb->texts);
    g_free(pdb->program);
    g_free(pdb);
}

static bool read_pdb(void *fd, uint64_t offset, void *out, size_t bytes)
{
    return pz_read_at(*(int *)fd, out, bytes, offset);
}

static pz_status open_pdb(const char *path, const pz_symbol_search *search, pz_symbols **out,
                          pz_error *err)
{
    (void)search;
    const char *name = g_getenv("PERFZONE_LLVM_SYMBOLIZER");
    name = name && *name ? name : "llvm-symbolizer";
    g_autofree char *program = g_find_program_in_path(name);
    if (!program)
        return pz_fail(err, PZ_ERR_UNSUPPORTED,
                       "reading a PDB needs %s: install LLVM, or set PERFZONE_LLVM_SYMBOLIZER",
                       name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pz_fail_errno(err, "%s", path);
    pz_pdb_id id;
    if (!pz_pdb_read_id(&(pz_pdb_file){read_pdb, &fd, lseek(fd, 0, SEEK_END)}, &id)) {
        close(fd);
        return pz_fail(err, PZ_ERR_FORMAT, "%s: the PDB is damaged or cut short", path);
    }

    pdb_symbols *pdb = g_new(pdb_symbols, 1);
    *pdb = (pdb_symbols){.base = {&pz_pdb_reader, pz_build_id_of(&id, sizeof id)},
                         .program = g_steal_pointer(&program),
                         .fd = fd,
                         .channel = -1,
                         .texts = g_string_chunk_new(4096)};
    *out = &pdb->base;
    return PZ_OK;
}

const pz_symbol_reader pz_pdb_reader = {.magic = PZ_PDB_MAGIC,
                                        .open = open_pdb,
                                        .close = close_pdb,
                                        .function_at = function_at,
                                        .line_at = line_at};
