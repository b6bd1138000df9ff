/* SPDX-License-Identifier: MIT */
/* Runs a flow for each stream. Threads move between CPUs, so those streams are merged by time. */
#include "pt/decode/decoder.h"

#include "base/units.h"

enum {
    CPUS_MAX = 8192 /* the kernel's own limit */
};

typedef struct lane {
    pz_pt_flow *flow;
    const pz_pt_batch *batch; /* its next one */
} lane;

struct pz_pt_decoder {
    pz_pt_recording *recording;
    pz_pt_image *image;
    GArray *lanes;
    guint streams_started;
    int handed_out; /* the lane whose batch the caller has, or -1 */
    uint64_t finished_bytes;
    bool saw_cyc;
};

pz_status pz_pt_decoder_new(pz_pt_recording *recording, const pz_pt_code_options *options,
                            pz_pt_decoder **out, pz_error *err)
{
    pz_pt_image *image = NULL;

    PZ_TRY(pz_pt_image_new(recording, options, &image, err));
    if (recording->settings.per_cpu && !recording->settings.has_time)
        pz_pt_recording_warn(recording, "it was recorded per CPU with no time stamps, so its "
                                        "threads cannot be told apart");
    *out = g_new(pz_pt_decoder, 1);
    **out = (pz_pt_decoder){recording, image, g_array_new(false, false, sizeof(lane)),
                            .handed_out = -1};
    return PZ_OK;
}

void pz_pt_decoder_free(pz_pt_decoder *decoder)
{
    if (!decoder)
        return;
    for (guint i = 0; i < decoder->lanes->len; i++)
        pz_pt_flow_free(g_array_index(decoder->lanes, lane, i).flow);
    g_array_unref(decoder->lanes);
    pz_pt_image_free(decoder->image);
    g_free(decoder);
}

static void advance(pz_pt_decoder *decoder, guint index)
{
    lane *moved = &g_array_index(decoder->lanes, lane, index);

    moved->batch = pz_pt_flow_next(moved->flow);
    decoder->saw_cyc |= pz_pt_flow_saw_cyc(moved->flow);
    if (!moved->batch) {
        decoder->finished_bytes += pz_pt_flow_bytes_read(moved->flow);
        pz_pt_flow_free(moved->flow);
        g_array_remove_index(decoder->lanes, index);
    }
}

const pz_pt_batch *pz_pt_decoder_next(pz_pt_decoder *decoder)
{
    const pz_pt_settings *settings = &decoder->recording->settings;
    const GPtrArray *streams = decoder->recording->streams;
    guint at_once = settings->per_cpu && settings->has_time ? CPUS_MAX : 1;

    if (decoder->handed_out >= 0)
        advance(decoder, decoder->handed_out);
    while (decoder->lanes->len < at_once && decoder->streams_started < streams->len) {
        lane started = {
            pz_pt_flow_new(settings, streams->pdata[decoder->streams_started++], decoder->image)};
        g_array_append_val(decoder->lanes, started);
        advance(decoder, decoder->lanes->len - 1);
    }

    const pz_pt_batch *earliest = NULL;
    decoder->handed_out = -1;
    for (guint i = 0; i < decoder->lanes->len; i++) {
        const pz_pt_batch *batch = g_array_index(decoder->lanes, lane, i).batch;
        if (!earliest || batch->events[0].ns < earliest->events[0].ns) {
            earliest = batch;
            decoder->handed_out = (int)i;
        }
    }
    return earliest;
}

uint64_t pz_pt_decoder_bytes_read(const pz_pt_decoder *decoder)
{
    uint64_t bytes = decoder->finished_bytes;

    for (guint i = 0; i < decoder->lanes->len; i++)
        bytes += pz_pt_flow_bytes_read(g_array_index(decoder->lanes, lane, i).flow);
    return bytes;
}

pz_pt_cycles_source pz_pt_decoder_cycles_source(const pz_pt_decoder *decoder)
{
    const pz_pt_settings *settings = &decoder->recording->settings;

    if (decoder->saw_cyc)
        return PZ_PT_CYCLES_FROM_CYC;
    return !settings->has_cyc && settings->has_mtc && settings->has_time && settings->nominal_ratio
               ? PZ_PT_CYCLES_FROM_MTC
               : PZ_PT_CYCLES_NONE;
}

void pz_pt_losses_report(const pz_pt_losses *losses, pz_pt_recording *recording)
{
    for (int loss = 0; loss < PZ_PT_LOSS_KINDS; loss++) {
        if (!losses->count[loss])
            continue;
        g_autofree char *skipped = g_strdup_printf("; %s bytes were skipped to reach a PSB",
                                                   pz_format_count(losses->bytes[loss]).text);
        pz_pt_recording_warn(recording, "the trace is lost in %s %s where %s%s",
                             pz_format_count(losses->count[loss]).text,
                             losses->count[loss] == 1 ? "place" : "places", pz_pt_loss_text(loss),
                             losses->bytes[loss] ? skipped : "");
    }
}
