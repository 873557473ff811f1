/* The widest vector of floats on this path, for the loops that compilers vectorise poorly. */
#ifndef TUPLESTAT_FLOATVECTOR_H
#define TUPLESTAT_FLOATVECTOR_H

#include <stdint.h>

#include "cpu.h"

#if defined(TS_AVX512)
#include <immintrin.h>
typedef __m512 floats;
#define floats_load _mm512_loadu_ps
#define floats_store _mm512_storeu_ps
#define floats_repeat _mm512_set1_ps
#define floats_add _mm512_add_ps
#define floats_subtract _mm512_sub_ps
#define floats_multiply _mm512_mul_ps
#define floats_divide _mm512_div_ps
#define floats_larger _mm512_max_ps
#define floats_smaller _mm512_min_ps
#define floats_not_less(a, b) ((unsigned)_mm512_cmp_ps_mask(a, b, _CMP_NLT_UQ)) /* a bit a lane */
#define floats_where_less(a, b, x) _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), x)
#define floats_where_set(word, first, x) _mm512_maskz_mov_ps((__mmask16)((word) >> (first)), x)
#define floats_from_counts(from) \
    _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)(from))))

#elif defined(TS_AVX2)
#include <immintrin.h>
typedef __m256 floats;
#define floats_load _mm256_loadu_ps
#define floats_store _mm256_storeu_ps
#define floats_repeat _mm256_set1_ps
#define floats_add _mm256_add_ps
#define floats_subtract _mm256_sub_ps
#define floats_multiply _mm256_mul_ps
#define floats_divide _mm256_div_ps
#define floats_larger _mm256_max_ps
#define floats_smaller _mm256_min_ps
#define floats_not_less(a, b) ((unsigned)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NLT_UQ)))
#define floats_where_less(a, b, x) _mm256_and_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ), x)
TS_INLINE floats floats_where_set(uint32_t word, int first, floats x) {
    const __m256i lane_bits =
        _mm256_slli_epi32(_mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128), first);
    const __m256i set = _mm256_and_si256(_mm256_set1_epi32((int32_t)word), lane_bits);
    return _mm256_and_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(set, lane_bits)), x);
}
#define floats_from_counts(from) \
    _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(from))))

#elif defined(TS_NEON)
#include <arm_neon.h>
typedef float32x4_t floats;
#define floats_load vld1q_f32
#define floats_store vst1q_f32
#define floats_repeat vdupq_n_f32
#define floats_add vaddq_f32
#define floats_subtract vsubq_f32
#define floats_multiply vmulq_f32
#define floats_divide vdivq_f32
#define floats_larger vmaxq_f32
#define floats_smaller vminq_f32
static const uint32_t LANE_BITS[4] = {1, 2, 4, 8};
#define floats_not_less(a, b) vaddvq_u32(vbicq_u32(vld1q_u32(LANE_BITS), vcltq_f32(a, b)))
#define floats_where_set(word, first, x) \
    vbslq_f32(vtstq_u32(vdupq_n_u32((word) >> (first)), vld1q_u32(LANE_BITS)), x, vdupq_n_f32(0))
#define floats_where_less(a, b, x) vbslq_f32(vcltq_f32(a, b), x, vdupq_n_f32(0))
#define floats_from_counts(from) vcvtq_f32_u32(vmovl_u16(vld1_u16(from)))

#else
/* Four at a time, which compilers map to whatever vectors every CPU of the target has. */
typedef struct {
    float at[4];
} floats;
#define FOUR_FLOATS(name, parameters, value)        \
    TS_INLINE floats name parameters {              \
        floats result;                              \
        for (int i = 0; i < 4; i++) result.at[i] = value; \
        return result;                              \
    }
FOUR_FLOATS(floats_load, (const float *from), from[i])
FOUR_FLOATS(floats_repeat, (float x), x)
FOUR_FLOATS(floats_add, (floats a, floats b), a.at[i] + b.at[i])
FOUR_FLOATS(floats_subtract, (floats a, floats b), a.at[i] - b.at[i])
FOUR_FLOATS(floats_multiply, (floats a, floats b), a.at[i] * b.at[i])
FOUR_FLOATS(floats_divide, (floats a, floats b), a.at[i] / b.at[i])
FOUR_FLOATS(floats_smaller, (floats a, floats b), a.at[i] < b.at[i] ? a.at[i] : b.at[i])
FOUR_FLOATS(floats_larger, (floats a, floats b), a.at[i] > b.at[i] ? a.at[i] : b.at[i])
FOUR_FLOATS(floats_where_less, (floats a, floats b, floats x), a.at[i] < b.at[i] ? x.at[i] : 0)
FOUR_FLOATS(floats_where_set, (uint32_t word, int first, floats x),
            x.at[i] * (float)((word >> first & 1u << i) != 0))
FOUR_FLOATS(floats_from_counts, (const uint16_t *from), from[i])
TS_INLINE void floats_store(float *to, floats x) {
    for (int i = 0; i < 4; i++) to[i] = x.at[i];
}
TS_INLINE unsigned floats_not_less(floats a, floats b) {
    unsigned lanes = 0;
    for (int i = 0; i < 4; i++) lanes |= (unsigned)!(a.at[i] < b.at[i]) << i;
    return lanes;
}
#endif

#define VECTOR_FLOATS ((int)(sizeof(floats) / 4))

#endif
