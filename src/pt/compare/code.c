/* SPDX-License-Identifier: MIT */
/*
 * Compares two builds of one function. The source files are aligned first, line by line. Then the
 * instructions are, preferring pairs from the same line and overlooking registers and offsets.
 * Whether an instruction that is left over has a line in both builds says who put it there.
 */
#include <math.h>

#include "pt/compare/align.h"
#include "pt/compare/compare.h"

enum {
    SCORE_SHAPE = 1,
    SCORE_EXACT = 2,
    SCORE_LINE = 3,
    RUNS_FOR_TIMING = 10
};

/* A kept instruction is listed if it changed by this much, and by this share of the function. */
#define CYCLES_RATIO_MIN 1.25
#define SHARE_MIN 0.01

typedef enum line_fate {
    LINE_UNKNOWN, /* no line information */
    LINE_UNTOLD,  /* no text to compare */
    LINE_SHARED,
    LINE_ONE_SIDED
} line_fate;

typedef struct origin {
    line_fate fate;
    uint64_t line; /* equal for one line of source, also across the builds */
} origin;

typedef struct comparer {
    const pz_pt_comparison *comparison;
    pz_pt_function_change *function;
    const pz_pt_insn *insns[2];
    int counts[2];
    pz_pt_usage *usage[2];
    origin *origins[2];
    pz_pt_alignment pairs;
    GHashTable *lines[2];        /* that have code */
    GHashTable *paired_lines[2]; /* that have code in a pair */
    GHashTable *testing_lines;   /* that have a call or a condition with no partner */
} comparer;

static const char *base_name(const pz_pt_source_file *file)
{
    const char *slash = strrchr(file->path, '/');

    return slash ? slash + 1 : file->path;
}

static const pz_pt_insn *entry_of(const comparer *self, int side)
{
    const pz_pt_listing *listing = self->function->listings[side];
    const GArray *stretches =
        listing->paths->len ? g_array_index(listing->paths, pz_pt_path, 0).stretches : NULL;
    int index =
        stretches && stretches->len
            ? pz_pt_listing_find(listing, g_array_index(stretches, pz_pt_stretch, 0).address)
            : 0;

    return &self->insns[side][MAX(index, 0)];
}

/* The file of the earlier build that a file of the later one is a version of. */
static const pz_pt_source_file *find_earlier(const comparer *self, const pz_pt_source_file *file)
{
    const GArray *files = self->comparison->profiles[PZ_PT_BEFORE]->files;
    const pz_pt_source_file *found = NULL;

    if (file == entry_of(self, PZ_PT_AFTER)->file)
        return entry_of(self, PZ_PT_BEFORE)->file;
    for (guint i = 0; i < files->len; i++) {
        const pz_pt_source_file *other = &g_array_index(files, pz_pt_source_file, i);
        if (g_str_equal(other->path, file->path) ||
            (!found && g_str_equal(base_name(other), base_name(file))))
            found = other;
    }
    return found;
}

static int score_lines(const void *context, int before, int after)
{
    const pz_pt_source_file *const *files = context;

    return g_str_equal(files[0]->lines->pdata[before], files[1]->lines->pdata[after]);
}

static uint64_t line_key(const pz_pt_source_file *file, uint32_t line)
{
    return (uintptr_t)file * 0x9e3779b97f4a7c15ULL + line;
}

static void place_in_files(comparer *self, const pz_pt_source_file *const *files)
{
    pz_pt_alignment lines =
        pz_pt_align((int)files[0]->lines->len, (int)files[1]->lines->len, score_lines, 1, files);
    bool has_text = lines.counts[0] && lines.counts[1];
    /* With no text, the best guess is that the function moved as a whole. */
    uint32_t moved =
        files[1] == entry_of(self, 1)->file ? entry_of(self, 1)->line - entry_of(self, 0)->line : 0;

    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < self->counts[side]; i++) {
            uint32_t line = self->insns[side][i].line;
            origin *from = &self->origins[side][i];
            if (self->insns[side][i].file != files[side] || !line)
                continue;
            if (!has_text || line > (uint32_t)lines.counts[side])
                *from = (origin){LINE_UNTOLD, line_key(files[0], line - (side ? moved : 0))};
            else if (lines.partners[side][line - 1] == PZ_PT_UNPAIRED)
                from->fate = LINE_ONE_SIDED;
            else
                *from =
                    (origin){LINE_SHARED,
                             line_key(files[0], side ? lines.partners[1][line - 1] + 1U : line)};
        }
    }
    pz_pt_alignment_clear(&lines);
}

static void find_origins(comparer *self)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < self->counts[side]; i++) {
            const pz_pt_insn *insn = &self->insns[side][i];
            if (insn->file) /* until its file turns out to be in both builds */
                self->origins[side][i] = (origin){insn->line ? LINE_ONE_SIDED : LINE_SHARED,
                                                  line_key(insn->file, insn->line)};
            else if (entry_of(self, side)->file) /* clang gives its own additions no line */
                self->origins[side][i].fate = LINE_SHARED;
        }
    }
    for (int i = 0; i < self->counts[PZ_PT_AFTER]; i++) {
        const pz_pt_source_file *files[2] = {NULL, self->insns[PZ_PT_AFTER][i].file};
        if (files[1] && g_hash_table_add(done, (void *)files[1]) &&
            (files[0] = find_earlier(self, files[1])))
            place_in_files(self, files);
    }
}

static int score_insns(const void *context, int before, int after)
{
    const comparer *self = context;
    const pz_pt_insn *a = &self->insns[0][before], *b = &self->insns[1][after];
    const origin *from_a = &self->origins[0][before], *from_b = &self->origins[1][after];
    bool same_line = from_a->fate && from_a->line == from_b->line;

    if (a->shape != b->shape || (a->exact != b->exact && !same_line &&
                                 from_a->fate >= LINE_SHARED && from_b->fate >= LINE_SHARED))
        return 0;
    return SCORE_SHAPE + (a->exact == b->exact ? SCORE_EXACT : 0) + (same_line ? SCORE_LINE : 0);
}

/* A compiler moves blocks and instructions about, which an alignment in order cannot follow. */
static void pair_moved(comparer *self)
{
    g_autoptr(GHashTable) waiting =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);

    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < self->counts[side]; i++) {
            const origin *from = &self->origins[side][i];
            const pz_pt_insn *insn = &self->insns[side][i];
            uint64_t line = from->fate == LINE_UNTOLD ? 1 : from->line; /* that is only a guess */
            void *key = GSIZE_TO_POINTER(from->fate ? line * 31 + insn->shape : insn->exact);
            GQueue *alike = g_hash_table_lookup(waiting, key);
            if (self->pairs.partners[side][i] != PZ_PT_UNPAIRED)
                continue;
            if (!alike)
                g_hash_table_insert(waiting, key, alike = g_queue_new());
            if (side == PZ_PT_BEFORE)
                g_queue_push_tail(alike, GINT_TO_POINTER(i));
            else if (alike->length)
                pz_pt_alignment_pair(&self->pairs, GPOINTER_TO_INT(g_queue_pop_head(alike)), i);
        }
    }
}

static void note_lines(comparer *self)
{
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < self->counts[side]; i++) {
            void *line = GSIZE_TO_POINTER(self->origins[side][i].line);
            pz_x86_branch branch = self->insns[side][i].branch;
            g_hash_table_add(self->lines[side], line);
            if (self->pairs.partners[side][i] != PZ_PT_UNPAIRED)
                g_hash_table_add(self->paired_lines[side], line);
            else if (branch == PZ_X86_CALL || branch == PZ_X86_CONDITIONAL)
                g_hash_table_add(self->testing_lines, line);
        }
    }
}

/* Prologues and epilogues go on the function's first and last lines. */
static bool is_in_body(const comparer *self, int side, const pz_pt_insn *insn)
{
    const pz_pt_insn *entry = entry_of(self, side);
    const char *source = pz_pt_insn_source(insn);

    if (insn->file != entry->file || insn->line < entry->line)
        return false;
    if (insn->line == entry->line) /* with no prologue, that is the first statement */
        return source && g_regex_match_simple("^(if|for|while|switch)\\b|^[^{]*;", source, 0, 0);
    if (source)
        return source[strspn(source, "{} ")] != '\0';
    for (int i = 0; i < self->counts[side]; i++) {
        if (self->insns[side][i].file == insn->file && self->insns[side][i].line > insn->line)
            return true;
    }
    return false;
}

static pz_pt_label label_unpaired(comparer *self, int side, int index)
{
    const origin *from = &self->origins[side][index];
    void *line = GSIZE_TO_POINTER(from->line);
    bool is_source = from->fate == LINE_ONE_SIDED;

    if (from->fate == LINE_UNKNOWN)
        return PZ_PT_LABEL_UNKNOWN;
    if (from->fate == LINE_UNTOLD) {
        self->function->lacks_source = true;
        is_source = !g_hash_table_contains(self->paired_lines[side], line) &&
                    is_in_body(self, side, &self->insns[side][index]);
    } else if (from->fate == LINE_SHARED) {
        /* A check that the other build left out with #if, or with NDEBUG. */
        is_source = !g_hash_table_contains(self->lines[!side], line) &&
                    g_hash_table_contains(self->testing_lines, line) &&
                    is_in_body(self, side, &self->insns[side][index]);
    }
    return is_source ? PZ_PT_LABEL_SOURCE : PZ_PT_LABEL_COMPILER;
}

static pz_pt_change change_of(const comparer *self, int side, int index)
{
    const pz_pt_usage *usage = &self->usage[side][index];
    uint64_t calls = self->function->sides[side]->calls;

    return (pz_pt_change){
        side,  .insn = &self->insns[side][index],   *usage,
        calls, (double)usage->runs / (double)calls, usage->cycles / (double)calls};
}

static void add_unpaired(comparer *self, int side, int index)
{
    pz_pt_change change = change_of(self, side, index);

    if (!change.usage.runs && strstr(change.insn->text, "nop")) /* padding */
        return;
    change.label = label_unpaired(self, side, index);
    if (side == PZ_PT_BEFORE) {
        change.instructions = 0 - change.instructions;
        change.cycles = 0 - change.cycles;
    }
    g_array_append_val(self->function->changes, change);
}

static void add_kept(comparer *self, int before, int after)
{
    const pz_pt_summary *earlier = self->function->sides[PZ_PT_BEFORE];
    pz_pt_change was = change_of(self, PZ_PT_BEFORE, before);
    pz_pt_change change = change_of(self, PZ_PT_AFTER, after);
    double ratio = change.cycles * was.instructions / MAX(was.cycles * change.instructions, 1e-9);

    change.kind = PZ_PT_CHANGE_KEPT;
    change.instructions -= was.instructions;
    change.cycles -= was.cycles;
    if (self->comparison->has_cycles && MIN(was.usage.runs, change.usage.runs) >= RUNS_FOR_TIMING &&
        (change.cycles > 0 ? ratio >= CYCLES_RATIO_MIN : ratio <= 1 / CYCLES_RATIO_MIN) &&
        fabs(change.cycles) * (double)earlier->calls > SHARE_MIN * (double)earlier->own_cycles)
        change.label = PZ_PT_LABEL_CYCLES;
    else if (fabs(change.instructions) * (double)earlier->calls >
             SHARE_MIN * (double)earlier->own_instructions)
        change.label = PZ_PT_LABEL_RUNS;
    else
        return;
    g_array_append_val(self->function->changes, change);
}

static void list_changes(comparer *self)
{
    int *const *partners = self->pairs.partners, before = 0;

    for (int after = 0; after <= self->counts[PZ_PT_AFTER]; after++) {
        bool is_end = after == self->counts[PZ_PT_AFTER];
        int partner = is_end ? self->counts[PZ_PT_BEFORE] : partners[PZ_PT_AFTER][after];
        for (; before < self->counts[PZ_PT_BEFORE] &&
               (before <= partner || partners[PZ_PT_BEFORE][before] == PZ_PT_UNPAIRED);
             before++) {
            if (partners[PZ_PT_BEFORE][before] == PZ_PT_UNPAIRED)
                add_unpaired(self, PZ_PT_BEFORE, before);
        }
        if (partner == PZ_PT_UNPAIRED)
            add_unpaired(self, PZ_PT_AFTER, after);
        else if (!is_end)
            add_kept(self, partner, after);
    }
}

void pz_pt_compare_code(const pz_pt_comparison *comparison, pz_pt_function_change *function)
{
    comparer self = {comparison, function};

    function->changes = g_array_new(false, false, sizeof(pz_pt_change));
    if (!function->listings[0]->insns->len || !function->listings[1]->insns->len)
        return;
    self.testing_lines = g_hash_table_new(NULL, NULL);
    for (int side = 0; side < 2; side++) {
        const pz_pt_listing *listing = function->listings[side];
        self.insns[side] = (const pz_pt_insn *)(void *)listing->insns->data;
        self.counts[side] = (int)listing->insns->len;
        self.usage[side] = pz_pt_listing_usage(listing, NULL);
        self.origins[side] = g_new0(origin, listing->insns->len);
        self.lines[side] = g_hash_table_new(NULL, NULL);
        self.paired_lines[side] = g_hash_table_new(NULL, NULL);
    }
    find_origins(&self);
    self.pairs = pz_pt_align(self.counts[0], self.counts[1], score_insns,
                             SCORE_SHAPE + SCORE_EXACT + SCORE_LINE, &self);
    pair_moved(&self);
    note_lines(&self);
    list_changes(&self);

    pz_pt_alignment_clear(&self.pairs);
    g_hash_table_unref(self.testing_lines);
    for (int side = 0; side < 2; side++) {
        g_free(self.usage[side]);
        g_free(self.origins[side]);
        g_hash_table_unref(self.lines[side]);
        g_hash_table_unref(self.paired_lines[side]);
    }
}
