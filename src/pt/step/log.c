/* SPDX-License-Identifier: MIT */
/* Turns steps into the packets that a CPU would write for user code, with their side records. */
#include "pt/step/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "pt/code/finder.h"

enum {
    PSB_PERIOD_BYTES = 4096,
    PIECE_BYTES = 1 << 16
};

struct pz_step_log {
    const pz_pt_step_options *options;
    pz_pt_step_result *result;
    pz_perf_writer *writer;
    GHashTable *processes; /* by pid */
    GPtrArray *streams;
    GHashTable *modules;         /* by "INODE PATH"; NULL for what cannot be read */
    GHashTable *found_functions; /* of the names that were chosen */
    GHashTable *refused_ifuncs;  /* pz_pt_function */
    int32_t stream_count;
    uint64_t order;
    int vdso_fd;
};

static void free_process(void *pointer)
{
    pz_step_process *process = pointer;

    if (process->memory_fd >= 0)
        close(process->memory_fd);
    g_hash_table_unref(process->map_lines);
    g_array_unref(process->ranges);
    g_array_unref(process->entries);
    g_free(process);
}

pz_status pz_step_log_open(const pz_pt_step_options *options, pz_pt_step_result *result,
                           pz_step_log **out, pz_error *err)
{
    pz_perf_writer *writer = NULL;

    PZ_TRY(pz_perf_writer_open(options->output, &(pz_pt_settings){.has_branches = true}, NULL,
                               &writer, err));
    *out = g_new(pz_step_log, 1);
    **out = (pz_step_log){
        options,
        result,
        writer,
        g_hash_table_new_full(NULL, NULL, NULL, free_process),
        g_ptr_array_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)pz_pt_module_free),
        g_hash_table_new(NULL, NULL),
        g_hash_table_new(NULL, NULL),
        .vdso_fd = -1};
    return PZ_OK;
}

pz_status pz_step_log_close(pz_step_log *log, pz_error *err)
{
    for (char *const *name = log->options->functions; *name && log->order; name++) {
        if (!g_hash_table_contains(log->found_functions, *name))
            g_ptr_array_add(log->result->warnings,
                            g_strdup_printf("no function '%s' was ever loaded; it may be inlined, "
                                            "or its file stripped",
                                            *name));
    }

    pz_status status = pz_perf_writer_close(log->writer, err);
    g_hash_table_unref(log->processes);
    g_ptr_array_unref(log->streams);
    g_hash_table_unref(log->modules);
    g_hash_table_unref(log->found_functions);
    g_hash_table_unref(log->refused_ifuncs);
    if (log->vdso_fd >= 0)
        close(log->vdso_fd);
    g_free(log);
    return status;
}

static void write_piece(pz_step_log *log, pz_step_stream *stream)
{
    GByteArray *bytes = stream->encoder->bytes;

    pz_pt_encode_waiting_bits(stream->encoder);
    if (!bytes->len)
        return;
    if (stream->index < 0)
        stream->index = log->stream_count++;
    pz_perf_write_piece(
        log->writer, stream->index, -1,
        &(pz_pt_piece){bytes->data, bytes->len, stream->offset, .tid = stream->tid});
    stream->offset += bytes->len;
    g_byte_array_set_size(bytes, 0);
}

/* With no time stamps, only the order in the file says which packets a side record came after. */
static void write_side(pz_step_log *log, const pz_step_stream *by, pz_pt_side side)
{
    for (guint i = 0; i < log->streams->len; i++) {
        pz_step_stream *stream = log->streams->pdata[i];
        if (stream->process == by->process)
            write_piece(log, stream);
    }
    side.pid = by->process->pid;
    side.tid = by->tid;
    side.when = ++log->order;
    pz_perf_write_side(log->writer, &side);
}

static char *read_proc(int32_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static void write_name(pz_step_log *log, const pz_step_stream *stream, pz_pt_side_kind kind)
{
    g_autofree char *name = read_proc(stream->tid, "comm");

    write_side(log, stream, (pz_pt_side){kind, .text = g_strchomp(name)});
}

static pz_pt_module *open_module(pz_step_log *log, const char *path, uint64_t inode)
{
    g_autofree char *key = g_strdup_printf("%" PRIu64 " %s", inode, path);
    pz_pt_module *module = NULL;
    pz_error err;

    if (g_hash_table_lookup_extended(log->modules, key, NULL, (void **)&module))
        return module;
    if (g_str_equal(path, PZ_PT_VDSO))
        module = pz_pt_open_own_vdso(&log->vdso_fd);
    else if (path[0] == '/')
        pz_pt_module_open(path, path, NULL, &module, NULL);
    if (module && module->build_id && log->options->caches_code &&
        pz_pt_cache_module(module, path, &err) != PZ_OK)
        g_ptr_array_add(log->result->warnings,
                        g_strdup_printf("%s is not in perf's cache, so import before it is "
                                        "rebuilt (%s)",
                                        path, err.message));
    g_hash_table_insert(log->modules, g_steal_pointer(&key), module);
    return module;
}

/* 0 if the function is in another mapping of its module. */
static uint64_t address_in(const pz_pt_side *map, const pz_pt_function *function)
{
    uint64_t within = function->offset - map->file_offset;

    return within < map->size ? map->address + within : 0;
}

/* `chosen` is NAME, or NAME@FILE with the file's path or its name alone. */
static void find_chosen(pz_pt_module *module, const char *chosen, GPtrArray *found)
{
    const char *at = strrchr(chosen, '@');
    g_autofree char *name = at ? g_strndup(chosen, at - chosen) : g_strdup(chosen);
    char path[PATH_MAX];

    if (!at || g_str_equal(at + 1, module->name) ||
        (realpath(at + 1, path) && g_str_equal(path, module->path)))
        pz_pt_module_find(module, name, found);
}

static void add_entries(pz_step_log *log, pz_step_process *process, pz_pt_module *module,
                        const pz_pt_side *map, char *chosen)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();

    find_chosen(module, chosen, found);
    for (guint i = 0; i < found->len; i++) {
        const pz_pt_function *function = found->pdata[i];
        uint64_t address = address_in(map, function);
        if (!address)
            continue;
        g_hash_table_add(log->found_functions, chosen);
        if (!function->is_ifunc) {
            g_array_append_val(process->entries, address);
            process->generation++;
        } else if (g_hash_table_add(log->refused_ifuncs, (void *)function)) {
            g_ptr_array_add(log->result->warnings,
                            g_strdup_printf(PZ_PT_IFUNC_ADVICE, chosen, module->name));
        }
    }
}

static void find_entries(pz_step_log *log, pz_step_process *process, pz_pt_module *module,
                         const pz_pt_side *map)
{
    g_autoptr(GPtrArray) hooks = g_ptr_array_new();

    for (char *const *chosen = log->options->functions; *chosen; chosen++)
        add_entries(log, process, module, map, *chosen);
    if (!process->loader_hook)
        pz_pt_module_find(module, "_dl_debug_state", hooks);
    if (hooks->len && (process->loader_hook = address_in(map, hooks->pdata[0])))
        process->generation++;
}

static bool has_code_at(const pz_step_process *process, uint64_t ip)
{
    const uint64_t *bounds = (const uint64_t *)(void *)process->ranges->data;

    for (guint i = 0; i < process->ranges->len; i += 2) {
        if (ip >= bounds[i] && ip < bounds[i + 1])
            return true;
    }
    return false;
}

void pz_step_log_maps(pz_step_log *log, pz_step_stream *stream)
{
    pz_step_process *process = stream->process;
    g_autofree char *maps = read_proc(stream->tid, "maps");
    g_auto(GStrv) lines = g_strsplit(maps, "\n", -1);
    g_autoptr(GHashTable) known = process->map_lines;

    process->map_lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_array_set_size(process->ranges, 0);
    for (char **line = lines; *line; line++) {
        pz_pt_side map = {PZ_PT_SIDE_MAP};
        uint64_t end, inode;
        char access[5];
        int path_at = 0;
        if (sscanf(*line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                   &map.address, &end, access, &map.file_offset, &inode, &path_at) != 5 ||
            access[2] != 'x')
            continue;
        g_array_append_vals(process->ranges, ((uint64_t[]){map.address, end}), 2);
        g_hash_table_add(process->map_lines, g_strdup(*line));
        if (g_hash_table_contains(known, *line))
            continue;

        map.size = end - map.address;
        map.text = (*line)[path_at] ? *line + path_at : "//anon";
        pz_pt_module *module = open_module(log, map.text, inode);
        map.build_id = module ? module->build_id : NULL;
        write_side(log, stream, map);
        if (module && *log->options->functions)
            find_entries(log, process, module, &map);
    }

    for (guint i = process->entries->len; i--;) {
        if (!has_code_at(process, g_array_index(process->entries, uint64_t, i))) {
            g_array_remove_index(process->entries, i);
            process->generation++;
        }
    }
}

static void open_memory(pz_step_process *process, int32_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);

    if (process->memory_fd >= 0)
        close(process->memory_fd);
    process->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
}

pz_step_stream *pz_step_log_add_thread(pz_step_log *log, int32_t tid)
{
    g_autofree char *status = read_proc(tid, "status");
    const char *group = strstr(status, "\nTgid:");
    int32_t pid = group ? (int32_t)g_ascii_strtoll(group + strlen("\nTgid:"), NULL, 10) : tid;
    pz_step_process *process = g_hash_table_lookup(log->processes, GINT_TO_POINTER(pid));

    if (!process) {
        process = g_new(pz_step_process, 1);
        *process = (pz_step_process){pid, -1, g_hash_table_new(g_str_hash, g_str_equal),
                                     g_array_new(false, false, sizeof(uint64_t)),
                                     g_array_new(false, false, sizeof(uint64_t))};
        g_hash_table_insert(log->processes, GINT_TO_POINTER(pid), process);
        open_memory(process, tid);
    }
    process->task_count++;

    pz_step_stream *stream = g_new(pz_step_stream, 1);
    *stream = (pz_step_stream){process, tid, -1, pz_pt_encoder_new()};
    g_ptr_array_add(log->streams, stream);
    write_name(log, stream, PZ_PT_SIDE_NAME);
    return stream;
}

/* As an interrupt does, when the kernel is not traced. */
static void suspend(pz_step_stream *stream)
{
    if (!stream->expected_ip)
        return;
    pz_pt_encode_address(stream->encoder, ppt_fup, stream->expected_ip);
    pz_pt_encode_address(stream->encoder, ppt_tip_pgd, 0);
    stream->expected_ip = 0;
}

void pz_step_log_end_thread(pz_step_log *log, pz_step_stream *stream)
{
    suspend(stream);
    write_piece(log, stream);
    g_ptr_array_remove_fast(log->streams, stream);
    if (--stream->process->task_count == 0)
        g_hash_table_remove(log->processes, GINT_TO_POINTER(stream->process->pid));
    pz_pt_encoder_free(stream->encoder);
    g_free(stream);
}

void pz_step_log_exec(pz_step_log *log, pz_step_stream *stream)
{
    pz_step_process *process = stream->process;

    suspend(stream);
    write_name(log, stream, PZ_PT_SIDE_EXEC);
    open_memory(process, stream->tid);
    g_hash_table_remove_all(process->map_lines);
    g_array_set_size(process->entries, 0);
    process->loader_hook = 0;
    process->generation++;
    pz_step_log_maps(log, stream);
}

pz_x86_insn pz_step_log_read(pz_step_log *log, pz_step_stream *stream, uint64_t ip)
{
    uint8_t bytes[PZ_X86_BYTES_MAX];
    pz_x86_insn insn = {0};

    if (!has_code_at(stream->process, ip))
        pz_step_log_maps(log, stream);
    ssize_t size = pread(stream->process->memory_fd, bytes, sizeof bytes, (off_t)ip);
    if (size > 0)
        pz_x86_decode(bytes, size, 64, &insn);
    return insn;
}

void pz_step_log_step(pz_step_log *log, pz_step_stream *stream, uint64_t ip, pz_x86_insn insn,
                      uint64_t next_ip, bool leaves)
{
    pz_pt_encoder *encoder = stream->encoder;

    /* A `rep` instruction stops after each round, but counts once. */
    if (insn.branch == PZ_X86_NONE && next_ip == ip)
        return;
    if (stream->expected_ip != ip)
        suspend(stream);
    if (encoder->bytes_since_psb > PSB_PERIOD_BYTES || (!stream->offset && !encoder->bytes->len))
        pz_pt_encode_psb(encoder, stream->expected_ip, NULL, 0);
    if (!stream->expected_ip)
        pz_pt_encode_address(encoder, ppt_tip_pge, ip);

    log->result->instructions++;
    if (leaves || insn.branch >= PZ_X86_SYSCALL) {
        pz_pt_encode_address(encoder, ppt_tip_pgd, insn.branch < PZ_X86_SYSCALL ? next_ip : 0);
        stream->expected_ip = 0;
    } else if (insn.branch == PZ_X86_CONDITIONAL) {
        pz_pt_encode_bit(encoder, next_ip != ip + insn.size);
        stream->expected_ip = next_ip;
    } else if (insn.branch >= PZ_X86_RETURN) {
        pz_pt_encode_address(encoder, ppt_tip, next_ip);
        stream->expected_ip = next_ip;
    } else { /* if it went elsewhere, as XBEGIN does, the next step tells the decoder */
        stream->expected_ip = ip + insn.size + insn.displacement;
    }
    if (encoder->bytes->len >= PIECE_BYTES)
        write_piece(log, stream);
}
