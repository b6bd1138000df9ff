/* SPDX-License-Identifier: MIT */
/* The list of segments, a few open descriptors, and reading nodes' parts. */
#include "store/format/segments.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"
#include "store/format/block.h"

enum {
    HELD_MAX = 1024,     /* by one handle; a size limit is divided among 256 segments */
    HELD_LIMIT_SHARE = 2 /* all handles together take at most half of the process's descriptors */
};

static atomic_size_t held_in_all;

pz_segment_name pz_segment_name_of(uint32_t number)
{
    pz_segment_name name;
    snprintf(name.text, sizeof name.text, "%08u.seg", number);
    return name;
}

uint32_t pz_segment_number_of(const char *name)
{
    uint32_t number = (uint32_t)MIN(strtoul(name, NULL, 10), INT32_MAX);
    return strcmp(pz_segment_name_of(number).text, name) == 0 ? number : 0;
}

void pz_segments_init(pz_segments *segments, int folder, const char *path, int open_flags)
{
    *segments =
        (pz_segments){folder, path, open_flags, g_array_new(FALSE, FALSE, sizeof(pz_segment))};
}

void pz_segments_close_files(pz_segments *segments)
{
    for (int i = 0; i < PZ_OPEN_SEGMENTS; i++) {
        if (segments->open[i].number)
            close(segments->open[i].fd);
        segments->open[i].number = 0;
    }
}

static void close_held(void *fd)
{
    close(GPOINTER_TO_INT(fd));
    held_in_all--;
}

bool pz_segments_hold(pz_segments *segments)
{
    pz_segments_release(segments);
    segments->held = g_hash_table_new_full(NULL, NULL, NULL, close_held);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    bool has_all = true;
    for (guint i = 0; i < MIN(segments->listed->len, HELD_MAX) &&
                      held_in_all < files.rlim_cur / HELD_LIMIT_SHARE;
         i++) {
        uint32_t number = g_array_index(segments->listed, pz_segment, i).number;
        int fd;
        pz_status status = pz_file_open(segments->folder, segments->path,
                                        pz_segment_name_of(number).text, O_RDONLY, &fd, NULL);
        has_all &= status != PZ_ERR_NOT_FOUND;
        if (status == PZ_OK) {
            held_in_all++;
            g_hash_table_insert(segments->held, GUINT_TO_POINTER(number), GINT_TO_POINTER(fd));
        }
    }
    return has_all;
}

void pz_segments_release(pz_segments *segments)
{
    g_clear_pointer(&segments->held, g_hash_table_unref);
}

void pz_segments_clear(pz_segments *segments)
{
    pz_segments_release(segments);
    pz_segments_close_files(segments);
    pz_packer_clear(&segments->packer);
    g_clear_pointer(&segments->listed, g_array_unref);
}

static int by_number(const void *a, const void *b)
{
    uint32_t x = ((const pz_segment *)a)->number, y = ((const pz_segment *)b)->number;
    return (x > y) - (x < y);
}

pz_segment *pz_segments_find(const pz_segments *segments, uint32_t number)
{
    guint at;
    if (!g_array_binary_search(segments->listed, &(pz_segment){number}, by_number, &at))
        return NULL;
    return &g_array_index(segments->listed, pz_segment, at);
}

void pz_segments_list(pz_segments *segments, const pz_segment *segment)
{
    GArray *listed = segments->listed;
    pz_segment *known = pz_segments_find(segments, segment->number);

    if (known && segment->bytes) {
        *known = *segment;
    } else if (known) {
        g_array_remove_index(listed, (guint)(known - &g_array_index(listed, pz_segment, 0)));
        pz_segments_close_files(segments); /* or the disk would not get its space back */
    } else if (segment->bytes) {
        guint at = listed->len;
        while (at > 0 && g_array_index(listed, pz_segment, at - 1).number > segment->number)
            at--;
        g_array_insert_vals(listed, at, segment, 1);
    }
}

uint64_t pz_segments_bytes(const pz_segments *segments)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < segments->listed->len; i++)
        bytes += g_array_index(segments->listed, pz_segment, i).bytes;
    return bytes;
}

pz_status pz_segments_open(pz_segments *segments, uint32_t number, int *fd, pz_error *err)
{
    void *held;
    if (segments->held &&
        g_hash_table_lookup_extended(segments->held, GUINT_TO_POINTER(number), NULL, &held)) {
        *fd = GPOINTER_TO_INT(held);
        return PZ_OK;
    }
    int at = 0;
    while (at < PZ_OPEN_SEGMENTS - 1 && segments->open[at].number != number)
        at++;
    if (segments->open[at].number == number) {
        *fd = segments->open[at].fd;
    } else {
        PZ_TRY(pz_file_open(segments->folder, segments->path, pz_segment_name_of(number).text,
                            segments->open_flags, fd, err));
        if (segments->open[at].number)
            close(segments->open[at].fd);
    }
    memmove(&segments->open[1], &segments->open[0], at * sizeof *segments->open);
    segments->open[0].number = number;
    segments->open[0].fd = *fd;
    return PZ_OK;
}

static pz_status fail_at(const pz_segments *segments, const pz_node *node, pz_part part,
                         const char *fault, pz_error *err)
{
    const char *what = part != PZ_PART_BODY ? "summary" : node->level ? "index block" : "chunk";
    return pz_fail(err, PZ_ERR_FORMAT, "%s/%s: the %s at byte %u %s", segments->path,
                   pz_segment_name_of(node->segment).text, what, pz_node_part_offset(node, part),
                   fault);
}

pz_status pz_segments_fail_damaged(const pz_segments *segments, const pz_node *node, pz_part part,
                                   pz_error *err)
{
    return fail_at(segments, node, part, "is damaged", err);
}

pz_status pz_segments_read(pz_segments *segments, const pz_node *node, pz_part part,
                           pz_columns **out, pz_error *err)
{
    int fd;
    PZ_TRY(pz_segments_open(segments, node->segment, &fd, err));
    uint64_t offset = pz_node_part_offset(node, part);
    g_autoptr(GBytes) bytes = pz_file_read(fd, offset, offset + node->part_bytes[part]);
    if (!bytes)
        return pz_fail_errno(err, "%s/%s", segments->path, pz_segment_name_of(node->segment).text);
    if (g_bytes_get_size(bytes) < node->part_bytes[part])
        return fail_at(segments, node, part, "is cut off", err);

    pz_input in = pz_input_in(bytes), body;
    if (pz_block_take(&in, PZ_TAG_PART, &body) != PZ_BLOCK_OK ||
        !(*out = pz_unpack(&segments->packer, body)))
        return pz_segments_fail_damaged(segments, node, part, err);
    return PZ_OK;
}
