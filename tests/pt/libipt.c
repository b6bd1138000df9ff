/* SPDX-License-Identifier: MIT */
/* pt_libipt PERF_DATA: lists a one-thread recording's addresses with libipt's own flow decoder. */
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>

#include "pt/perf_data/recording.h"

static int list_addresses(struct pt_insn_decoder *decoder)
{
    int status = pt_insn_sync_forward(decoder);

    while (status >= 0) {
        struct pt_event event;
        struct pt_insn insn = {0};
        if (status & pts_event_pending) {
            status = pt_insn_event(decoder, &event, sizeof event);
            continue;
        }
        status = pt_insn_next(decoder, &insn, sizeof insn);
        if (insn.iclass != ptic_error)
            printf("%" PRIx64 "\n", insn.ip);
    }
    if (status != -pte_eos)
        fprintf(stderr, "%s\n", pt_errstr(pt_errcode(status)));
    return status != -pte_eos;
}

int main(int argc, char **argv)
{
    g_autoptr(pz_pt_recording) recording = NULL;
    g_autoptr(GByteArray) packets = g_byte_array_new();
    struct pt_config config;

    if (argc != 2 || pz_pt_recording_open(argv[1], NULL, &recording, NULL) != PZ_OK)
        return 2;
    const GArray *pieces = ((pz_pt_stream *)recording->streams->pdata[0])->pieces;
    for (guint i = 0; i < pieces->len; i++)
        g_byte_array_append(packets, g_array_index(pieces, pz_pt_piece, i).bytes,
                            g_array_index(pieces, pz_pt_piece, i).size);

    pt_config_init(&config);
    config.begin = packets->data;
    config.end = packets->data + packets->len;
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    for (guint i = 0; i < recording->sides->len; i++) {
        const pz_pt_side *map = &g_array_index(recording->sides, pz_pt_side, i);
        if (map->kind == PZ_PT_SIDE_MAP)
            pt_image_add_file(pt_insn_get_image(decoder), map->text, map->file_offset, map->size,
                              NULL, map->address);
    }
    int status = list_addresses(decoder);
    pt_insn_free_decoder(decoder);
    return status;
}
