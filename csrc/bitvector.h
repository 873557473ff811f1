/* The widest vector of bits on this path, and the few operations that the search needs of it. */
#ifndef TUPLESTAT_BITVECTOR_H
#define TUPLESTAT_BITVECTOR_H

#include <stdint.h>
#include <string.h>

#include "cpu.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The search reads words of bits as bytes, lowest first."
#endif

#if defined(TS_AVX512)
#include <immintrin.h>
typedef __m512i bits;
#define bits_load(from) _mm512_loadu_si512((const void *)(from))
#define bits_store(to, x) _mm512_storeu_si512((void *)(to), x)
#define bits_repeat(word) _mm512_set1_epi64((int64_t)(word))
#define bits_and _mm512_and_si512
#define bits_or _mm512_or_si512
#define bits_xor _mm512_xor_si512
#define bits_left _mm512_slli_epi64
#define bits_right _mm512_srli_epi64
#define bits_any(x) (_mm512_test_epi64_mask(x, x) != 0)
#define bits_parity(a, b, c) _mm512_ternarylogic_epi64(a, b, c, 0x96)
#define bits_majority(a, b, c) _mm512_ternarylogic_epi64(a, b, c, 0xe8)
#define count_ones(word) ((int)_mm_popcnt_u64(word))

#elif defined(TS_AVX2)
#include <immintrin.h>
typedef __m256i bits;
#define bits_load(from) _mm256_loadu_si256((const __m256i *)(from))
#define bits_store(to, x) _mm256_storeu_si256((__m256i *)(to), x)
#define bits_repeat(word) _mm256_set1_epi64x((int64_t)(word))
#define bits_and _mm256_and_si256
#define bits_not_and _mm256_andnot_si256
#define bits_or _mm256_or_si256
#define bits_xor _mm256_xor_si256
#define bits_left _mm256_slli_epi64
#define bits_right _mm256_srli_epi64
#define bits_any(x) (!_mm256_testz_si256(x, x))
#define count_ones(word) ((int)_mm_popcnt_u64(word))

#elif defined(TS_NEON)
#include <arm_neon.h>
typedef uint64x2_t bits;
#define bits_load(from) vreinterpretq_u64_u8(vld1q_u8((const uint8_t *)(from)))
#define bits_store(to, x) vst1q_u8((uint8_t *)(to), vreinterpretq_u8_u64(x))
#define bits_repeat vdupq_n_u64
#define bits_and vandq_u64
#define bits_or vorrq_u64
#define bits_xor veorq_u64
#define bits_left(x, by) vshlq_u64(x, vdupq_n_s64(by))
#define bits_right(x, by) vshlq_u64(x, vdupq_n_s64(-(by)))
#define bits_any(x) (vmaxvq_u32(vreinterpretq_u32_u64(x)) != 0)
#define bits_parity(a, b, c) veorq_u64(veorq_u64(a, b), c)
#define bits_majority(a, b, c) vbslq_u64(veorq_u64(a, b), c, a)
#define count_ones(word) ((int)vaddv_u8(vcnt_u8(vcreate_u8(word))))

#else
typedef uint64_t bits;
TS_INLINE bits bits_load(const void *from) {
    bits x;
    memcpy(&x, from, sizeof x);
    return x;
}
TS_INLINE void bits_store(void *to, bits x) { memcpy(to, &x, sizeof x); }
#define bits_repeat(word) ((bits)(word))
#define bits_and(a, b) ((a) & (b))
#define bits_not_and(a, b) (~(a) & (b))
#define bits_or(a, b) ((a) | (b))
#define bits_xor(a, b) ((a) ^ (b))
#define bits_left(x, by) ((x) << (by))
#define bits_right(x, by) ((x) >> (by))
#define bits_any(x) ((x) != 0)
TS_INLINE int count_ones(uint64_t word) {
    word -= word >> 1 & 0x5555555555555555u;
    word = (word & 0x3333333333333333u) + (word >> 2 & 0x3333333333333333u);
    return (int)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56);
}
#endif

#define VECTOR_WORDS ((int)(sizeof(bits) / 8))

/* Exchanges the high `width` bits of each field of `a` with the low ones of `b`. */
TS_INLINE void exchange_bits(bits *a, bits *b, int width) {
    const uint64_t low_halves = ~(uint64_t)0 / (((uint64_t)1 << width) + 1);
    bits change = bits_and(bits_xor(bits_right(*a, width), *b), bits_repeat(low_halves));
    *b = bits_xor(*b, change);
    *a = bits_xor(*a, bits_left(change, width));
}

/* Transposes every 8 x 8 matrix whose rows lie in x[0] to x[7] and whose entries are
 * `width` bits. */
TS_INLINE void transpose_eight(bits x[8], int width) {
    exchange_bits(x + 0, x + 1, width), exchange_bits(x + 2, x + 3, width);
    exchange_bits(x + 4, x + 5, width), exchange_bits(x + 6, x + 7, width);
    exchange_bits(x + 0, x + 2, 2 * width), exchange_bits(x + 1, x + 3, 2 * width);
    exchange_bits(x + 4, x + 6, 2 * width), exchange_bits(x + 5, x + 7, 2 * width);
    exchange_bits(x + 0, x + 4, 4 * width), exchange_bits(x + 1, x + 5, 4 * width);
    exchange_bits(x + 2, x + 6, 4 * width), exchange_bits(x + 3, x + 7, 4 * width);
}

#endif
