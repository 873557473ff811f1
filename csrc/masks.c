#include "masks.h"

#include "bitvector.h"
#include "floatvector.h"

TS_INLINE void transpose_strided(uint64_t *first, int stride, int width) {
    bits x[8];
    for (int i = 0; i < 8; i++) x[i] = bits_load(first + i * stride);
    transpose_eight(x, width);
    for (int i = 0; i < 8; i++) bits_store(first + i * stride, x[i]);
}

static void transpose(uint64_t *blocks, size_t n_blocks) {
    const int eight_lines = 8 * TS_LINE_WORDS;
    for (; n_blocks--; blocks += TS_BLOCK_WORDS)
        for (int word = 0; word < TS_LINE_WORDS; word += VECTOR_WORDS) {
            for (int i = 0; i < 8; i++)
                transpose_strided(blocks + word + i * eight_lines, TS_LINE_WORDS, 1);
            for (int i = 0; i < 8; i++)
                transpose_strided(blocks + word + i * TS_LINE_WORDS, eight_lines, 8);
        }
}

/* n_words is a multiple of TS_LINE_WORDS. */
static int select_code(uint64_t *mask, const uint64_t *parent, const uint64_t *planes,
                       size_t stride, int n_planes, int code, size_t n_words) {
    bits any = bits_repeat(0);
    for (int low = 0; low < n_planes; low += 2, parent = mask) {
        const int high = low + 1 < n_planes ? low + 1 : low;
        const bits flip_low = bits_repeat((uint64_t)(code >> low & 1) - 1);
        const bits flip_high = bits_repeat((uint64_t)(code >> high & 1) - 1);
        any = bits_repeat(0);
        for (size_t word = 0; word < n_words; word += VECTOR_WORDS) {
            bits x = bits_and(bits_xor(bits_load(planes + low * stride + word), flip_low),
                              bits_xor(bits_load(planes + high * stride + word), flip_high));
            x = bits_and(x, bits_load(parent + word));
            bits_store(mask + word, x);
            any = bits_or(any, x);
        }
    }
    return bits_any(any);
}

TS_INLINE uint64_t bits_below(int32_t subject) { return ((uint64_t)1 << (subject & 63)) - 1; }

/* Running totals first, so that no branch depends on where the bounds lie. */
static void count_ranges(const uint64_t *TS_RESTRICT mask, const int32_t *TS_RESTRICT bounds,
                         int n_ranges, int32_t *TS_RESTRICT running, int32_t *TS_RESTRICT counts) {
    const int32_t n_words = (bounds[n_ranges] >> 6) + 1;
    int32_t total = 0, before = 0;
    for (size_t line = 0; line < (size_t)n_words; line += TS_LINE_WORDS)
        for (size_t word = line; word < line + TS_LINE_WORDS; word++) {
            running[word] = total;
            total += count_ones(mask[word]);
        }
    for (size_t range = 0; range < (size_t)n_ranges; range++) {
        const uint32_t stop = (uint32_t)bounds[range + 1];
        /* Two shifts, because one of 64 is undefined. */
        const uint64_t below = mask[stop >> 6] << 1 << (~stop & 63);
        const int32_t so_far = running[stop >> 6] + count_ones(below);
        counts[range] = so_far - before;
        before = so_far;
    }
}

TS_INLINE void shift_eight(uint32_t *TS_RESTRICT to, const uint32_t *TS_RESTRICT from,
                           uint32_t by) {
    for (size_t i = 0; i < 8; i++) to[i] = from[i] + by;
}

static int list_lines(const uint64_t *mask, int32_t start, int32_t stop,
                      const uint32_t *TS_RESTRICT byte_lines, uint32_t *TS_RESTRICT lines) {
    size_t n_lines = 0;
    for (int32_t word = start >> 6; word <= stop >> 6; word++) {
        uint64_t subjects = mask[word];
        if (word == start >> 6) subjects &= ~bits_below(start);
        if (word == stop >> 6) subjects &= bits_below(stop);
        if (!subjects) continue;
        uint32_t first = (uint32_t)word * TS_BLOCK_WORDS;
        for (int byte = 0; byte < 8; byte++, subjects >>= 8, first += 8 * TS_LINE_WORDS) {
            shift_eight(lines + n_lines, byte_lines + (subjects & 255) * 8, first);
            n_lines += count_ones(subjects & 255);
        }
    }
    return (int)n_lines;
}

static double sum_roughly(const uint64_t *mask, const float *weights, size_t n_words) {
    enum { N_SUMS = 32 / VECTOR_FLOATS };
    double totals[VECTOR_FLOATS] = {0}, total = 0;
    for (size_t line = 0; line < n_words; line += TS_LINE_WORDS) {
        floats sums[N_SUMS];
        float lanes[VECTOR_FLOATS];
        for (int k = 0; k < N_SUMS; k++) sums[k] = floats_repeat(0);
        for (int half = 0; half < 2 * TS_LINE_WORDS; half++, weights += 32) {
            uint32_t subjects;
            memcpy(&subjects, (const char *)(mask + line) + 4 * half, 4);
            for (int k = 0, i = 0; k < N_SUMS; k++, i += VECTOR_FLOATS) {
                const floats chosen = floats_where_set(subjects, i, floats_load(weights + i));
                sums[k] = floats_add(sums[k], chosen);
            }
        }
        for (int k = 1; k < N_SUMS; k++) sums[0] = floats_add(sums[0], sums[k]);
        floats_store(lanes, sums[0]);
        for (int i = 0; i < VECTOR_FLOATS; i++) totals[i] += lanes[i];
    }
    for (int i = 0; i < VECTOR_FLOATS; i++) total += totals[i];
    return total;
}

const ts_masks TS_VARIANT(masks) = {transpose, select_code, count_ranges, list_lines, sum_roughly};
