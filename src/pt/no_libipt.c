/* SPDX-License-Identifier: MIT */
/* Takes the place of the decoder and the stepper in a build without libipt. */
#include "pt/no_libipt.h"

#include "pt/calls/import.h"
#include "pt/step/step.h"

pz_status pz_pt_fail_without_libipt(pz_error *err)
{
    return pz_fail(err, PZ_ERR_UNSUPPORTED,
                   "this perfzone was built without libipt, so it cannot decode Intel PT or "
                   "single-step. Use an x86-64 build; any build reads the trace that it imports");
}

pz_status pz_pt_import(G_GNUC_UNUSED pz_pt_recording *recording,
                       G_GNUC_UNUSED const pz_pt_code_options *code,
                       G_GNUC_UNUSED const char *output, G_GNUC_UNUSED const pz_progress *progress,
                       pz_error *err)
{
    return pz_pt_fail_without_libipt(err);
}

pz_status pz_pt_step(G_GNUC_UNUSED const pz_pt_step_options *options, pz_pt_step_result *result,
                     pz_error *err)
{
    *result = (pz_pt_step_result){.warnings = g_ptr_array_new()};
    return pz_pt_fail_without_libipt(err);
}
