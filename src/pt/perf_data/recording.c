/* SPDX-License-Identifier: MIT */
/* Opens a recording: tells perf.data from raw packets, and files from directories and pipes. */
#include "pt/perf_data/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "pt/perf_data/read.h"

bool pz_pt_is_perf_data(const void *head, size_t size)
{
    return size >= 8 && memcmp(head, PZ_PERF_MAGIC, 8) == 0;
}

const uint8_t *pz_pt_find_psb(const uint8_t *bytes, size_t size)
{
    static const char psb[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
    const uint8_t *found = size ? memmem(bytes, size, psb, 16) : NULL;

    /* The packet before may happen to end in the same pattern; the PSB is the last 16 bytes. */
    while (found && bytes + size - found >= 18 && found[16] == 0x02 && found[17] == 0x82)
        found += 2;
    return found;
}

pz_status pz_pt_raw_clock_parse(const char *text, pz_pt_raw_clock *out, pz_error *err)
{
    g_auto(GStrv) terms = g_strsplit(text, ",", -1);
    pz_pt_raw_clock clock = {0};

    for (char **term = terms; *term; term++) {
        g_auto(GStrv) words = g_strsplit_set(*term, "=/", -1);
        guint count = g_strv_length(words);
        guint64 first = 0, second = 0;
        bool numeric =
            count >= 2 && g_ascii_string_to_unsigned(words[1], 10, 0, UINT32_MAX, &first, NULL) &&
            (count == 2 || g_ascii_string_to_unsigned(words[2], 10, 1, UINT32_MAX, &second, NULL));

        if (numeric && count == 2 && g_str_equal(words[0], "nominal") && first && first < 256) {
            clock.nominal_ratio = first;
        } else if (numeric && count == 2 && g_str_equal(words[0], "mtc") && first < 16) {
            clock.mtc_period = first;
        } else if (numeric && count == 3 && g_str_equal(words[0], "ctc")) {
            clock.tsc_ctc_numerator = first;
            clock.tsc_ctc_denominator = second;
        } else {
            return pz_fail(err, PZ_ERR_ARGUMENT,
                           "'%s' is no clock setting; write them as nominal=37,mtc=3,ctc=308/2",
                           *term);
        }
    }
    *out = clock;
    return PZ_OK;
}

void pz_pt_recording_warn(pz_pt_recording *recording, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_ptr_array_add(recording->warnings, g_strdup_vprintf(format, args));
    va_end(args);
}

void pz_pt_piece_release(const pz_pt_piece *piece, uint64_t from, uint64_t to)
{
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    uintptr_t start = (uintptr_t)(piece->bytes + from) & page_mask;
    uintptr_t end = (uintptr_t)(piece->bytes + to) & page_mask;

    if (piece->in_file && end > start)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

static void free_stream(void *pointer)
{
    pz_pt_stream *stream = pointer;

    g_array_unref(stream->pieces);
    g_array_unref(stream->losses);
    g_free(stream);
}

pz_pt_stream *pz_pt_recording_add_stream(pz_pt_recording *recording, int32_t cpu, int32_t tid)
{
    pz_pt_stream *stream = g_new(pz_pt_stream, 1);

    *stream = (pz_pt_stream){cpu, tid, g_array_new(false, false, sizeof(pz_pt_piece)),
                             g_array_new(false, false, sizeof(uint64_t))};
    g_ptr_array_add(recording->streams, stream);
    return stream;
}

static pz_pt_recording *new_recording(const char *path)
{
    pz_pt_recording *recording = g_new0(pz_pt_recording, 1);

    recording->path = g_strdup(path);
    recording->streams = g_ptr_array_new_with_free_func(free_stream);
    recording->sides = g_array_new(false, false, sizeof(pz_pt_side));
    recording->build_ids = g_hash_table_new(g_str_hash, g_str_equal);
    recording->warnings = g_ptr_array_new_with_free_func(g_free);
    recording->texts = g_string_chunk_new(4096);
    recording->storage = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return recording;
}

void pz_pt_recording_free(pz_pt_recording *recording)
{
    if (!recording)
        return;
    g_ptr_array_unref(recording->streams);
    g_array_unref(recording->sides);
    g_hash_table_unref(recording->build_ids);
    g_ptr_array_unref(recording->warnings);
    g_string_chunk_free(recording->texts);
    g_ptr_array_unref(recording->storage);
    g_free(recording->path);
    g_free(recording);
}

static pz_status read_raw(pz_pt_recording *recording, GBytes *contents,
                          const pz_pt_raw_clock *clock, bool in_file, pz_error *err)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(contents, &size);

    if (!pz_pt_find_psb(bytes, size))
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s: neither a perf.data nor raw Intel PT packets (it holds no PSB)",
                       recording->path);
    pz_pt_piece piece = {bytes, size, .joint = PZ_PT_JOINT_FRESH, .in_file = in_file};
    g_array_append_val(pz_pt_recording_add_stream(recording, -1, 0)->pieces, piece);
    recording->trace_bytes = size;
    recording->has_pt = true;

    pz_pt_settings *settings = &recording->settings;
    settings->has_branches = settings->compresses_returns = true;
    if (clock && clock->nominal_ratio) {
        /* The TSC runs at the nominal ratio times 100 MHz. */
        settings->has_time = true;
        settings->nominal_ratio = clock->nominal_ratio;
        settings->time_shift = 28;
        settings->time_mult = (10ULL << 28) / clock->nominal_ratio;
        settings->has_mtc = clock->tsc_ctc_numerator != 0;
        settings->mtc_period = clock->mtc_period;
        settings->tsc_ctc_numerator = clock->tsc_ctc_numerator;
        settings->tsc_ctc_denominator = clock->tsc_ctc_denominator;
    }
    return PZ_OK;
}

static pz_status read_contents(pz_pt_recording *recording, GBytes *contents, GPtrArray *others,
                               const pz_pt_raw_clock *clock, bool in_file, pz_error *err)
{
    size_t size;
    const void *head = g_bytes_get_data(contents, &size);

    if (pz_pt_is_perf_data(head, size))
        return pz_perf_read(recording, contents, others, in_file, err);
    return read_raw(recording, contents, clock, in_file, err);
}

/* Decoding goes back and forth between streams, so what comes from a pipe is kept in a file. */
static int spool(int from)
{
    int to = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    char block[1 << 16];
    uint64_t offset = 0;

    while (to >= 0) {
        ssize_t count = read(from, block, sizeof block);
        if (count == 0)
            break;
        if (count < 0 || !pz_write_at(to, block, count, offset)) {
            close(to);
            return -1;
        }
        offset += count;
    }
    return to;
}

static pz_status map_file(pz_pt_recording *recording, const char *path, GBytes **out, pz_error *err)
{
    int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;

    if (fd >= 0 && fstat(fd, &about) == 0 && (S_ISFIFO(about.st_mode) || S_ISSOCK(about.st_mode))) {
        int copy = spool(fd);
        close(fd);
        fd = copy;
    }
    if (fd < 0)
        return pz_fail_errno(err, "%s", path);

    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, &error);
    close(fd);
    if (!file)
        return pz_fail(err, PZ_ERR_IO, "%s: %s", path, error->message);
    *out = g_mapped_file_get_bytes(file);
    g_ptr_array_add(recording->storage, *out);
    return PZ_OK;
}

static pz_status read_files(pz_pt_recording *recording, const pz_pt_raw_clock *clock, pz_error *err)
{
    const char *path = recording->path;
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *main_path = g_build_filename(path, is_directory ? "data" : NULL, NULL);
    GBytes *main = NULL;

    if (is_directory && !g_file_test(main_path, G_FILE_TEST_EXISTS))
        return pz_fail(
            err, PZ_ERR_FORMAT,
            "%s: a folder, but not one that perf recorded; name the perf.data, not its trace",
            path);
    PZ_TRY(map_file(recording, main_path, &main, err));
    while (is_directory) {
        g_autofree char *other_path = g_strdup_printf("%s.%u", main_path, others->len);
        GBytes *other = NULL;
        if (!g_file_test(other_path, G_FILE_TEST_EXISTS))
            break;
        PZ_TRY(map_file(recording, other_path, &other, err));
        g_ptr_array_add(others, other);
    }
    return read_contents(recording, main, others, clock, true, err);
}

pz_status pz_pt_recording_open(const char *path, const pz_pt_raw_clock *clock,
                               pz_pt_recording **out, pz_error *err)
{
    g_autoptr(pz_pt_recording) recording = new_recording(path);

    PZ_TRY(read_files(recording, clock, err));
    *out = g_steal_pointer(&recording);
    return PZ_OK;
}

pz_status pz_perf_walk(const char *path, pz_perf_visit *visit, void *context, pz_pt_recording **out,
                       pz_error *err)
{
    g_autoptr(pz_pt_recording) recording = new_recording(path);

    recording->visit = visit;
    recording->context = context;
    PZ_TRY(read_files(recording, NULL, err));
    *out = g_steal_pointer(&recording);
    return PZ_OK;
}

pz_status pz_pt_recording_parse(GBytes *contents, pz_pt_recording **out, pz_error *err)
{
    g_autoptr(pz_pt_recording) recording = new_recording("the recording");

    g_ptr_array_add(recording->storage, g_bytes_ref(contents));
    PZ_TRY(read_contents(recording, contents, NULL, NULL, false, err));
    *out = g_steal_pointer(&recording);
    return PZ_OK;
}
