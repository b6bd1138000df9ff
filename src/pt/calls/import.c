/* SPDX-License-Identifier: MIT */
/* The importer's steps: decode into the spool, replay that into the store, attach the profile. */
#include "pt/calls/import.h"

#include "base/units.h"
#include "pt/calls/calls.h"
#include "pt/calls/profile.h"

enum {
    BATCHES_PER_PROGRESS = 1024
};

typedef struct importer {
    pz_pt_recording *recording;
    pz_pt_decoder *decoder;
    pz_writer *writer;
    const pz_progress *progress;
    pz_pt_tallies tallies;
    pz_pt_spool spool;
    pz_pt_calls calls;
} importer;

static pz_status decode(importer *self, pz_error *err)
{
    const pz_pt_batch *batch;

    for (uint64_t count = 1; !self->spool.failure && (batch = pz_pt_decoder_next(self->decoder));
         count++) {
        pz_pt_calls_feed(&self->calls, batch);
        if (count % BATCHES_PER_PROGRESS == 0 &&
            !pz_progress_step(self->progress, pz_pt_decoder_bytes_read(self->decoder),
                              2 * self->recording->trace_bytes))
            return pz_fail_cancelled(err);
    }
    pz_pt_calls_finish(&self->calls);
    pz_pt_tallies_number(&self->tallies);
    return PZ_OK;
}

static void describe(importer *self, pz_pt_cycles_source cycles)
{
    pz_pt_recording *recording = self->recording;

    pz_pt_losses_report(&self->calls.losses, recording);
    /* How many calls a gap held cannot be known, so each counts as one event. */
    for (int loss = 0; loss < PZ_PT_LOSS_KINDS; loss++)
        pz_writer_add_lost(self->writer, self->calls.losses.count[loss]);
    if (cycles == PZ_PT_CYCLES_FROM_MTC && self->tallies.instructions)
        pz_pt_recording_warn(recording, "there are no CYC packets, so cycles come from MTC and "
                                        "mean little for calls of under a microsecond");
    if (cycles == PZ_PT_CYCLES_FROM_CYC && !recording->settings.has_time)
        pz_pt_recording_warn(recording, "the TSC's frequency is not known, so the trace's unit is "
                                        "instructions; --clock gives it for raw packets");
    if (self->tallies.calls_left_filter)
        pz_pt_recording_warn(
            recording,
            "calls that left the address filter by a tail call (%s) have a path but no known "
            "duration; to time them, trace their callees or their callers too",
            pz_format_count(self->tallies.calls_left_filter).text);
    if (!recording->settings.has_branches)
        pz_pt_recording_warn(recording, "branches were not traced, so there are no calls");
    else if (!self->tallies.instructions)
        pz_pt_recording_warn(recording, "no instruction could be decoded%s",
                             recording->sides->len ? "" : "; name the code with --image");
    for (guint i = 0; i < recording->warnings->len; i++)
        pz_writer_add_notice(self->writer, recording->warnings->pdata[i]);

    pz_writer_set_property(self->writer, "source", "intel-pt");
    const pz_pt_thread *first = self->calls.threads->len ? self->calls.threads->pdata[0] : NULL;
    if (first && first->name)
        pz_writer_set_property(self->writer, "app", first->name);
}

static pz_status run_steps(importer *self, pz_error *err)
{
    PZ_TRY(decode(self, err));

    pz_pt_cycles_source cycles = pz_pt_decoder_cycles_source(self->decoder);
    pz_pt_replay replay = {self->writer,
                           &self->tallies,
                           self->calls.threads,
                           self->calls.has_time,
                           cycles != PZ_PT_CYCLES_NONE,
                           self->progress};
    PZ_TRY(pz_pt_spool_replay(&self->spool, &replay, err));
    PZ_TRY(pz_pt_profile_write(self->writer, &self->tallies, cycles, err));
    describe(self, cycles);
    return pz_writer_finish(self->writer, err);
}

pz_status pz_pt_import(pz_pt_recording *recording, const pz_pt_code_options *code,
                       const char *output, const pz_progress *progress, pz_error *err)
{
    bool has_time = recording->settings.has_time;
    pz_writer_options options = {.unit = has_time ? PZ_UNIT_NANOSECONDS : PZ_UNIT_INSTRUCTIONS};
    g_autoptr(pz_pt_decoder) decoder = NULL;
    g_autoptr(pz_writer) writer = NULL;

    PZ_TRY(pz_pt_decoder_new(recording, code, &decoder, err));
    PZ_TRY(pz_writer_create(output, &options, &writer, err));

    importer self = {recording, decoder, writer, progress};
    PZ_TRY(pz_pt_spool_open(&self.spool, output, err));
    pz_pt_tallies_init(&self.tallies);
    pz_pt_calls_init(&self.calls, &self.tallies, &self.spool, has_time);
    pz_status status = run_steps(&self, err);
    pz_pt_calls_clear(&self.calls);
    pz_pt_tallies_clear(&self.tallies);
    pz_pt_spool_close(&self.spool);
    return status;
}
