/* Which CPU paths this processor and its operating system can run. */
#ifndef TUPLESTAT_DETECT_H
#define TUPLESTAT_DETECT_H

#include "cpu.h"

#if defined(TS_X86) && defined(_MSC_VER)
#include <immintrin.h>
#include <intrin.h>

static int ts_x86_supports(int path) {
    int basic[4], extended[4];
    __cpuid(basic, 0);
    if (basic[0] < 7) return 0;
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    const unsigned popcnt_osxsave = 1u << 23 | 1u << 27;
    if (((unsigned)basic[2] & popcnt_osxsave) != popcnt_osxsave) return 0;
    /* /arch:AVX2 may emit BMI and BMI2; /arch:AVX512 may emit F, DQ, CD, BW and VL. */
    unsigned features = 1u << 3 | 1u << 5 | 1u << 8, saved_registers = 0x06;
    if (path == TS_PATH_AVX512) {
        features |= 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
        saved_registers = 0xe6;
    }
    return ((unsigned)extended[1] & features) == features &&
           (_xgetbv(0) & saved_registers) == saved_registers;
}
#elif defined(TS_X86)
#ifdef __APPLE__
#include <stdio.h>
#include <sys/utsname.h>

/* Before macOS 12.2, which is Darwin 21.3, a signal can corrupt AVX-512's mask registers. */
static int ts_keeps_mask_registers(void) {
    struct utsname system;
    int major, minor;
    if (uname(&system) != 0 || sscanf(system.release, "%d.%d", &major, &minor) != 2) return 0;
    return major > 21 || (major == 21 && minor >= 3);
}
#else
static int ts_keeps_mask_registers(void) { return 1; }
#endif

static int ts_x86_supports(int path) {
    __builtin_cpu_init();
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
               __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    if (path == TS_PATH_AVX2) return avx2;
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           ts_keeps_mask_registers();
}
#endif

static int ts_cpu_supports(int path) {
#if defined(TS_X86)
    if (path == TS_PATH_AVX2 || path == TS_PATH_AVX512) return ts_x86_supports(path);
#elif defined(TS_ARM)
    if (path == TS_PATH_NEON) return 1;
#endif
    return path == TS_PATH_PORTABLE;
}

#endif
