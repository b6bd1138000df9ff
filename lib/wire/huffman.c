/* SPDX-License-Identifier: MIT */
/* Making a Huffman code from counts, and its description: the length of each symbol's code. */
#include "wire/huffman.h"

enum {
    SYMBOLS = PZ_HUFFMAN_SYMBOLS,
    MAX_BITS = PZ_HUFFMAN_MAX_BITS,
    END_BITS = 9,
    LENGTH_BITS = 4
};

/* The symbols that occur, the rarest first. Gives how many there are. */
static unsigned sort_symbols(const uint32_t *counts, uint8_t *sorted)
{
    unsigned used = 0;

    for (unsigned symbol = 0; symbol < SYMBOLS; symbol++) {
        if (counts[symbol] == 0)
            continue;
        unsigned at = used++;
        for (; at > 0 && counts[sorted[at - 1]] > counts[symbol]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = (uint8_t)symbol;
    }
    return used;
}

/*
 * Joins the two lightest nodes until one is left. Joined nodes come out in order of weight, so the
 * lightest is always the next leaf or the next of those. No leaf weighs less than `least`.
 * False if a code is too long.
 */
static bool find_lengths(pz_huffman_encoder *code, const uint8_t *sorted, unsigned used,
                         uint32_t least)
{
    uint32_t weights[SYMBOLS];
    uint8_t leaf_parents[SYMBOLS], parents[SYMBOLS], depths[SYMBOLS];
    unsigned leaf = 0, joined = 0, root = used - 2;

    for (unsigned made = 0; made <= root; made++) {
        weights[made] = 0;
        for (int child = 0; child < 2; child++) {
            uint32_t weight = leaf < used ? code->counts[sorted[leaf]] : UINT32_MAX;
            weight = weight < least ? least : weight;
            if (joined == made || weight <= weights[joined]) {
                weights[made] += weight;
                leaf_parents[leaf++] = (uint8_t)made;
            } else {
                weights[made] += weights[joined];
                parents[joined++] = (uint8_t)made;
            }
        }
    }
    depths[root] = 1;
    for (unsigned node = root; node-- > 0;) {
        depths[node] = (uint8_t)(depths[parents[node]] + 1);
        if (depths[node] > MAX_BITS)
            return false;
    }
    for (unsigned i = 0; i < leaf; i++)
        code->lengths[sorted[i]] = depths[leaf_parents[i]];
    return true;
}

static uint16_t reversed(unsigned bits, unsigned count)
{
    unsigned result = 0;
    for (; count > 0; count--, bits >>= 1)
        result = result << 1 | (bits & 1);
    return (uint16_t)result;
}

/* Codes count up, shorter ones first, and are written from their top bit. False if they run out. */
static bool assign_codes(const uint8_t *lengths, unsigned end, uint16_t *codes)
{
    unsigned counts[MAX_BITS + 1] = {0}, next[MAX_BITS + 1] = {0};

    for (unsigned symbol = 0; symbol < end; symbol++)
        counts[lengths[symbol]]++;
    for (unsigned length = 1; length < MAX_BITS; length++)
        next[length + 1] = 2 * (next[length] + counts[length]);
    if (next[MAX_BITS] + counts[MAX_BITS] > 1 << MAX_BITS)
        return false;
    for (unsigned symbol = 0; symbol < end; symbol++)
        codes[symbol] = reversed(next[lengths[symbol]]++, lengths[symbol]);
    return true;
}

void pz_huffman_put_code(pz_huffman_encoder *code, pz_bit_writer *out)
{
    uint8_t sorted[SYMBOLS];
    unsigned used = sort_symbols(code->counts, sorted), end = SYMBOLS;

    memset(code->lengths, 0, sizeof code->lengths);
    if (used == 1)
        code->lengths[sorted[0]] = 1;
    for (uint32_t least = 1; used > 1 && !find_lengths(code, sorted, used, least);)
        least *= 2;
    while (end > 0 && code->lengths[end - 1] == 0)
        end--;
    assign_codes(code->lengths, end, code->codes);

    pz_bits_put(out, end, END_BITS);
    for (unsigned symbol = 0; symbol < end; symbol++) {
        unsigned length = code->lengths[symbol];
        pz_bits_put(out, length << 1 | (length > 0), length > 0 ? 1 + LENGTH_BITS : 1);
    }
}

bool pz_huffman_get_code(pz_bit_reader *in, pz_huffman_decoder *code)
{
    uint8_t lengths[SYMBOLS] = {0};
    uint16_t codes[SYMBOLS];
    unsigned end = (unsigned)pz_bits_get(in, END_BITS);

    if (end > SYMBOLS)
        return false;
    for (unsigned symbol = 0; symbol < end; symbol++) {
        lengths[symbol] = (uint8_t)(pz_bits_get(in, 1) ? pz_bits_get(in, LENGTH_BITS) : 0);
        if (lengths[symbol] > MAX_BITS)
            return false;
    }
    if (!assign_codes(lengths, end, codes))
        return false;

    memset(code, 0, sizeof *code);
    for (unsigned symbol = 0; symbol < end; symbol++) {
        unsigned length = lengths[symbol];
        for (unsigned bits = codes[symbol]; length > 0 && bits < 1 << MAX_BITS; bits += 1 << length)
            code->entries[bits] = (uint16_t)(length * SYMBOLS + symbol);
    }
    return true;
}
