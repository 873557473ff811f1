/* Sums, for each bit of a line, the whole-number weights of the subjects that have it set.
 *
 * A weight is written in the binary digits 1, 0 and -1, of which two or three are not 0. The
 * subjects with a 1 at one place make a list, which enters the counters at that place.
 */
#ifndef TUPLESTAT_DIGIT_SUMS_H
#define TUPLESTAT_DIGIT_SUMS_H

#include "adders.h"
#include "lanes.h"

/* Sums fit in 31 bits, and the counters of a list reach 8 places past its own. */
enum { PLACES = 40, LINES_A_ROUND = 240 };

TS_INLINE int place_of(const uint32_t *list) { return list[0] & 31; }

TS_INLINE int bit_length(uint32_t x) {
    int length = 0;
    for (int shift = 16; shift; shift /= 2)
        if (x >> shift) x >>= shift, length += shift;
    return length + (int)x;
}

/* No sum will pass `most`, in units of the first counter. */
TS_INLINE void add_at_place(bits *counters, uint32_t most, const uint64_t *tile,
                            const uint32_t *lines, int n_lines) {
    for (int done = 0; done < n_lines; done += LINES_A_ROUND) {
        bits digits[8], carry = bits_repeat(0);
        for (int i = 0; i < 4; i++) digits[i] = counters[i], digits[4 + i] = carry;
        add_lines(digits, tile, lines + done,
                  n_lines - done < LINES_A_ROUND ? n_lines - done : LINES_A_ROUND);
        for (int i = 0; i < 4; i++) counters[i] = digits[i];
        for (int i = 4; i < 8; i++) carry = add_pair(counters + i, make_pair(digits[i], carry));
        for (int i = 8; i < 32 && most >> i; i++) carry = add_one(counters + i, carry);
    }
}

TS_INLINE void widen(uint8_t bytes[4][8][64], int n_bytes, int cell, float *TS_RESTRICT sums) {
    for (int bit = 0; bit < 8; bit++)
        for (int i = 0; i < 32; i++) {
            int32_t sum = (int8_t)bytes[n_bytes - 1][bit][32 * cell + i];
            for (int byte = n_bytes - 2; byte >= 0; byte--)
                sum = 256 * sum + bytes[byte][bit][32 * cell + i];
            sums[32 * bit + i] = (float)sum;
        }
}

/* The sums of the first, or of both, of the two cells in the tile's lines. The lists come by
 * place, the lowest first. Returns the sum of all their subjects' weights. */
static float sum_digits(const uint64_t *tile, int n_cells, const uint32_t *first, int n_lists,
                        ts_lanes *sums) {
    uint32_t totals[2] = {0, 0};
    const uint32_t *list = first;
    for (int k = 0; k < n_lists; k++, list = next_list(list))
        totals[(list[0] & TS_NEGATIVE) != 0] += list[1] << place_of(list);
    const int length = bit_length(totals[0] | totals[1]);
    const int n_bytes = length < 16 ? 2 : length / 8 + 1;

    uint8_t bytes[4][8][64];
    for (int word = 0; word < 4 * n_cells; word += VECTOR_WORDS) {
        bits counters[2][PLACES];
        uint32_t most[2] = {0, 0};
        for (int i = 0; i < 8 * n_bytes + 8; i++) counters[0][i] = counters[1][i] = bits_repeat(0);
        list = first;
        for (int k = 0; k < n_lists; k++, list = next_list(list)) {
            const int side = (list[0] & TS_NEGATIVE) != 0, place = place_of(list);
            most[side] += list[1] << place;
            add_at_place(counters[side] + place, most[side] >> place, tile + word, list + 2,
                         padded(list[1]));
        }
        const bits ones = bits_repeat(~(uint64_t)0);
        bits carry = ones; /* a - b is a + ~b + 1 */
        for (int byte = 0; byte < n_bytes; byte++) {
            bits digits[8];
            for (int i = 0; i < 8; i++) {
                digits[i] = counters[0][8 * byte + i];
                const bits negated = bits_xor(counters[1][8 * byte + i], ones);
                carry = add_pair(digits + i, make_pair(negated, carry));
            }
            transpose_eight(digits, 1);
            for (int i = 0; i < 8; i++) bits_store(bytes[byte][i] + 8 * word, digits[i]);
        }
    }
    for (int cell = 0; cell < n_cells; cell++) {
        if (n_bytes == 2) widen(bytes, 2, cell, sums[cell]);
        if (n_bytes == 3) widen(bytes, 3, cell, sums[cell]);
        if (n_bytes == 4) widen(bytes, 4, cell, sums[cell]);
    }
    return (float)((int32_t)totals[0] - (int32_t)totals[1]);
}

#endif
