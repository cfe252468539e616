// The PTX instructions that translated inline assembly calls. PTX registers have a size but no type, so values move
// between C++ types by their bits.
#pragma once
#include <hip/hip_runtime.h>

#include <limits>
#include <type_traits>

#include "compat_warp.h"

namespace wavesmith::ptx {

using pred = bool;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long long;
using b8 = u8;
using b16 = u16;
using b32 = u32;
using b64 = u64;
using f16 = _Float16;
using f32 = float;
using f64 = double;
using f16x2 = f16 __attribute__((ext_vector_type(2)));

template <class T> constexpr bool is_whole = std::is_integral<T>::value || std::is_enum<T>::value;
template <class T> constexpr bool is_wide_float = std::is_same<T, float>::value || std::is_same<T, double>::value;

template <class To, class From> WAVESMITH_WARP To as(From value) {
    if constexpr ((is_whole<To> && is_whole<From>) || (is_wide_float<To> && is_wide_float<From>)) {
        return To(value);
    } else {
        unsigned char bytes[sizeof(To) > sizeof(From) ? sizeof(To) : sizeof(From)] = {};
        To result;
        __builtin_memcpy(bytes, (const void*)&value, sizeof(From));
        __builtin_memcpy((void*)&result, bytes, sizeof(To));
        return result;
    }
}
template <class To, class From> WAVESMITH_WARP void set(To& to, From value) { to = as<std::remove_cv_t<To>>(value); }

template <class T> constexpr unsigned bits = 8 * sizeof(T);
template <class T> using Unsigned = std::make_unsigned_t<T>;
template <class T>
using Wide = std::conditional_t<
    std::is_signed<T>::value,
    std::conditional_t<sizeof(T) == 8, __int128, std::conditional_t<sizeof(T) == 4, s64, s32>>,
    std::conditional_t<sizeof(T) == 8, unsigned __int128, std::conditional_t<sizeof(T) == 4, u64, u32>>>;

template <class T> WAVESMITH_WARP Wide<T> mul_wide(T a, T b) { return Wide<T>(a) * Wide<T>(b); }
template <class T> WAVESMITH_WARP T mul_hi(T a, T b) { return T(mul_wide(a, b) >> bits<T>); }
template <class T> WAVESMITH_WARP T mul_lo(T a, T b) { return T(mul_wide(a, b)); }
template <class T> WAVESMITH_WARP T add(T a, T b) { return T(Unsigned<T>(a) + Unsigned<T>(b)); }
template <class T> WAVESMITH_WARP T sub(T a, T b) { return T(Unsigned<T>(a) - Unsigned<T>(b)); }
template <class T> WAVESMITH_WARP T add_with(T a, T b, bool carry_in, bool& carry_out) {
    Wide<Unsigned<T>> sum = Wide<Unsigned<T>>(Unsigned<T>(a)) + Unsigned<T>(b) + carry_in;
    carry_out = sum >> bits<T>;
    return T(sum);
}
template <class T> WAVESMITH_WARP T sub_with(T a, T b, bool borrow_in, bool& borrow_out) {
    Wide<Unsigned<T>> difference = Wide<Unsigned<T>>(Unsigned<T>(a)) - Unsigned<T>(b) - borrow_in;
    borrow_out = difference >> bits<T>;
    return T(difference);
}

// PTX clamps a shift's count.
template <class T> WAVESMITH_WARP T shl(T a, u32 count) { return count < bits<T> ? T(Unsigned<T>(a) << count) : 0; }
template <class T> WAVESMITH_WARP T shr(T a, u32 count) { return count < bits<T> ? a >> count : a < 0 ? -1 : 0; }
WAVESMITH_WARP u32 shf_l(u32 low, u32 high, u32 count) {
    return ((u64(high) << 32 | low) << (count < 32 ? count : 32)) >> 32;
}
WAVESMITH_WARP u32 shf_r(u32 low, u32 high, u32 count) { return (u64(high) << 32 | low) >> (count < 32 ? count : 32); }

template <class T> WAVESMITH_WARP T bfe(T a, u32 start, u32 length) {
    start &= 255, length &= 255;
    if (!length) return 0;
    u32 spare = length < bits<T> ? bits<T> - length : 0;
    return shr(shl(shr(a, start), spare), spare);
}
template <class T> WAVESMITH_WARP T bfi(T field, T base, u32 start, u32 length) {
    T mask = shl(T(shl(T(1), length & 255) - 1), start & 255);
    return (base & ~mask) | (shl(field, start & 255) & mask);
}
template <class T> WAVESMITH_WARP u32 clz(T a) {
    return a ? __builtin_clzll(Unsigned<T>(a)) - (64 - bits<T>) : bits<T>;
}
template <class T> WAVESMITH_WARP u32 bfind(T a) { return bits<T> - 1 - clz(a < 0 ? T(~a) : a); }
template <class T> WAVESMITH_WARP T brev(T a) { return T(__builtin_bitreverse64(a) >> (64 - bits<T>)); }

WAVESMITH_WARP u32 lop3(u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    for (int row = 0; row < 8; row++)
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}
WAVESMITH_WARP u32 prmt(u32 low, u32 high, u32 selectors) {
    u32 result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        u8 byte = (u64(high) << 32 | low) >> 8 * (selectors & 7);
        result |= u32(selectors & 8 ? u8(s8(byte) >> 7) : byte) << 8 * i;
    }
    return result;
}
template <class A, class B> WAVESMITH_WARP u32 dp4a(A a, B b, u32 sum) {
    for (int start = 0; start < 32; start += 8) sum += u32(bfe(a, start, 8)) * u32(bfe(b, start, 8));
    return sum;
}

// Conversion to an integer saturates, and NaN gives zero.
template <class To, class From> WAVESMITH_WARP To saturate(From x) {
    using Exact = std::conditional_t<is_whole<From>, __int128, double>;
    constexpr To lowest = std::numeric_limits<To>::min(), highest = std::numeric_limits<To>::max();
    return x != x ? 0 : Exact(x) <= Exact(lowest) ? lowest : Exact(x) >= Exact(highest) ? highest : To(x);
}
WAVESMITH_WARP u16 to_bf16(f32 x) {
    u32 word = as<u32>(x);
    return x != x ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
}

enum Shuffle { up, down, bfly, idx };
WAVESMITH_WARP u32 shfl(Shuffle mode, u32 value, u32 operand, u32 control, bool& in_range) {
    int self = __laneid32(), step = operand & 31, segment = control >> 8 & 31;
    int bound = (self & segment) | (control & 31 & ~segment);
    int lane = mode == up     ? self - step
               : mode == down ? self + step
               : mode == bfly ? self ^ step
                              : (self & segment) | (step & ~segment);
    in_range = mode == up ? lane >= bound : lane <= bound;
    return from_lane(value, in_range ? lane : self);
}

}  // namespace wavesmith::ptx
