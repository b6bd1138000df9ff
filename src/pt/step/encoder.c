/* SPDX-License-Identifier: MIT */
/* The packet encoder behind `pt record --step`. */
#include "pt/step/encoder.h"

enum {
    SHORT_TNT_BITS = 6
};

pz_pt_encoder *pz_pt_encoder_new(void)
{
    pz_pt_encoder *encoder = g_new0(pz_pt_encoder, 1);
    struct pt_config config;

    pt_config_init(&config);
    config.begin = encoder->scratch;
    config.end = encoder->scratch + sizeof encoder->scratch;
    encoder->libipt = pt_alloc_encoder(&config);
    if (!encoder->libipt)
        g_error("out of memory for a packet encoder");
    encoder->bytes = g_byte_array_new();
    return encoder;
}

void pz_pt_encoder_free(pz_pt_encoder *encoder)
{
    if (!encoder)
        return;
    pt_free_encoder(encoder->libipt);
    g_byte_array_unref(encoder->bytes);
    g_free(encoder);
}

void pz_pt_encode_now(pz_pt_encoder *encoder, const struct pt_packet *packet)
{
    pt_enc_sync_set(encoder->libipt, 0);
    int size = pt_enc_next(encoder->libipt, packet);

    g_assert(size > 0);
    g_byte_array_append(encoder->bytes, encoder->scratch, size);
    encoder->bytes_since_psb += size;
}

void pz_pt_encode_waiting_bits(pz_pt_encoder *encoder)
{
    if (encoder->bit_count)
        pz_pt_encode_now(encoder, &(struct pt_packet){ppt_tnt_8, .payload.tnt = {encoder->bit_count,
                                                                                 encoder->bits}});
    encoder->bits = encoder->bit_count = 0;
}

void pz_pt_encode_bit(pz_pt_encoder *encoder, bool taken)
{
    encoder->bits = encoder->bits << 1 | taken;
    if (++encoder->bit_count == SHORT_TNT_BITS)
        pz_pt_encode_waiting_bits(encoder);
}

void pz_pt_encode(pz_pt_encoder *encoder, struct pt_packet packet)
{
    pz_pt_encode_waiting_bits(encoder);
    pz_pt_encode_now(encoder, &packet);
}

void pz_pt_encode_address(pz_pt_encoder *encoder, enum pt_packet_type type, uint64_t ip)
{
    uint64_t changed = ip ^ encoder->last_ip, top = ip >> 47;
    enum pt_ip_compression form = pt_ipc_full;

    if (!ip)
        form = pt_ipc_suppressed;
    else if (changed >> 16 == 0)
        form = pt_ipc_update_16;
    else if (changed >> 32 == 0)
        form = pt_ipc_update_32;
    else if (top == 0 || top == UINT64_MAX >> 47)
        form = pt_ipc_sext_48;
    pz_pt_encode(encoder, (struct pt_packet){type, .payload.ip = {form, ip}});
    if (ip)
        encoder->last_ip = ip;
}

void pz_pt_encode_psb(pz_pt_encoder *encoder, uint64_t ip, const struct pt_packet *status,
                      size_t status_count)
{
    pz_pt_encode(encoder, (struct pt_packet){ppt_psb});
    encoder->last_ip = encoder->bytes_since_psb = 0;
    for (size_t i = 0; i < status_count; i++)
        pz_pt_encode_now(encoder, &status[i]);
    pz_pt_encode_now(
        encoder, &(struct pt_packet){ppt_mode, .payload.mode = {pt_mol_exec, .bits.exec.csl = 1}});
    if (ip)
        pz_pt_encode_address(encoder, ppt_fup, ip);
    pz_pt_encode_now(encoder, &(struct pt_packet){ppt_psbend});
}
