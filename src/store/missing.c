/* SPDX-License-Identifier: MIT */
/* Each cause's count is a property of the trace, so it survives a resume and an export. */
#include "store/missing.h"

#include <inttypes.h>

static const char *const explanations[PZ_MISSING_CAUSES_MAX] = {
    [PZ_MISSING_NO_MEMORY] = "there was no memory for a buffer; see `ulimit -v`",
    [PZ_MISSING_FILE_LIMIT] = "the stream file reached the file size limit; see `ulimit -f`",
    [PZ_MISSING_NO_ACCESS] = "the stream file was closed, and could not be opened again",
    [PZ_MISSING_WRITE_FAILED] = "the stream file could not be written, as when the disk is full",
    [PZ_MISSING_UNREACHABLE] = "the server or `perfzone record` could not be reached",
    [PZ_MISSING_OUTLIVED] = "still running when `perfzone record` ended; see --wait-all",
    [PZ_MISSING_OTHER_RELEASE] = "built with another release of libperfzone; rebuild with this one",
    [PZ_MISSING_OVERWRITTEN] = "the program overwrote its recording buffer",
    [PZ_MISSING_NOT_TAKEN] = "`perfzone record` lacked the memory, descriptors or right to read it",
};

typedef struct key {
    char text[32];
} key;

static key key_of(uint64_t cause)
{
    key made;
    g_snprintf(made.text, sizeof made.text, "missing_processes_%" PRIu64, cause);
    return made;
}

static uint64_t count_of(const pz_catalog *catalog, uint64_t cause)
{
    return g_ascii_strtoull(pz_catalog_property(catalog, key_of(cause).text), NULL, 10);
}

void pz_missing_add(pz_writer *writer, uint64_t cause, uint64_t processes)
{
    if (processes == 0)
        return;
    cause = MIN(cause, PZ_MISSING_CAUSES_MAX - 1);

    uint64_t total = count_of(pz_writer_catalog(writer), cause) + MIN(processes, UINT32_MAX);
    g_autofree char *text = g_strdup_printf("%" PRIu64, total);
    pz_writer_set_property(writer, key_of(cause).text, text);
}

char *pz_missing_describe(uint64_t cause, uint64_t processes)
{
    const char *why = cause < PZ_MISSING_CAUSES_MAX ? explanations[cause] : NULL;
    return g_strdup_printf("%" PRIu64 " %s missing, wholly or in part: %s", processes,
                           processes == 1 ? "process is" : "processes are",
                           why ? why : "a newer perfzone can say why");
}

void pz_missing_list(const pz_catalog *catalog, GPtrArray *lines)
{
    for (uint64_t cause = 0; cause < PZ_MISSING_CAUSES_MAX; cause++) {
        uint64_t processes = count_of(catalog, cause);
        if (processes > 0)
            g_ptr_array_add(lines, pz_missing_describe(cause, processes));
    }
}
