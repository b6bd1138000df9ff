/* SPDX-License-Identifier: MIT */
/* Imports any bytes as xperf's CSV, and reads them as Arm's JSON and as a PDB. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "formats/xperf/xperf.h"
#include "fuzz.h"
#include "pmu/arm_json.h"
#include "pmu/windows_files.h"
#include "support/testing.h"
#include "wire/pdb_id.h"

static void import_xperf(const char *input, const char *output)
{
    g_autoptr(pz_writer) writer = NULL;
    if (pz_writer_create(output, NULL, &writer, NULL) != PZ_OK ||
        (pz_xperf_import(input, writer, NULL, NULL) == PZ_OK &&
         pz_writer_finish(writer, NULL) != PZ_OK))
        abort();
}

/* Whatever the data says, it must add one key for each event to the registry, and no other. */
static void write_registry_file(const char *input)
{
    g_autoptr(pz_arm_cpu) cpu = pz_arm_cpu_new("core");
    if (pz_arm_json_read(input, cpu, NULL) != PZ_OK)
        return;
    g_autofree char *text = pz_windows_reg(cpu);
    g_auto(GStrv) keys = g_strsplit(text, "\n[", -1);
    if (!g_str_is_ascii(text) || g_strv_length(keys) != cpu->events->len + 2)
        abort();
}

static bool read_bytes(void *context, uint64_t offset, void *out, size_t bytes)
{
    const GByteArray *input = context;
    if (offset > input->len || bytes > input->len - offset)
        return false;
    memcpy(out, input->data + offset, bytes);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *input, *output;
    if (!input) {
        input = scratch_path("input");
        output = scratch_path("output.pz");
    }
    g_file_set_contents_full(input, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE,
                             0600, NULL);
    if (pz_xperf_recognises(data, size)) {
        import_xperf(input, output);
        pz_remove_tree(output);
    }
    write_registry_file(input);
    pz_pdb_read_id(&(pz_pdb_file){read_bytes, &(GByteArray){(guint8 *)data, size}, size},
                   &(pz_pdb_id){0});
    return 0;
}
