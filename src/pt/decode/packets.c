/* SPDX-License-Identifier: MIT */
/* Feeds a stream's pieces to libipt's packet decoder, and finds the next PSB after damage. */
#include "pt/decode/packets.h"

enum {
    PACKET_BYTES_MAX = 16,
    RELEASE_STEP_BYTES = 1 << 20
};

void pz_pt_packets_init(pz_pt_packets *packets, const pz_pt_stream *stream)
{
    *packets = (pz_pt_packets){.stream = stream};
}

void pz_pt_packets_clear(pz_pt_packets *packets)
{
    g_clear_pointer(&packets->decoder, pt_pkt_free_decoder);
}

static struct pt_packet_decoder *new_decoder(const uint8_t *bytes, uint64_t size)
{
    struct pt_config config;

    pt_config_init(&config);
    config.begin = (uint8_t *)bytes;
    config.end = config.begin + size;
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    if (!decoder || pt_pkt_sync_set(decoder, 0) < 0)
        g_error("out of memory for a packet decoder");
    return decoder;
}

static void decode_from(pz_pt_packets *packets, uint64_t at)
{
    pz_pt_packets_clear(packets);
    packets->at = at;
    packets->decoder = new_decoder(packets->piece->bytes + at, packets->piece->size - at);
}

static const pz_pt_piece *piece_after(const pz_pt_packets *packets, const pz_pt_piece *piece)
{
    const GArray *pieces = packets->stream->pieces;
    const pz_pt_piece *first = (const pz_pt_piece *)(void *)pieces->data;
    size_t index = piece ? piece - first + 1 : 0;

    return index < pieces->len ? first + index : NULL;
}

static bool enter_next_piece(pz_pt_packets *packets)
{
    const pz_pt_piece *next = piece_after(packets, packets->piece);

    if (!next)
        return false;
    if (packets->piece) {
        pz_pt_piece_release(packets->piece, packets->released, packets->piece->size);
        packets->bytes_before += packets->piece->size;
    }
    packets->piece = next;
    packets->at = packets->released = 0;
    return true;
}

/* Copies the stream from `from` in this piece, on into those that follow it. Gives the size. */
static size_t gather(const pz_pt_packets *packets, uint64_t from, uint8_t *joined, size_t room)
{
    size_t size = 0;

    for (const pz_pt_piece *piece = packets->piece; size < room; from = 0) {
        size_t part = MIN(piece->size - from, room - size);
        memcpy(joined + size, piece->bytes + from, part);
        size += part;
        piece = piece_after(packets, piece);
        if (!piece || piece->joint != PZ_PT_JOINT_SEAMLESS)
            break;
    }
    return size;
}

/* Where in this piece the next PSB starts, though it may end in another; or the piece's size. */
static uint64_t find_psb_in_piece(const pz_pt_packets *packets)
{
    const pz_pt_piece *piece = packets->piece;
    uint64_t left = piece->size - packets->at, tail = piece->size - MIN(left, PACKET_BYTES_MAX - 1);
    const uint8_t *psb = pz_pt_find_psb(piece->bytes + packets->at, left);
    uint8_t joined[2 * PACKET_BYTES_MAX];

    if (psb)
        return psb - piece->bytes;
    psb = pz_pt_find_psb(joined, gather(packets, tail, joined, sizeof joined));
    return psb ? MIN(tail + (psb - joined), piece->size) : piece->size;
}

uint64_t pz_pt_packets_skip_to_psb(pz_pt_packets *packets)
{
    uint64_t skipped = 0;

    pz_pt_packets_clear(packets);
    if (!packets->piece && !enter_next_piece(packets))
        return 0;
    do {
        uint64_t at = find_psb_in_piece(packets);
        skipped += at - packets->at;
        packets->at = at;
        if (at < packets->piece->size) {
            decode_from(packets, at);
            break;
        }
    } while (enter_next_piece(packets));
    return skipped;
}

static pz_pt_read report_loss(pz_pt_packets *packets, pz_pt_loss loss)
{
    packets->loss = loss;
    packets->skipped_bytes = pz_pt_packets_skip_to_psb(packets);
    return PZ_PT_READ_LOSS;
}

/* Decodes a packet that starts at the very end of a piece, or after it. */
static int read_across_pieces(pz_pt_packets *packets, struct pt_packet *packet)
{
    uint8_t joined[PACKET_BYTES_MAX];
    size_t size = gather(packets, packets->at, joined, sizeof joined);

    if (!size)
        return -pte_eos;

    struct pt_packet_decoder *decoder = new_decoder(joined, size);
    int length = pt_pkt_next(decoder, packet, sizeof *packet);
    pt_pkt_free_decoder(decoder);
    if (length < 0)
        return length;

    uint64_t end = packets->at + length;
    while (end > packets->piece->size) {
        end -= packets->piece->size;
        enter_next_piece(packets);
    }
    decode_from(packets, end);
    return length;
}

static pz_pt_read cross_gap(pz_pt_packets *packets)
{
    bool cut_in_packet = packets->at < packets->piece->size;

    while (enter_next_piece(packets)) {
        if (packets->piece->joint == PZ_PT_JOINT_LOST)
            return report_loss(packets, PZ_PT_LOSS_BUFFER_FULL);
        if (packets->piece->joint == PZ_PT_JOINT_FRESH)
            return report_loss(packets, PZ_PT_LOSS_SNAPSHOT);
    }
    if (cut_in_packet)
        return report_loss(packets, PZ_PT_LOSS_DAMAGE);
    packets->at = packets->piece->size;
    pz_pt_packets_clear(packets);
    return PZ_PT_READ_END;
}

static void expand_address(pz_pt_packets *packets, struct pt_packet_ip *address)
{
    uint64_t kept = 0;

    switch (address->ipc) {
    case pt_ipc_suppressed:
        address->ip = 0;
        return;
    case pt_ipc_update_16:
        kept = packets->last_ip & ~0xffffULL;
        break;
    case pt_ipc_update_32:
        kept = packets->last_ip & ~0xffffffffULL;
        break;
    case pt_ipc_update_48:
        kept = packets->last_ip & ~0xffffffffffffULL;
        break;
    case pt_ipc_sext_48:
        kept = address->ip >> 47 & 1 ? ~0xffffffffffffULL : 0;
        break;
    case pt_ipc_full:
        break;
    }
    packets->last_ip = address->ip |= kept;
}

pz_pt_read pz_pt_packets_next(pz_pt_packets *packets, struct pt_packet *packet)
{
    if (G_UNLIKELY(!packets->decoder)) {
        uint64_t skipped = pz_pt_packets_skip_to_psb(packets);
        /* A copy of a ring buffer starts anywhere; that is no damage, but it is reported. */
        if (skipped) {
            packets->loss = PZ_PT_LOSS_SNAPSHOT;
            packets->skipped_bytes = skipped;
            return PZ_PT_READ_LOSS;
        }
        if (!packets->decoder)
            return PZ_PT_READ_END;
    }

    int length = pt_pkt_next(packets->decoder, packet, sizeof *packet);
    if (G_LIKELY(length > 0))
        packets->at += length;
    else if (length == -pte_eos)
        length = read_across_pieces(packets, packet);
    if (G_UNLIKELY(length <= 0))
        return length == -pte_eos ? cross_gap(packets) : report_loss(packets, PZ_PT_LOSS_DAMAGE);

    if (packet->type >= ppt_fup && packet->type <= ppt_tip_pgd) {
        expand_address(packets, &packet->payload.ip);
    } else if (packet->type == ppt_psb) {
        packets->last_ip = 0;
        if (packets->at - packets->released > RELEASE_STEP_BYTES) {
            pz_pt_piece_release(packets->piece, packets->released, packets->at);
            packets->released = packets->at;
        }
    }
    return PZ_PT_READ_PACKET;
}
