/* SPDX-License-Identifier: MIT */
/* Instructions a cycle, however the counters were spelt. */
#include "support/testing.h"

#include "query/calls/field.h"
#include "store/write/writer.h"

static pz_status find_ipc(const char *names, pz_call_field *field)
{
    pz_error err;
    g_autoptr(pz_writer) writer = NULL;
    g_auto(GStrv) counters = g_strsplit(names, ",", -1);
    assert_ok(pz_writer_create(scratch_path("t.pz"), NULL, &writer, &err));
    for (char **name = counters; *name; name++)
        pz_writer_define_counter(writer, &(pz_counter_info){.name = *name});
    return pz_call_field_of_counter(pz_writer_catalog(writer), "ipc", field, NULL);
}

static void ipc_pairs_counters_of_the_same_modes(G_GNUC_UNUSED void **state)
{
    pz_call_field field;
    assert_int_equal(find_ipc("cycles:k,instructions:u,cpu-cycles:u", &field), PZ_OK);
    assert_int_equal(field.slot, 1);
    assert_int_equal(field.cycles_slot, 2);
    assert_int_equal(find_ipc("TotalCycles,InstructionRetired", &field), PZ_OK);
    assert_int_equal(find_ipc("cycles:k,instructions:u", &field), PZ_ERR_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(ipc_pairs_counters_of_the_same_modes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
