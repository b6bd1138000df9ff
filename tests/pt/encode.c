/* SPDX-License-Identifier: MIT */
/* Turns a script on standard input, one packet a line, into packets by libipt's encoder. */
#include <stdio.h>
#include <stdlib.h>

#include "pt/step/encoder.h"

/* As in perf_data.py. */
enum {
    TICKS_PER_CRYSTAL = 100
};

/* psb ADDRESS [TSC RATIO] */
static void encode_psb(pz_pt_encoder *encoder, const uint64_t *n)
{
    const struct pt_packet status[] = {
        {ppt_tsc, .payload.tsc = {n[1]}},
        {ppt_tma, .payload.tma = {n[1] / TICKS_PER_CRYSTAL & UINT16_MAX, n[1] % TICKS_PER_CRYSTAL}},
        {ppt_cbr, .payload.cbr = {n[2]}}};

    pz_pt_encode_psb(encoder, n[0], status, n[1] ? G_N_ELEMENTS(status) : 0);
}

static bool encode_numbers(pz_pt_encoder *encoder, const char *name, const uint64_t *n)
{
    const struct {
        const char *name;
        struct pt_packet packet;
    } known[] = {{"fup", {ppt_fup}},
                 {"tip", {ppt_tip}},
                 {"pge", {ppt_tip_pge}},
                 {"pgd", {ppt_tip_pgd}},
                 {"ovf", {ppt_ovf}},
                 {"stop", {ppt_stop}},
                 {"cyc", {ppt_cyc, .payload.cyc = {n[0]}}},
                 {"mtc", {ppt_mtc, .payload.mtc = {n[0]}}},
                 {"tsc", {ppt_tsc, .payload.tsc = {n[0]}}},
                 {"cbr", {ppt_cbr, .payload.cbr = {n[0]}}},
                 {"pip", {ppt_pip, .payload.pip = {n[0], n[1]}}},
                 {"ptw", {ppt_ptw, .payload.ptw = {n[0], 1, n[1] != 0}}},
                 {"tsx", {ppt_mode, .payload.mode = {pt_mol_tsx, .bits.tsx = {n[0], n[1]}}}},
                 {"exstop", {ppt_exstop, .payload.exstop = {1}}},
                 {"pwre", {ppt_pwre, .payload.pwre = {n[0]}}},
                 {"pwrx", {ppt_pwrx, .payload.pwrx = {n[0], n[0], .interrupt = 1}}}};

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        enum pt_packet_type type = known[i].packet.type;
        if (!g_str_equal(name, known[i].name))
            continue;
        if (type >= ppt_fup && type <= ppt_tip_pgd)
            pz_pt_encode_address(encoder, type, n[0]);
        else
            pz_pt_encode(encoder, known[i].packet);
        if (type == ppt_ptw && n[1])
            pz_pt_encode_address(encoder, ppt_fup, n[1]);
        if (type == ppt_ovf)
            encoder->last_ip = 0;
        return true;
    }
    return false;
}

int main(void)
{
    g_autoptr(pz_pt_encoder) encoder = pz_pt_encoder_new();
    char line[256], words[4][64];

    while (fgets(line, sizeof line, stdin)) {
        int count = sscanf(line, "%63s %63s %63s %63s", words[0], words[1], words[2], words[3]);
        uint64_t numbers[3] = {0};
        for (int i = 1; i < count; i++)
            numbers[i - 1] = strtoull(words[i], NULL, 0);

        if (count == 2 && g_str_equal(words[0], "tnt")) {
            for (const char *bit = words[1]; *bit; bit++)
                pz_pt_encode_bit(encoder, *bit == 'T');
            pz_pt_encode_waiting_bits(encoder);
        } else if (count > 0 && g_str_equal(words[0], "psb")) {
            encode_psb(encoder, numbers);
        } else if (count > 0 && !encode_numbers(encoder, words[0], numbers)) {
            fprintf(stderr, "no such packet: %s", line);
            return 1;
        }
    }
    fwrite(encoder->bytes->data, 1, encoder->bytes->len, stdout);
    return 0;
}
