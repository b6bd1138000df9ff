/* SPDX-License-Identifier: MIT */
/*
 * Canonical Huffman codes for up to 256 symbols. Written out because libperfzone links only libc
 * and LZ4, which has no entropy coder.
 */
#ifndef PZ_WIRE_HUFFMAN_H
#define PZ_WIRE_HUFFMAN_H

#include "wire/bits.h"

enum {
    PZ_HUFFMAN_SYMBOLS = 256,
    PZ_HUFFMAN_MAX_BITS = 10
};

/** Fill in `counts`, and then call pz_huffman_put_code(). */
typedef struct pz_huffman_encoder {
    uint32_t counts[PZ_HUFFMAN_SYMBOLS];
    uint16_t codes[PZ_HUFFMAN_SYMBOLS];
    uint8_t lengths[PZ_HUFFMAN_SYMBOLS];
} pz_huffman_encoder;

/** Makes the code for the symbols that were counted, and writes its description. */
void pz_huffman_put_code(pz_huffman_encoder *code, pz_bit_writer *out);

PZ_HOT void pz_huffman_put(const pz_huffman_encoder *code, unsigned symbol, pz_bit_writer *out)
{
    pz_bits_put(out, code->codes[symbol], code->lengths[symbol]);
}

/** By the next bits: a symbol, and above it the length of its code. */
typedef struct pz_huffman_decoder {
    uint16_t entries[1 << PZ_HUFFMAN_MAX_BITS];
} pz_huffman_decoder;

/** False if the description is not that of a code. */
bool pz_huffman_get_code(pz_bit_reader *in, pz_huffman_decoder *code);

PZ_HOT unsigned pz_huffman_get(const pz_huffman_decoder *code, pz_bit_reader *in)
{
    unsigned entry = code->entries[pz_bits_peek(in) & ((1 << PZ_HUFFMAN_MAX_BITS) - 1)];
    in->position += entry / PZ_HUFFMAN_SYMBOLS;
    return entry % PZ_HUFFMAN_SYMBOLS;
}

#endif
