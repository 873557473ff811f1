/* Counts, for each bit of a line, how many lines of a list have it set. */
#ifndef TUPLESTAT_ADDERS_H
#define TUPLESTAT_ADDERS_H

#include "bitvector.h"
#include "lanes.h"

enum { LINES_PER_BYTE = 248 };

/* Two vectors of equal weight. Each add_ function adds to one binary digit of the counters, and
 * returns what is carried to the next. */
typedef struct {
    bits first, other;
} pair;

#ifdef bits_majority
TS_INLINE pair make_pair(bits a, bits b) { return (pair){a, b}; }

TS_INLINE bits add_pair(bits *digit, pair p) {
    const bits carry = bits_majority(p.first, p.other, *digit);
    *digit = bits_parity(p.first, p.other, *digit);
    return carry;
}

TS_INLINE pair add_two_pairs(bits *digit, pair p, pair q) {
    const bits carry = add_pair(digit, p);
    return make_pair(carry, add_pair(digit, q));
}
#else
/* Without three-input operations, a pair is best kept as its first vector and the difference.
 * Two adders then take eight operations, not ten. */
TS_INLINE pair make_pair(bits a, bits b) { return (pair){a, bits_xor(a, b)}; }

TS_INLINE bits add_pair(bits *digit, pair p) {
    const bits unlike = bits_or(p.other, bits_xor(p.first, *digit));
    *digit = bits_xor(*digit, p.other);
    return bits_xor(unlike, *digit);
}

TS_INLINE pair add_two_pairs(bits *digit, pair p, pair q) {
    /* The two carries are `between` flipped by p_flips and by q_flips. */
    const bits between = bits_xor(*digit, p.other);
    const bits p_flips = bits_or(p.other, bits_xor(p.first, *digit));
    const bits q_flips = bits_not_and(q.other, bits_xor(q.first, between));
    *digit = bits_xor(between, q.other);
    return (pair){bits_xor(p_flips, between), bits_xor(p_flips, q_flips)};
}
#endif

TS_INLINE bits add_one(bits *digit, bits a) {
    const bits carry = bits_and(*digit, a);
    *digit = bits_xor(*digit, a);
    return carry;
}

TS_INLINE pair add_four_lines(bits *digits, const uint64_t *tile, const uint32_t *lines) {
    return add_two_pairs(digits, make_pair(bits_load(tile + lines[0]), bits_load(tile + lines[1])),
                         make_pair(bits_load(tile + lines[2]), bits_load(tile + lines[3])));
}

TS_INLINE pair add_eight_lines(bits *digits, const uint64_t *tile, const uint32_t *lines) {
    const pair p = add_four_lines(digits, tile, lines);
    return add_two_pairs(digits + 1, p, add_four_lines(digits, tile, lines + 4));
}

/* The counters start below 16, and must end below 256. */
TS_INLINE void add_lines(bits digits[8], const uint64_t *tile, const uint32_t *lines, int n_lines) {
    const uint32_t *end = lines + n_lines;
    if (n_lines & 8) {
        const bits carry = add_pair(digits + 2, add_eight_lines(digits, tile, lines));
        digits[4] = add_one(digits + 3, carry);
        lines += 8;
    }
    for (; lines < end; lines += 16) {
        const pair p = add_eight_lines(digits, tile, lines);
        const pair eights = add_two_pairs(digits + 2, p, add_eight_lines(digits, tile, lines + 8));
        const bits carry = add_one(digits + 4, add_pair(digits + 3, eights));
        add_one(digits + 7, add_one(digits + 6, add_one(digits + 5, carry)));
    }
}

TS_INLINE void count_in_bytes(const uint64_t *tile, const uint32_t *lines, int n_lines,
                              uint8_t *bytes) {
    bits digits[8];
    for (int i = 0; i < 8; i++) digits[i] = bits_repeat(0);
    add_lines(digits, tile, lines, n_lines);
    transpose_eight(digits, 1);
    for (int i = 0; i < 8; i++) bits_store(bytes + 64 * i, digits[i]);
}

/* The counts of the first, or of both, of the two cells in the tile's lines. */
static void count_lines(const uint64_t *tile, int n_cells, const uint32_t *lines, int n_lines,
                        uint16_t counts[2][TS_LANES]) {
    uint8_t bytes[8][64];
    for (int done = 0; done == 0 || done < n_lines; done += LINES_PER_BYTE) {
        const int n = n_lines - done < LINES_PER_BYTE ? n_lines - done : LINES_PER_BYTE;
        for (int word = 0; word < 4 * n_cells; word += VECTOR_WORDS)
            count_in_bytes(tile + word, lines + done, n, bytes[0] + 8 * word);
        for (int cell = 0; cell < n_cells; cell++)
            for (int bit = 0; bit < 8; bit++) {
                uint16_t *to = counts[cell] + 32 * bit;
                const uint8_t *from = bytes[bit] + 32 * cell;
                if (done)
                    for (int i = 0; i < 32; i++) to[i] += from[i];
                else
                    for (int i = 0; i < 32; i++) to[i] = from[i];
            }
    }
}

static void count_chained(const uint64_t *tile, int n_cells, const uint32_t *entering,
                          ts_counts *TS_RESTRICT kept, ts_counts *TS_RESTRICT counts) {
    const uint32_t *leaving = past_lines(entering);
    if (entering[0]) memset(kept, 0, n_cells * sizeof *kept);
    if (leaving[1]) {
        count_lines(tile, n_cells, leaving + 2, padded(leaving[1]), counts);
        for (int cell = 0; cell < n_cells; cell++) EACH_LANE kept[cell][i] -= counts[cell][i];
    }
    if (entering[1]) {
        count_lines(tile, n_cells, entering + 2, padded(entering[1]), counts);
        for (int cell = 0; cell < n_cells; cell++) EACH_LANE kept[cell][i] += counts[cell][i];
    }
    for (int cell = 0; cell < n_cells; cell++) EACH_LANE counts[cell][i] = kept[cell][i];
}

/* A chained list must be counted just once a visit. Its place counts from `kept`. */
TS_INLINE void count_list(const uint64_t *tile, int n_cells, const uint32_t *list, ts_counts *kept,
                          ts_counts *counts) {
    if (list[0] & TS_CHAINED)
        count_chained(tile, n_cells, list + 3, kept + list[2], counts);
    else
        count_lines(tile, n_cells, list + 2, padded(list[1]), counts);
}

#endif
