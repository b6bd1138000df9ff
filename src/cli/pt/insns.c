/* SPDX-License-Identifier: MIT */
/* `perfzone pt insns`: every instruction that ran, with its source, and the events in between. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/pt/input.h"
#include "cli/term/terminal.h"
#include "pt/code/sources.h"
#include "pt/decode/decoder.h"

/* What is printed for an instruction wherever it runs. */
typedef struct line {
    char *text, *source;
} line;

typedef struct lister {
    pz_pt_decoder *decoder;
    pz_pt_sources *sources;
    GHashTable *lines; /* by block: an array of them */
    GStringChunk *texts;
    GString *scratch;
    const pz_pt_thread *thread;
    const char *last_source;
    uint64_t instructions, cycles; /* since the last reading */
} lister;

static char *keep_printable(lister *self)
{
    g_autofree char *printable = pz_text_printable(self->scratch->str);

    return g_string_chunk_insert_const(self->texts, printable);
}

static char *describe_source(lister *self, pz_pt_module *module, uint64_t offset)
{
    const char *file;
    uint32_t number;

    if (!pz_pt_module_line(module, offset, &file, &number))
        return NULL;
    const GPtrArray *lines = pz_pt_sources_lines(self->sources, module, file);
    g_autofree char *name = g_path_get_basename(file);
    g_string_printf(self->scratch, "%s:%u", name, number);
    if (number - 1 < lines->len)
        g_string_append_printf(self->scratch, "  %s", (const char *)lines->pdata[number - 1]);
    g_strdelimit(self->scratch->str, "\t", ' ');
    return keep_printable(self);
}

/* Operands are shown as the file has them, since a block may be loaded at several addresses. */
static const line *lines_of(lister *self, const pz_pt_block *block)
{
    line *lines = g_hash_table_lookup(self->lines, block);
    uint64_t offset = block->offset;
    pz_x86_text parts;

    if (lines)
        return lines;
    lines = g_new(line, block->count);
    for (int i = 0; i < block->count; offset += block->sizes[i++]) {
        uint64_t address = pz_pt_module_address(block->module, offset);
        g_string_truncate(self->scratch, 0);
        if (!pz_pt_module_describe(block->module, offset, self->scratch))
            g_string_printf(self->scratch, "%s+0x%" PRIx64, block->module->name, address);
        g_string_append_printf(self->scratch, "%*s  ", MAX(0, 30 - (int)self->scratch->len), "");
        pz_pt_module_disassemble(block->module, offset, block->mode_bits, address, &parts,
                                 self->scratch);
        lines[i].text = keep_printable(self);
        lines[i].source = describe_source(self, block->module, offset);
    }
    g_hash_table_insert(self->lines, (void *)block, lines);
    return lines;
}

static void end_line(lister *self, const pz_pt_event *event)
{
    self->cycles += event->cycles;
    if (event->is_reading && self->cycles) {
        printf("  IPC %.2f (%" PRIu64 "/%" PRIu64 ")",
               (double)self->instructions / (double)self->cycles, self->instructions, self->cycles);
        self->instructions = self->cycles = 0;
    }
    putchar('\n');
}

static void print_run(lister *self, const pz_pt_event *event)
{
    const pz_pt_block *block = event->block;
    const line *lines = lines_of(self, block);
    const char *kind = pz_x86_branch_name(block->branch);
    uint64_t ip = event->ip;

    for (int i = 0; i < block->count; ip += block->sizes[i++]) {
        if (lines[i].source && lines[i].source != self->last_source)
            printf("%s%s%s\n", pz_style_code(PZ_STYLE_DIM), lines[i].source,
                   pz_style_code(PZ_STYLE_PLAIN));
        self->last_source = lines[i].source;
        printf("%16" PRIx64 "  %s%s", ip, lines[i].text, i + 1 < block->count ? "\n" : "");
    }
    if (block->branch == PZ_X86_CONDITIONAL)
        printf("  [%s, %s]", kind, event->taken ? "taken" : "not taken");
    else if (kind)
        printf("  [%s]", kind);
    self->instructions += block->count;
}

static const char *note_kind(const struct pt_packet *packet)
{
    switch (packet->type) {
    case ppt_ptw:
        return "ptwrite";
    case ppt_mode:
        return packet->payload.mode.bits.tsx.intx ? "transaction begin" : "transaction commit";
    case ppt_pip:
        return "address space";
    case ppt_vmcs:
        return "VMCS";
    case ppt_stop:
        return "trace stop";
    case ppt_mnt:
        return "maintenance";
    case ppt_exstop:
        return "power: execution stops";
    case ppt_mwait:
        return "power: mwait";
    default:
        return "power";
    }
}

static void print_event(lister *self, const pz_pt_batch *batch, const pz_pt_event *event)
{
    static const char *const causes[] = {[PZ_PT_CAUSE_INTERRUPT] = "interrupt",
                                         [PZ_PT_CAUSE_ABORT] = "transaction abort",
                                         [PZ_PT_CAUSE_VM_EXIT] = "VM exit"};
    uint64_t ip = event->kind == PZ_PT_EVENT_BEGIN ? event->to : event->ip;

    if (ip)
        printf("%16" PRIx64 "  ", ip);
    else
        printf("%18s", "");
    if (event->kind == PZ_PT_EVENT_BEGIN) {
        printf("[trace begin]");
        if (event->ns)
            printf(" at %" PRIu64 ".%09" PRIu64 " s", event->ns / 1000000000,
                   event->ns % 1000000000);
    } else if (event->kind == PZ_PT_EVENT_END) {
        printf("[trace end]");
    } else if (event->kind == PZ_PT_EVENT_INTERRUPT) {
        printf("[%s] to %" PRIx64, causes[event->detail], event->to);
    } else if (event->kind == PZ_PT_EVENT_SUSPEND) {
        printf("[%s, trace end]", causes[event->detail]);
    } else if (event->kind == PZ_PT_EVENT_LOSS) {
        printf("[lost] %s", pz_pt_loss_text(event->detail));
        self->instructions = self->cycles = 0;
    } else {
        const struct pt_packet *note = &g_array_index(batch->notes, struct pt_packet, event->note);
        g_string_truncate(self->scratch, 0);
        if (note->type != ppt_mode)
            pz_pt_packet_describe(note, self->scratch);
        printf("[%s]%s%s", note_kind(note), self->scratch->len ? " " : "", self->scratch->str);
    }
}

static void print_batch(lister *self, const pz_pt_batch *batch)
{
    if (batch->thread != self->thread) {
        self->thread = batch->thread;
        g_string_printf(self->scratch, "thread %d", batch->thread->tid);
        if (batch->thread->name)
            g_string_append_printf(self->scratch, " (%s)", batch->thread->name);
        if (batch->cpu >= 0)
            g_string_append_printf(self->scratch, " on CPU %d", batch->cpu);
        pz_print_heading("%s", self->scratch->str);
        self->instructions = self->cycles = 0;
    }
    for (const pz_pt_event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event->kind == PZ_PT_EVENT_RUN)
            print_run(self, event);
        else
            print_event(self, batch, event);
        end_line(self, event);
    }
}

static void print_addresses(const pz_pt_batch *batch)
{
    for (const pz_pt_event *event = batch->events; event < batch->events + batch->count; event++) {
        uint64_t ip = event->ip;
        for (int i = 0; event->block && i < event->block->count; ip += event->block->sizes[i++])
            printf("%" PRIx64 "\n", ip);
    }
}

static void list_all(lister *self, const pz_args *args, pz_pt_recording *recording)
{
    bool only_addresses = pz_args_has(args, "addresses");
    int64_t tid = pz_args_int(args, "tid", -1);
    pz_pt_losses losses = {0};

    for (const pz_pt_batch *batch;
         (batch = pz_pt_decoder_next(self->decoder)) && !ferror(stdout);) {
        if (tid >= 0 && batch->thread->tid != tid)
            continue;
        for (uint32_t i = 0; i < batch->count; i++) {
            if (batch->events[i].kind == PZ_PT_EVENT_LOSS)
                pz_pt_losses_add(&losses, batch->events[i].detail, batch->events[i].to);
        }
        if (only_addresses)
            print_addresses(batch);
        else
            print_batch(self, batch);
    }
    pz_pt_losses_report(&losses, recording);
    if (!only_addresses && pz_pt_decoder_cycles_source(self->decoder) == PZ_PT_CYCLES_FROM_MTC)
        pz_pt_recording_warn(recording, "there are no CYC packets, so IPC is estimated from MTC");
}

static int run(const pz_args *args)
{
    g_autoptr(pz_pt_recording) recording = NULL;
    g_autoptr(pz_pt_decoder) decoder = NULL;
    pz_pt_code_options code = pz_cli_pt_code_options(args);
    pz_error err;

    if (pz_cli_pt_open(args, pz_args_operands(args)[0], &recording, &err) != PZ_OK ||
        pz_pt_decoder_new(recording, &code, &decoder, &err) != PZ_OK)
        return pz_say_failure(&err);

    g_autoptr(pz_pt_sources) sources = pz_pt_sources_new();
    g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 16);
    g_autoptr(GString) scratch = g_string_new(NULL);
    list_all(&(lister){decoder, sources, lines, texts, scratch}, args, recording);
    pz_cli_pt_say_all(recording->warnings);
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"addresses", 0, PZ_OPTION_FLAG, NULL,
     "Print only each instruction's address, in hexadecimal."},
    {"tid", 0, PZ_OPTION_INTEGER, "TID", "Only this thread."},
    PZ_PT_INPUT_OPTIONS,
    {0},
};

const pz_command pz_pt_insns_command = {
    .name = "pt insns",
    .summary = "list the instructions in an Intel PT recording",
    .operands = "FILE",
    .description =
        "Shows each instruction's address, symbol, disassembly and source line, the kind "
        "of each branch, and PTWRITE values, CR3 changes and power events. Wherever the "
        "hardware read the time, IPC is given as (instructions/cycles) since the "
        "reading before.",
    .example = "perfzone pt insns perf.data | less",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
