/* Primitives on masks, which hold one bit a subject, and on their transposes.
 *
 * A transpose holds one line of 512 bits a subject, in blocks of 64 subjects. Each block ends with
 * a spare line of zeros, which pads lists of lines and keeps blocks off the same cache sets.
 */
#ifndef TUPLESTAT_MASKS_H
#define TUPLESTAT_MASKS_H

#include <stddef.h>
#include <stdint.h>

#include "cpu.h"

enum {
    TS_LINE_WORDS = 8,
    TS_SPARE_LINE = 64 * TS_LINE_WORDS,
    TS_BLOCK_WORDS = 65 * TS_LINE_WORDS
};

/* Of a word that is not 0. */
#ifdef _MSC_VER
#include <intrin.h>
static inline int ts_lowest_bit(uint64_t word) {
    unsigned long bit;
    _BitScanForward64(&bit, word);
    return (int)bit;
}
#else
#define ts_lowest_bit __builtin_ctzll
#endif

typedef struct {
    /* In each block, transposes the eight 64 x 64 matrices that lie side by side. */
    void (*transpose)(uint64_t *blocks, size_t n_blocks);
    /* The subjects of `parent` whose binary planes spell `code`. Returns whether there are any.
     * It reads n_words of each plane, even if they lie closer together. */
    int (*select)(uint64_t *mask, const uint64_t *parent, const uint64_t *planes, size_t stride,
                  int n_planes, int code, size_t n_words);
    /* The subjects between each bound and the next. The first bound is 0. `running` is working
     * space, of one number for each word of the mask. */
    void (*count_ranges)(const uint64_t *mask, const int32_t *bounds, int n_ranges,
                         int32_t *running, int32_t *counts);
    /* Writes where each subject's line starts, and returns their number. It may write 8 more.
     * `byte_lines` is the answer for each mask of one byte, padded to 8 entries. */
    int (*list_lines)(const uint64_t *mask, int32_t start, int32_t stop,
                      const uint32_t *byte_lines, uint32_t *lines);
    /* The sum of the subjects' weights. It errs by under 2^-19 of the sum of their magnitudes, and
     * the paths need not agree on it. Each bit of the mask has a weight. */
    double (*sum_roughly)(const uint64_t *mask, const float *weights, size_t n_words);
} ts_masks;

TS_DISPATCH(ts_masks, masks)

#endif
