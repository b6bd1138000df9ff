/* SPDX-License-Identifier: MIT */
/* Frame headers, checksums and compression. */
#include "wire/frame.h"

#include <lz4.h>
#include <string.h>

#include "wire/dense.h"

_Static_assert(sizeof(pz_frame_header) == PZ_FRAME_HEADER_BYTES, "the header has no padding");

#define PRIME1 0x9E3779B1U
#define PRIME2 0x85EBCA77U
#define PRIME3 0xC2B2AE3DU
#define PRIME4 0x27D4EB2FU
#define PRIME5 0x165667B1U

static uint32_t rotate(uint32_t value, unsigned bits)
{
    return value << bits | value >> (32 - bits);
}

static uint32_t load32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static uint32_t stir(uint32_t lane, const uint8_t *at)
{
    return rotate(lane + load32(at) * PRIME2, 13) * PRIME1;
}

/* Written out because libperfzone may depend on nothing but libc and LZ4, which hides its copy. */
uint32_t pz_frame_checksum(const void *data, size_t bytes)
{
    const uint8_t *at = data;
    size_t left = bytes;
    uint32_t hash = PRIME5;

    if (left >= 16) {
        uint32_t a = PRIME1 + PRIME2;
        uint32_t b = PRIME2;
        uint32_t c = 0;
        uint32_t d = 0U - PRIME1;
        for (; left >= 16; left -= 16, at += 16) {
            a = stir(a, at);
            b = stir(b, at + 4);
            c = stir(c, at + 8);
            d = stir(d, at + 12);
        }
        hash = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18);
    }
    hash += (uint32_t)bytes;
    for (; left >= 4; left -= 4, at += 4)
        hash = rotate(hash + load32(at) * PRIME3, 17) * PRIME4;
    for (; left > 0; left--, at++)
        hash = rotate(hash + *at * PRIME5, 11) * PRIME1;
    hash = (hash ^ hash >> 15) * PRIME2;
    hash = (hash ^ hash >> 13) * PRIME3;
    return hash ^ hash >> 16;
}

static uint32_t header_checksum(const pz_frame_header *header)
{
    return pz_frame_checksum(header, offsetof(pz_frame_header, header_checksum));
}

size_t pz_frame_compressor_bytes(void)
{
    return (size_t)LZ4_sizeofState();
}

static pz_frame_header header_for(uint8_t kind, uint64_t stream, uint64_t sequence, size_t bytes)
{
    pz_frame_header header = {.version = PZ_STREAM_VERSION,
                              .kind = kind,
                              .stream = stream,
                              .sequence = sequence,
                              .stored_bytes = (uint32_t)bytes,
                              .payload_bytes = (uint32_t)bytes};
    memcpy(header.magic, PZ_STREAM_MAGIC, sizeof header.magic);
    return header;
}

/* Puts the header before its payload, which is in place. */
static size_t finish(pz_frame_header header, uint8_t *out)
{
    header.stored_checksum = pz_frame_checksum(out + sizeof header, header.stored_bytes);
    header.header_checksum = header_checksum(&header);
    memcpy(out, &header, sizeof header);
    return sizeof header + header.stored_bytes;
}

size_t pz_frame_encode(uint8_t kind, uint64_t stream, uint64_t sequence, pz_bytes payload,
                       void *compressor, uint8_t *out)
{
    uint8_t *stored = out + PZ_FRAME_HEADER_BYTES;
    pz_frame_header header = header_for(kind, stream, sequence, payload.bytes);
    int packed = 0;

    if (compressor && payload.bytes > 64)
        packed = LZ4_compress_fast_extState(compressor, (const char *)payload.data, (char *)stored,
                                            (int)payload.bytes, (int)payload.bytes - 1, 1);
    if (packed > 0) {
        header.flags = PZ_FRAME_LZ4;
        header.stored_bytes = (uint32_t)packed;
    } else if (payload.bytes > 0) {
        memmove(stored, payload.data, payload.bytes);
    }
    return finish(header, out);
}

size_t pz_frame_encode_densely(uint64_t stream, uint64_t sequence, pz_bytes payload,
                               void *compressor, uint8_t *out)
{
    pz_frame_header header = header_for(PZ_FRAME_RECORDS, stream, sequence, payload.bytes);

    header.flags = PZ_FRAME_DENSE;
    header.stored_bytes = (uint32_t)pz_dense_encode(payload, compressor, out + sizeof header);
    return header.stored_bytes > 0
               ? finish(header, out)
               : pz_frame_encode(PZ_FRAME_RECORDS, stream, sequence, payload, compressor, out);
}

void pz_frame_renumber(uint8_t *frame, uint64_t stream, uint64_t sequence)
{
    pz_frame_header header;

    memcpy(&header, frame, sizeof header);
    header.stream = stream;
    header.sequence = sequence;
    header.header_checksum = header_checksum(&header);
    memcpy(frame, &header, sizeof header);
}

pz_status pz_frame_read_header(const uint8_t *data, pz_frame_header *header)
{
    memcpy(header, data, sizeof *header);
    if (memcmp(header->magic, PZ_STREAM_MAGIC, sizeof header->magic) != 0)
        return PZ_ERR_FORMAT;
    /* Before the checksum, since a later version may lay its header out differently. */
    if (header->version > PZ_STREAM_VERSION)
        return PZ_ERR_VERSION;
    if (header->header_checksum != header_checksum(header))
        return PZ_ERR_FORMAT;
    if (header->stored_bytes > PZ_FRAME_MAX_BYTES || header->payload_bytes > PZ_FRAME_MAX_BYTES)
        return PZ_ERR_LIMIT;
    if (!(header->flags & PZ_FRAME_COMPRESSED) && header->stored_bytes != header->payload_bytes)
        return PZ_ERR_FORMAT;
    return PZ_OK;
}

pz_status pz_frame_read_payload(const pz_frame_header *header, const uint8_t *stored,
                                uint8_t *scratch, pz_bytes *payload)
{
    if (pz_frame_checksum(stored, header->stored_bytes) != header->stored_checksum)
        return PZ_ERR_FORMAT;
    if (header->flags & PZ_FRAME_DENSE) {
        if (!pz_dense_decode((pz_bytes){stored, header->stored_bytes}, scratch,
                             header->payload_bytes))
            return PZ_ERR_FORMAT;
        stored = scratch;
    } else if (header->flags & PZ_FRAME_LZ4) {
        int bytes = LZ4_decompress_safe((const char *)stored, (char *)scratch,
                                        (int)header->stored_bytes, (int)header->payload_bytes);
        if (bytes != (int)header->payload_bytes)
            return PZ_ERR_FORMAT;
        stored = scratch;
    }
    *payload = (pz_bytes){stored, header->payload_bytes};
    return PZ_OK;
}

size_t pz_frame_find(pz_bytes data)
{
    size_t offset = 0;
    pz_frame_header header;

    while (offset + PZ_FRAME_HEADER_BYTES <= data.bytes &&
           (data.data[offset] != (uint8_t)PZ_STREAM_MAGIC[0] ||
            pz_frame_read_header(data.data + offset, &header) != PZ_OK))
        offset++;
    return offset;
}
