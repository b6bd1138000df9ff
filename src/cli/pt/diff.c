/* SPDX-License-Identifier: MIT */
/* Prints the comparison of two Intel PT traces. */
#include "cli/pt/diff.h"

#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "query/pt/pt.h"
#include "query/result/render.h"

static const pz_row_type member = PZ_ROW_TYPE("PtMember", PZ_PT_DIFF_COLUMN);

void pz_cli_pt_diff(pz_trace *before, pz_trace *after, size_t function_limit, pz_json *json)
{
    g_autoptr(pz_result) code = pz_result_new(&member, NULL);
    pz_error err;
    if (pz_pt_diff_put(code, before, after, function_limit, &err) != PZ_OK)
        pz_say_failure(&err);
    else if (!json)
        pz_print_record(code, SIZE_MAX);
    else if (pz_result_last(code)->type)
        pz_result_members_json(json, code);
}
