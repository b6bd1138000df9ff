/* SPDX-License-Identifier: MIT */
/* Any bytes as a perf.data or as raw packets: read, decoded and split into calls. */
#include "fuzz.h"
#include "pt/calls/calls.h"
#include "support/testing.h"

/* The seeds point their recordings at this code, which has a branch of every kind. */
static char *make_image(void)
{
    static const char code[] = "\x90\xe8\x0a\x00\x00\x00\x75\xf8\xff\xd0\x0f\x05\xff\xe0\xeb\xf0"
                               "\x90\x74\x01\x90\x75\xfa\xf3\x0f\xae\xe0\xc3\x48\xcf\xeb\xfe";
    const char *path = scratch_path("code");

    g_file_set_contents(path, code, sizeof code - 1, NULL);
    return g_strconcat(path, "@1000", NULL);
}

static void split_into_calls(pz_pt_recording *recording, pz_pt_decoder *decoder)
{
    pz_pt_tallies tallies;
    pz_pt_spool spool;
    pz_pt_calls calls;
    const pz_pt_batch *batch;

    if (pz_pt_spool_open(&spool, g_get_tmp_dir(), NULL) != PZ_OK)
        return;
    pz_pt_tallies_init(&tallies);
    pz_pt_calls_init(&calls, &tallies, &spool, recording->settings.has_time);
    while ((batch = pz_pt_decoder_next(decoder)))
        pz_pt_calls_feed(&calls, batch);
    pz_pt_calls_finish(&calls);
    pz_pt_tallies_number(&tallies);
    pz_pt_calls_clear(&calls);
    pz_pt_tallies_clear(&tallies);
    pz_pt_spool_close(&spool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *images[2];
    g_autoptr(GBytes) contents = g_bytes_new_static(data, size);
    g_autoptr(pz_pt_recording) recording = NULL;
    g_autoptr(pz_pt_decoder) decoder = NULL;

    if (!images[0])
        images[0] = make_image();
    if (pz_pt_recording_parse(contents, &recording, NULL) != PZ_OK)
        return 0;

    /* The fuzzer has no business with the files that its inputs happen to name. */
    g_hash_table_remove_all(recording->build_ids);
    for (guint i = 0; i < recording->sides->len; i++) {
        pz_pt_side *side = &g_array_index(recording->sides, pz_pt_side, i);
        side->text = "absent";
        side->build_id = NULL;
    }
    if (pz_pt_decoder_new(recording, &(pz_pt_code_options){.images = images}, &decoder, NULL) ==
        PZ_OK)
        split_into_calls(recording, decoder);
    return 0;
}
