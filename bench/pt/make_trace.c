/* SPDX-License-Identifier: MIT */
/*
 * pt_make_trace PROGRAM OUTPUT INSTRUCTIONS SEED
 *
 * Makes a synthetic cycle-accurate recording by a random walk through PROGRAM, which is the
 * workload. It has what hardware has: compressed returns, held-back targets, interrupts, MTC and
 * PSB packets. It prints what it put in, for tests to compare with.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "pt/code/module.h"
#include "pt/perf_data/write.h"
#include "pt/step/encoder.h"

enum {
    TID = 1000,
    RATIO = 24, /* of the core and of the TSC, so that a cycle is a tick */
    TICKS_PER_CRYSTAL = 100,
    MTC_PERIOD = 3,
    TICKS_PER_MTC = TICKS_PER_CRYSTAL << MTC_PERIOD,
    PSB_BYTES = 16384,
    PIECE_BYTES = 1 << 20,
    BLOCKS_PER_INTERRUPT = 20000,
    INTERRUPT_TICKS = 5000,
    DEPTH_MAX = 16
};

#define LOAD_ADDRESS 0x555555554000ULL
#define FIRST_TSC 1000000000ULL

typedef struct walker {
    pz_pt_module *module;
    pz_pt_encoder *encoder;
    GRand *random;
    uint64_t offset, tsc, reported_tsc;
    uint64_t held_target;
    uint64_t returns[DEPTH_MAX];
    int depth, compressible; /* calls since the last PSB */
    uint64_t callbacks[2];
    uint64_t instructions, calls, untraced_cycles;
} walker;

/* Writes the MTC packets that fall due by `tsc`, and the CYC for the next packet. */
static void put_time(walker *self, uint64_t tsc)
{
    while (self->reported_tsc < tsc) {
        uint64_t next = MIN(tsc, (self->reported_tsc / TICKS_PER_MTC + 1) * TICKS_PER_MTC);
        pz_pt_encode_now(self->encoder,
                         &(struct pt_packet){ppt_cyc, .payload.cyc = {next - self->reported_tsc}});
        if (next % TICKS_PER_MTC == 0)
            pz_pt_encode_now(
                self->encoder,
                &(struct pt_packet){ppt_mtc, .payload.mtc = {next / TICKS_PER_MTC & 255}});
        self->reported_tsc = next;
    }
}

static void release_target(walker *self)
{
    if (self->held_target)
        pz_pt_encode_address(self->encoder, ppt_tip, self->held_target);
    self->held_target = 0;
}

static void put_bit(walker *self, bool taken)
{
    if (!self->encoder->bit_count)
        put_time(self, self->tsc);
    pz_pt_encode_bit(self->encoder, taken);
    if (!self->encoder->bit_count)
        release_target(self);
}

static void flush(walker *self)
{
    pz_pt_encode_waiting_bits(self->encoder);
    release_target(self);
    put_time(self, self->tsc);
}

static void put_address(walker *self, enum pt_packet_type type, uint64_t offset)
{
    flush(self);
    pz_pt_encode_address(self->encoder, type, offset ? LOAD_ADDRESS + offset : 0);
}

static void put_psb(walker *self, bool is_tracing)
{
    const struct pt_packet status[] = {
        {ppt_tsc, .payload.tsc = {self->tsc}},
        {ppt_tma, .payload.tma = {self->tsc / TICKS_PER_CRYSTAL & UINT16_MAX,
                                  self->tsc % TICKS_PER_CRYSTAL}},
        {ppt_cbr, .payload.cbr = {RATIO}}};

    flush(self);
    pz_pt_encode_psb(self->encoder, is_tracing ? LOAD_ADDRESS + self->offset : 0, status,
                     G_N_ELEMENTS(status));
    self->compressible = 0;
}

static bool happens(walker *self, uint32_t percent)
{
    return g_rand_int(self->random) % 100 < percent;
}

static void call(walker *self, uint64_t from, uint64_t to)
{
    g_assert(self->depth < DEPTH_MAX);
    self->returns[self->depth++] = from;
    self->compressible++;
    self->calls++;
    self->offset = to;
}

static void walk_block(walker *self)
{
    const pz_pt_block *block = pz_pt_module_block(self->module, self->offset, 64);
    uint64_t end = self->offset + block->bytes, target = end + block->displacement;

    if (g_rand_int(self->random) % BLOCKS_PER_INTERRUPT == 0 && block->count > 1) {
        self->instructions++;
        self->offset += block->sizes[0];
        put_address(self, ppt_fup, self->offset);
        put_address(self, ppt_tip_pgd, 0);
        self->tsc += INTERRUPT_TICKS;
        self->untraced_cycles += INTERRUPT_TICKS;
        put_address(self, ppt_tip_pge, self->offset);
        return;
    }
    self->instructions += block->count;
    self->tsc += 1 + block->count / 2 + (happens(self, 2) ? 60 : 0);

    if (block->branch == PZ_X86_CONDITIONAL) {
        static const uint32_t forward_percents[] = {5, 20, 50, 10, 70};
        bool taken = happens(self, target < end ? 70 : forward_percents[end % 5]);
        put_bit(self, taken);
        self->offset = taken ? target : end;
    } else if (block->branch == PZ_X86_CALL) {
        call(self, end, target);
    } else if (block->branch == PZ_X86_CALL_INDIRECT) {
        call(self, end, self->callbacks[happens(self, 50)]);
        if (self->encoder->bit_count && !self->held_target && happens(self, 30))
            self->held_target = LOAD_ADDRESS + self->offset;
        else
            put_address(self, ppt_tip, self->offset);
    } else if (block->branch == PZ_X86_RETURN) {
        self->offset = self->returns[--self->depth];
        if (self->compressible)
            put_bit(self, true);
        else
            put_address(self, ppt_tip, self->offset);
        self->compressible -= self->compressible > 0;
    } else {
        g_assert(block->branch <= PZ_X86_JUMP);
        self->offset = target;
    }
}

static uint64_t find(pz_pt_module *module, const char *name)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();

    pz_pt_module_find(module, name, found);
    g_assert(found->len == 1);
    return ((pz_pt_function *)found->pdata[0])->offset;
}

static void write_piece(walker *self, pz_perf_writer *writer, pz_pt_piece *piece)
{
    piece->bytes = self->encoder->bytes->data;
    piece->size = self->encoder->bytes->len;
    pz_perf_write_piece(writer, 0, -1, piece);
    piece->offset += piece->size;
    piece->reference = self->tsc;
    g_byte_array_set_size(self->encoder->bytes, 0);
}

static void walk(walker *self, pz_perf_writer *writer, uint64_t instructions)
{
    pz_pt_piece piece = {.reference = FIRST_TSC, .tid = TID};

    put_psb(self, false);
    put_address(self, ppt_tip_pge, self->offset);
    while (self->instructions < instructions || self->depth) {
        walk_block(self);
        if (self->encoder->bytes_since_psb > PSB_BYTES)
            put_psb(self, true);
        if (self->encoder->bytes->len > PIECE_BYTES)
            write_piece(self, writer, &piece);
    }
    put_address(self, ppt_fup, self->offset);
    put_address(self, ppt_tip_pgd, 0);
    write_piece(self, writer, &piece);
}

int main(int argc, char **argv)
{
    const pz_pt_settings settings = {true,
                                     true,
                                     true,
                                     true,
                                     true,
                                     .mtc_period = MTC_PERIOD,
                                     .nominal_ratio = RATIO,
                                     .tsc_ctc_numerator = TICKS_PER_CRYSTAL,
                                     .tsc_ctc_denominator = 1,
                                     .time_mult = (10U << 24) / RATIO,
                                     .time_shift = 24};
    g_autoptr(pz_pt_module) module = NULL;
    pz_perf_writer *writer = NULL;
    pz_error err = {.message = "usage: pt_make_trace PROGRAM OUTPUT INSTRUCTIONS SEED"};

    if (argc != 5 || pz_pt_module_open(argv[1], argv[1], NULL, &module, &err) != PZ_OK ||
        pz_perf_writer_open(argv[2], &settings, NULL, &writer, &err) != PZ_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    pz_perf_write_side(writer,
                       &(pz_pt_side){PZ_PT_SIDE_EXEC, TID, TID, .when = 1, .text = "synthetic"});
    pz_perf_write_side(writer, &(pz_pt_side){PZ_PT_SIDE_MAP, TID, TID, .when = 2, .text = argv[1],
                                             .address = LOAD_ADDRESS, .size = module->size});

    g_autoptr(pz_pt_encoder) encoder = pz_pt_encoder_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(strtoul(argv[4], NULL, 10));
    walker self = {module,
                   encoder,
                   random,
                   find(module, "main"),
                   FIRST_TSC,
                   FIRST_TSC,
                   .callbacks = {find(module, "hash_0"), find(module, "probe_0")}};
    walk(&self, writer, strtoull(argv[3], NULL, 10));
    if (pz_perf_writer_close(writer, &err) != PZ_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    printf("{\"instructions\": %" PRIu64 ", \"calls\": %" PRIu64 ", \"traced_cycles\": %" PRIu64
           ", \"ticks\": %" PRIu64 "}\n",
           self.instructions, self.calls, self.tsc - (uint64_t)FIRST_TSC - self.untraced_cycles,
           self.tsc - (uint64_t)FIRST_TSC);
    return 0;
}
