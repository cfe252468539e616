// Integer, dot-product and conversion instructions.
#include <cmath>

#include "device.h"

namespace {

template <int Bits> int field(u32 packed, int index, bool is_signed) {
    u32 top = packed << (32 - Bits * (index + 1));
    return is_signed ? int(top) >> (32 - Bits) : int(top >> (32 - Bits));
}

template <int Bits> u32 dot(u32 a, bool a_signed, u32 b, bool b_signed, int64_t sum, bool clamp, bool is_signed) {
    for (int i = 0; i < 32 / Bits; i++) sum += int64_t(field<Bits>(a, i, a_signed)) * field<Bits>(b, i, b_signed);
    int64_t lowest = is_signed ? INT32_MIN : 0, highest = is_signed ? INT32_MAX : UINT32_MAX;
    return !clamp ? sum : sum < lowest ? lowest : sum > highest ? highest : sum;
}

// E4M3 has 3 bits of mantissa and E5M2 has 2. FNUZ has a bias one higher, no infinity, and its only NaN at 0x80.
template <int Mantissa> struct Float8 {
    static int bias() { return (Mantissa == 3 ? 7 : 15) + __ws_id(Fnuz); }
    static u32 largest() { return __ws_id(Fnuz) ? 0x7f : Mantissa == 3 ? 0x7e : 0x7b; }

    static float decode(u32 byte) {
        u32 magnitude = byte & 0x7f, exponent = magnitude >> Mantissa, fraction = byte & ((1 << Mantissa) - 1);
        if (__ws_id(Fnuz) && (byte & 0xff) == 0x80) return NAN;
        float value = magnitude > largest() ? (magnitude == 0x7c ? INFINITY : NAN)
                      : exponent            ? ldexpf(fraction | 1 << Mantissa, exponent - bias() - Mantissa)
                                            : ldexpf(fraction, 1 - bias() - Mantissa);
        return byte & 0x80 ? -value : value;
    }

    static u32 encode(float x) {
        u32 sign = std::signbit(x) ? 0x80 : 0, overflow = __ws_id(Fnuz) ? 0x80 : sign | (largest() + 1);
        if (!std::isfinite(x)) return std::isnan(x) && !__ws_id(Fnuz) ? sign | 0x7f : overflow;
        int exponent = x == 0 || ilogbf(x) < 1 - bias() ? 1 - bias() : ilogbf(x);
        u32 magnitude = ((exponent + bias() - 1) << Mantissa) + u32(rintf(ldexpf(fabsf(x), Mantissa - exponent)));
        return magnitude > largest() ? overflow : magnitude || !__ws_id(Fnuz) ? sign | magnitude : 0;
    }

    static u32 pack(float low, float high, u32 old, bool upper) {
        u32 pair = encode(low) | encode(high) << 8;
        return upper ? (old & 0xffff) | pair << 16 : (old & 0xffff0000) | pair;
    }
};

// Rounds to nearest, then steps back if that went the wrong way. `toward` is 1, -1, or 0 for zero.
template <class To, class Bits> To round_toward(long double exact, int toward) {
    To nearest = To(exact);
    long double error = (long double)nearest - exact;
    if (toward == 0) toward = exact < 0 ? 1 : -1;
    if (!(error * toward < 0)) return nearest;
    Bits bits = __builtin_bit_cast(Bits, nearest);
    return __builtin_bit_cast(To, Bits((toward > 0) == (exact > 0) ? bits + 1 : bits - 1));
}

}  // namespace

extern "C" {

#define DOT(count, bits)                                                                                               \
    u32 amdgcn_sdot##count(u32 a, u32 b, int c, bool clamp) { return dot<bits>(a, true, b, true, c, clamp, true); }    \
    u32 amdgcn_udot##count(u32 a, u32 b, u32 c, bool clamp) { return dot<bits>(a, false, b, false, c, clamp, false); } \
    u32 __ockl_sdot##count(u32 a, u32 b, int c, bool clamp) { return amdgcn_sdot##count(a, b, c, clamp); }             \
    u32 __ockl_udot##count(u32 a, u32 b, u32 c, bool clamp) { return amdgcn_udot##count(a, b, c, clamp); }             \
    u32 amdgcn_sudot##count(bool a_signed, u32 a, bool b_signed, u32 b, int c, bool clamp) {                           \
        return dot<bits>(a, a_signed, b, b_signed, c, clamp, true);                                                    \
    }
DOT(2, 16)
DOT(4, 8)
DOT(8, 4)
float amdgcn_fdot2(f16x2 a, f16x2 b, float c, bool clamp) {
    float sum = double(a.x) * double(b.x) + double(a.y) * double(b.y) + c;
    return clamp ? fminf(fmaxf(sum, 0), 1) : sum;
}
float __ockl_fdot2(f16x2 a, f16x2 b, float c, bool clamp) { return amdgcn_fdot2(a, b, c, clamp); }

u32 __ockl_mul24_i32(u32 a, u32 b) { return int64_t(field<24>(a, 0, true)) * field<24>(b, 0, true); }
u32 __ockl_mul24_u32(u32 a, u32 b) { return (a & 0xffffff) * (b & 0xffffff); }
u32 __ockl_mul_hi_i32(int a, int b) { return int64_t(a) * b >> 32; }
u32 __ockl_mul_hi_u32(u32 a, u32 b) { return u64(a) * b >> 32; }
u32 __ockl_sadd_u32(u32 a, u32 b, u32 c) { return (a < b ? b - a : a - b) + c; }
u32 __ockl_clz_u32(u32 x) { return x ? __builtin_clz(x) : 32; }
u64 __ockl_clz_u64(u64 x) { return x ? __builtin_clzll(x) : 64; }
u32 __ockl_clz_u16(uint16_t x) { return __ockl_clz_u32(x) - 16; }
u32 __ockl_clz_u8(u8 x) { return __ockl_clz_u32(x) - 24; }
u32 amdgcn_alignbyte(u32 high, u32 low, u32 count) { return (u64(high) << 32 | low) >> 8 * (count & 3); }
u32 amdgcn_ubfe_i32(u32 x, u32 start, u32 width) { return x >> (start & 31) & ((1u << (width & 31)) - 1); }
u32 amdgcn_sbfe_i32(int x, u32 start, u32 width) {
    return width & 31 ? int(u32(x >> (start & 31)) << (32 - (width & 31))) >> (32 - (width & 31)) : 0;
}
u32 amdgcn_perm(u32 high, u32 low, u32 selectors) {
    u64 bytes = u64(high) << 32 | low;
    u32 result = 0;
    for (int i = 0; i < 4; i++) {
        u32 pick = selectors >> 8 * i & 255;
        u32 byte = pick < 8     ? bytes >> 8 * pick
                   : pick < 12  ? -(bytes >> (16 * (pick - 8) + 15) & 1)
                   : pick == 12 ? 0
                                : 255;
        result |= (byte & 255) << 8 * i;
    }
    return result;
}

using f32x2 = float __attribute__((ext_vector_type(2)));
#define FLOAT8(name, mantissa)                                                                                   \
    float amdgcn_cvt_f32_##name(u32 packed, u32 index) { return Float8<mantissa>::decode(packed >> 8 * index); } \
    f32x2 amdgcn_cvt_pk_f32_##name(u32 packed, bool upper) {                                                     \
        return {amdgcn_cvt_f32_##name(packed, 2 * upper), amdgcn_cvt_f32_##name(packed, 2 * upper + 1)};         \
    }                                                                                                            \
    u32 amdgcn_cvt_pk_##name##_f32(float low, float high, u32 old, bool upper) {                                 \
        return Float8<mantissa>::pack(low, high, old, upper);                                                    \
    }
FLOAT8(fp8, 3)
FLOAT8(bf8, 2)

#define DIRECTED(to, from, To, Bits, From)                                           \
    To __ocml_cvtrtn_##to##_##from(From x) { return round_toward<To, Bits>(x, -1); } \
    To __ocml_cvtrtp_##to##_##from(From x) { return round_toward<To, Bits>(x, 1); }  \
    To __ocml_cvtrtz_##to##_##from(From x) { return round_toward<To, Bits>(x, 0); }
DIRECTED(f16, f32, f16, uint16_t, float)
DIRECTED(f32, f64, float, u32, double)
DIRECTED(f32, s32, float, u32, int)
DIRECTED(f32, u32, float, u32, u32)
DIRECTED(f32, s64, float, u32, int64_t)
DIRECTED(f32, u64, float, u32, u64)
DIRECTED(f64, s64, double, u64, int64_t)
DIRECTED(f64, u64, double, u64, u64)
f16x2 amdgcn_cvt_pkrtz(float a, float b) { return {__ocml_cvtrtz_f16_f32(a), __ocml_cvtrtz_f16_f32(b)}; }
}
