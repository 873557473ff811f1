/* Plain loops over bytes, shaped so that compilers turn them into vector code. */
#include "pack.h"

#include <string.h>

#define OTHER 4

typedef void (*coder)(const void *calls, ptrdiff_t count, const void *known, uint8_t *codes);

#define DEFINE_CODER(type)                                                                  \
    static void code_##type(const void *source, ptrdiff_t count, const void *values,        \
                            uint8_t *TS_RESTRICT codes) {                                   \
        const type *TS_RESTRICT calls = source, *known = values;                            \
        const type missing = known[0], one = known[1], two = known[2], three = known[3];    \
        for (ptrdiff_t i = 0; i < count; i++) {                                             \
            const type call = calls[i];                                                     \
            type code = OTHER;                                                              \
            code = ((call == missing) | (call != call)) ? 0 : code;                         \
            code = call == three ? 3 : code;                                                \
            code = call == two ? 2 : code;                                                  \
            code = call == one ? 1 : code;                                                  \
            codes[i] = (uint8_t)(int32_t)code;                                              \
        }                                                                                   \
    }

DEFINE_CODER(int8_t)
DEFINE_CODER(int16_t)
DEFINE_CODER(int32_t)
DEFINE_CODER(int64_t)
DEFINE_CODER(float)
DEFINE_CODER(double)

static const coder CODERS[TS_N_TYPES] = {code_int8_t,  code_int16_t, code_int32_t,
                                         code_int64_t, code_float,   code_double};
static const ptrdiff_t SIZES[TS_N_TYPES] = {1, 2, 4, 8, 4, 8};
static const uint64_t LOW_BITS = 0x0101010101010101u;

TS_INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

/* The lowest bit of each of eight bytes, as one byte. */
TS_INLINE uint64_t gather_bits(uint64_t bytes) {
    return (bytes & LOW_BITS) * 0x0102040810204080u >> 56;
}

static void by_factor(int type, const char *calls, ptrdiff_t stride, ptrdiff_t n_subjects,
                      ptrdiff_t n_factors, const void *known, uint64_t *planes, uint8_t *other,
                      uint64_t *scratch) {
    const ptrdiff_t n_words = (n_subjects + 63) / 64;
    for (ptrdiff_t j = 0; j < n_factors; j++) {
        uint64_t *low = planes + 2 * j * n_words, *high = low + n_words, seen = 0;
        for (ptrdiff_t first = 0; first < n_subjects; first += TS_PACK_TILE) {
            const ptrdiff_t count = least(TS_PACK_TILE, n_subjects - first);
            CODERS[type](calls + j * stride + first * SIZES[type], count, known,
                         (uint8_t *)scratch);
            memset((uint8_t *)scratch + count, 0, 64);
            for (const uint64_t *codes = scratch; codes < scratch + (count + 7) / 8; codes += 8) {
                uint64_t low_word = 0, high_word = 0;
                for (int byte = 0; byte < 8; byte++) {
                    seen |= codes[byte];
                    low_word |= gather_bits(codes[byte]) << 8 * byte;
                    high_word |= gather_bits(codes[byte] >> 1) << 8 * byte;
                }
                *low++ = low_word;
                *high++ = high_word;
            }
        }
        other[j] = (seen & LOW_BITS * OTHER) != 0;
    }
}

/* One word of each plane of `width` factors, from `count` subjects, at most 64. */
static void pack_word(int type, const char *calls, ptrdiff_t stride, ptrdiff_t count,
                      ptrdiff_t width, const void *known, uint64_t *TS_RESTRICT low,
                      uint64_t *TS_RESTRICT high, uint8_t *TS_RESTRICT other) {
    /* Words of eight factors: shifting them moves no bit out of its byte. */
    uint64_t codes[TS_PACK_TILE / 8], seen[TS_PACK_TILE / 8];
    uint64_t lows[8][TS_PACK_TILE / 8], highs[8][TS_PACK_TILE / 8];
    const ptrdiff_t n_groups = (width + 7) / 8;
    codes[n_groups - 1] = 0;
    memset(seen, 0, n_groups * 8);
    for (int byte = 0; byte < 8; byte++) {
        memset(lows[byte], 0, n_groups * 8);
        memset(highs[byte], 0, n_groups * 8);
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        CODERS[type](calls + i * stride, width, known, (uint8_t *)codes);
        for (ptrdiff_t g = 0; g < n_groups; g++) {
            seen[g] |= codes[g];
            lows[i / 8][g] |= (codes[g] & LOW_BITS) << i % 8;
            highs[i / 8][g] |= (codes[g] >> 1 & LOW_BITS) << i % 8;
        }
    }
    for (ptrdiff_t j = 0; j < width; j++) {
        other[j] |= ((const uint8_t *)seen)[j] / OTHER;
        for (int byte = 0; byte < 8; byte++) {
            ((uint8_t *)low)[8 * j + byte] = ((const uint8_t *)lows[byte])[j];
            ((uint8_t *)high)[8 * j + byte] = ((const uint8_t *)highs[byte])[j];
        }
    }
}

static void by_subject(int type, const char *calls, ptrdiff_t stride, ptrdiff_t n_subjects,
                       ptrdiff_t n_factors, const void *known, uint64_t *planes, uint8_t *other,
                       uint64_t *scratch) {
    const ptrdiff_t n_words = (n_subjects + 63) / 64;
    memset(other, 0, n_factors);
    for (ptrdiff_t first = 0; first < n_factors; first += TS_PACK_TILE) {
        const ptrdiff_t width = least(TS_PACK_TILE, n_factors - first);
        /* Words wait in scratch until they fill a cache line of their plane. */
        for (ptrdiff_t word = 0; word < n_words; word += TS_PACK_WORDS) {
            const ptrdiff_t depth = least(TS_PACK_WORDS, n_words - word);
            for (ptrdiff_t w = 0; w < depth; w++) {
                const ptrdiff_t subject = 64 * (word + w);
                pack_word(type, calls + subject * stride + first * SIZES[type], stride,
                          least(64, n_subjects - subject), width, known, scratch + w * width,
                          scratch + (depth + w) * width, other + first);
            }
            for (ptrdiff_t j = 0; j < width; j++) {
                uint64_t *low = planes + 2 * (first + j) * n_words + word;
                for (ptrdiff_t w = 0; w < depth; w++) {
                    low[w] = scratch[w * width + j];
                    low[n_words + w] = scratch[(depth + w) * width + j];
                }
            }
        }
    }
}

/* Compilers know this idiom, and use the popcount instruction where there is one. */
TS_INLINE int32_t count_bits(uint64_t x) {
    x -= x >> 1 & 0x5555555555555555u;
    x = (x & 0x3333333333333333u) + (x >> 2 & 0x3333333333333333u);
    return (int32_t)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fu) * LOW_BITS >> 56);
}

static void count(const uint64_t *planes, int n_planes, int n_levels, const uint64_t *mask,
                  ptrdiff_t n_words, int32_t *counts) {
    if (n_levels == 3) {
        int32_t low = 0, high = 0, both = 0;
        for (ptrdiff_t w = 0; w < n_words; w++) {
            const uint64_t a = planes[w] & mask[w], b = planes[n_words + w] & mask[w];
            low += count_bits(a);
            high += count_bits(b);
            both += count_bits(a & b);
        }
        counts[1] += low - both;
        counts[2] += high - both;
        counts[3] += both;
        return;
    }
    for (int code = 1; code <= n_levels; code++) {
        for (ptrdiff_t w = 0; w < n_words; w++) {
            uint64_t members = mask[w];
            for (int bit = 0; bit < n_planes; bit++)
                members &= planes[bit * n_words + w] ^ ((uint64_t)(code >> bit & 1) - 1);
            counts[code] += count_bits(members);
        }
    }
}

const ts_packer TS_VARIANT(packer) = {by_subject, by_factor, count};
