/* SPDX-License-Identifier: MIT */
/* Reads the profile: the list of functions at once, and each one's listing when it is asked for. */
#include "pt/calls/profile.h"
#include "store/format/bytes.h"

const char *pz_pt_cycles_source_name(pz_pt_cycles_source source)
{
    return source == PZ_PT_CYCLES_FROM_CYC ? "cyc" : source == PZ_PT_CYCLES_FROM_MTC ? "mtc" : NULL;
}

static const char *get_text(const pz_pt_profile *profile, pz_input *in)
{
    g_autofree char *text = pz_get_text(in);

    return g_string_chunk_insert_const(profile->texts, text);
}

/* Each item takes a byte at least. */
static uint64_t get_count(pz_input *in)
{
    return pz_get_at_most(in, pz_input_left(in));
}

static void get_function(pz_pt_profile *profile, pz_input *in)
{
    pz_pt_summary function = {get_text(profile, in)};

    function.module = get_text(profile, in);
    function.calls = pz_get_number(in);
    function.incomplete_calls = pz_get_number(in);
    function.own_instructions = pz_get_number(in);
    function.own_cycles = pz_get_number(in);
    function.instructions = pz_get_number(in);
    function.cycles = pz_get_number(in);

    pz_input listing = pz_get_blob(in);
    function.listing = listing.at;
    function.listing_bytes = pz_input_left(&listing);
    g_array_append_val(profile->functions, function);
}

static void get_file(pz_pt_profile *profile, pz_input *in)
{
    pz_pt_source_file file = {get_text(profile, in), g_ptr_array_new()};

    for (uint64_t left = get_count(in); left && !in->failed; left--)
        g_ptr_array_add(file.lines, (void *)get_text(profile, in));
    g_array_append_val(profile->files, file);
}

pz_status pz_pt_profile_read(pz_trace *trace, pz_pt_profile **out, pz_error *err)
{
    const char *path = pz_trace_describe(trace)->path;
    GBytes *bytes = NULL;
    pz_status status = pz_trace_attachment(trace, PZ_PT_PROFILE_ATTACHMENT, &bytes, err);

    if (status == PZ_ERR_NOT_FOUND)
        return pz_fail(err, status, "%s has no paths: it was not imported from Intel PT", path);
    PZ_TRY(status);

    pz_pt_profile *profile = g_new(pz_pt_profile, 1);
    *profile = (pz_pt_profile){.files = g_array_new(false, false, sizeof(pz_pt_source_file)),
                               .functions = g_array_new(false, false, sizeof(pz_pt_summary)),
                               .bytes = bytes,
                               .texts = g_string_chunk_new(1 << 16)};
    pz_input in = pz_input_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    bool is_newer = pz_get_number(&in) > PZ_PT_PROFILE_VERSION;
    profile->cycles_source = pz_get_at_most(&in, PZ_PT_CYCLES_FROM_CYC);
    profile->instructions = pz_get_number(&in);
    profile->cycles = pz_get_number(&in);
    for (uint64_t left = get_count(&in); left && !in.failed; left--)
        get_function(profile, &in);
    for (uint64_t left = get_count(&in); left && !in.failed; left--)
        get_file(profile, &in);
    if (!is_newer && !in.failed) {
        *out = profile;
        return PZ_OK;
    }
    pz_pt_profile_free(profile);
    return is_newer ? pz_fail(err, PZ_ERR_VERSION, "%s: its paths are from a newer perfzone", path)
                    : pz_fail(err, PZ_ERR_FORMAT, "%s: its table of paths is damaged", path);
}

void pz_pt_profile_free(pz_pt_profile *profile)
{
    if (!profile)
        return;
    for (guint i = 0; i < profile->files->len; i++)
        g_ptr_array_unref(g_array_index(profile->files, pz_pt_source_file, i).lines);
    g_array_unref(profile->files);
    g_array_unref(profile->functions);
    g_bytes_unref(profile->bytes);
    g_string_chunk_free(profile->texts);
    g_free(profile);
}

static void get_insn(const pz_pt_profile *profile, pz_input *in, GArray *insns)
{
    pz_pt_insn insn = {pz_get_number(in)};

    insn.size = pz_get_at_most(in, PZ_X86_BYTES_MAX);
    insn.branch = pz_get_at_most(in, PZ_X86_BRANCH_KINDS - 1);
    insn.target = insn.address + insn.size + pz_get_signed(in);
    insn.shape = pz_get_number(in);
    insn.exact = pz_get_number(in);

    uint64_t file = pz_get_at_most(in, profile->files->len);
    insn.file = file ? &g_array_index(profile->files, pz_pt_source_file, file - 1) : NULL;
    insn.line = pz_get_number(in);
    insn.text = get_text(profile, in);
    g_array_append_val(insns, insn);
}

static pz_pt_spread get_spread(pz_input *in)
{
    pz_pt_spread spread = {pz_get_number(in)};

    spread.total = pz_get_number(in);
    spread.min = pz_get_number(in);
    spread.max = pz_get_number(in);
    return spread;
}

static int compare_callers(const void *left, const void *right)
{
    const pz_pt_caller *a = left, *b = right;

    return (a->calls < b->calls) - (a->calls > b->calls);
}

static void get_path(const pz_pt_profile *profile, pz_input *in, GArray *paths)
{
    pz_pt_path path = {pz_get_number(in),
                       .stretches = g_array_new(false, false, sizeof(pz_pt_stretch)),
                       .loops = g_array_new(false, false, sizeof(pz_pt_loop)),
                       .callers = g_array_new(false, false, sizeof(pz_pt_caller))};

    path.slowest_call = (int64_t)pz_get_number(in);
    path.instructions = get_spread(in);
    path.cycles = get_spread(in);
    for (uint64_t left = get_count(in); left && !in->failed; left--) {
        pz_pt_stretch stretch = {pz_get_number(in)};
        stretch.count = pz_get_at_most(in, UINT8_MAX);
        stretch.runs = pz_get_number(in);
        stretch.taken = pz_get_number(in);
        stretch.cycles = pz_get_number(in);
        g_array_append_val(path.stretches, stretch);
    }
    for (uint64_t left = get_count(in); left && !in->failed; left--) {
        pz_pt_loop loop = {pz_get_number(in)};
        loop.trips = get_spread(in);
        g_array_append_val(path.loops, loop);
    }
    for (uint64_t left = get_count(in); left && !in->failed; left--) {
        const char *name = get_text(profile, in);
        pz_pt_caller caller = {*name ? name : NULL, pz_get_number(in)};
        g_array_append_val(path.callers, caller);
    }
    g_array_sort(path.callers, compare_callers);
    g_array_append_val(paths, path);
}

pz_status pz_pt_listing_read(const pz_pt_profile *profile, const pz_pt_summary *function,
                             pz_pt_listing **out, pz_error *err)
{
    pz_pt_listing *listing = g_new(pz_pt_listing, 1);
    pz_input in = pz_input_of(function->listing, function->listing_bytes);

    *listing = (pz_pt_listing){function, g_array_new(false, false, sizeof(pz_pt_insn)),
                               g_array_new(false, false, sizeof(pz_pt_path))};
    for (uint64_t left = get_count(&in); left && !in.failed; left--)
        get_insn(profile, &in, listing->insns);
    for (uint64_t left = get_count(&in); left && !in.failed; left--)
        get_path(profile, &in, listing->paths);
    if (in.failed) {
        pz_pt_listing_free(listing);
        return pz_fail(err, PZ_ERR_FORMAT, "the paths of %s are damaged", function->name);
    }
    *out = listing;
    return PZ_OK;
}

void pz_pt_listing_free(pz_pt_listing *listing)
{
    if (!listing)
        return;
    for (guint i = 0; i < listing->paths->len; i++) {
        pz_pt_path *path = &g_array_index(listing->paths, pz_pt_path, i);
        g_array_unref(path->stretches);
        g_array_unref(path->loops);
        g_array_unref(path->callers);
    }
    g_array_unref(listing->paths);
    g_array_unref(listing->insns);
    g_free(listing);
}

const char *pz_pt_insn_source(const pz_pt_insn *insn)
{
    return insn->file && insn->line - 1 < insn->file->lines->len
               ? insn->file->lines->pdata[insn->line - 1]
               : NULL;
}

static int compare_addresses(const void *left, const void *right)
{
    const pz_pt_insn *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

int pz_pt_listing_find(const pz_pt_listing *listing, uint64_t address)
{
    guint index;

    return g_array_binary_search(listing->insns, &(pz_pt_insn){address}, compare_addresses, &index)
               ? (int)index
               : -1;
}

static void add_usage(const pz_pt_listing *listing, const pz_pt_path *path, pz_pt_usage *usage,
                      const pz_pt_path **counted_for)
{
    for (guint s = 0; s < path->stretches->len; s++) {
        const pz_pt_stretch *stretch = &g_array_index(path->stretches, pz_pt_stretch, s);
        uint64_t address = stretch->address;
        int at;
        for (uint64_t n = 1;
             n <= stretch->count && (at = pz_pt_listing_find(listing, address)) >= 0; n++) {
            usage[at].runs += stretch->runs;
            usage[at].taken += n == stretch->count ? stretch->taken : 0;
            usage[at].cycles += (double)stretch->cycles / (double)stretch->count;
            if (counted_for[at] != path)
                usage[at].calls += path->number ? path->instructions.count
                                                : MIN(stretch->runs, path->instructions.count);
            counted_for[at] = path;
            address += g_array_index(listing->insns, pz_pt_insn, at).size;
        }
    }
}

pz_pt_usage *pz_pt_listing_usage(const pz_pt_listing *listing, const pz_pt_path *path)
{
    pz_pt_usage *usage = g_new0(pz_pt_usage, listing->insns->len + 1);
    const pz_pt_path **counted_for = g_new0(const pz_pt_path *, listing->insns->len + 1);

    if (path)
        add_usage(listing, path, usage, counted_for);
    for (guint i = 0; !path && i < listing->paths->len; i++)
        add_usage(listing, &g_array_index(listing->paths, pz_pt_path, i), usage, counted_for);
    g_free(counted_for);
    return usage;
}
