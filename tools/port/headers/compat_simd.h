// CUDA's SIMD intrinsics: four bytes or two half-words in one 32-bit value.
#pragma once
#include <hip/hip_runtime.h>

namespace wavesmith {

template <int Bits, bool Signed> struct Lanes {
    static constexpr int lowest = Signed ? -(1 << (Bits - 1)) : 0, highest = lowest + (1 << Bits) - 1;
    __device__ static int at(unsigned packed, int shift) {
        int bits = packed >> shift & ((1u << Bits) - 1);
        return bits > highest ? bits - (1 << Bits) : bits;
    }
    __device__ static int saturate(int value) { return value < lowest ? lowest : value > highest ? highest : value; }
    __device__ static int distance(int a, int b) { return a < b ? b - a : a - b; }
    template <class Operation> __device__ static unsigned map(unsigned a, unsigned b, Operation each) {
        unsigned packed = 0;
        for (int shift = 0; shift < 32; shift += Bits)
            packed |= (unsigned(each(at(a, shift), at(b, shift))) & ((1u << Bits) - 1)) << shift;
        return packed;
    }
    __device__ static unsigned summed_distance(unsigned a, unsigned b) {
        unsigned sum = 0;
        for (int shift = 0; shift < 32; shift += Bits) sum += distance(at(a, shift), at(b, shift));
        return sum;
    }
};

}  // namespace wavesmith

#define WAVESMITH_SIMD(name, bits, is_signed, parameters, second, body)  \
    template <int = 0> __device__ inline unsigned name parameters {      \
        using L = wavesmith::Lanes<bits, is_signed>;                     \
        return L::map(x, second, [](int a, int b) { return (void)b, body; }); \
    }
#define WAVESMITH_UNARY(name, body) \
    WAVESMITH_SIMD(name##2, 16, true, (unsigned x), 0, body) WAVESMITH_SIMD(name##4, 8, true, (unsigned x), 0, body)
#define WAVESMITH_BINARY(name, is_signed, body)                             \
    WAVESMITH_SIMD(name##2, 16, is_signed, (unsigned x, unsigned y), y, body) \
    WAVESMITH_SIMD(name##4, 8, is_signed, (unsigned x, unsigned y), y, body)
#define WAVESMITH_BOTH_SIGNS(name, body) WAVESMITH_BINARY(name##s, true, body) WAVESMITH_BINARY(name##u, false, body)
#define WAVESMITH_COMPARE(name, holds) \
    WAVESMITH_BOTH_SIGNS(__vcmp##name, -int(holds)) WAVESMITH_BOTH_SIGNS(__vset##name, int(holds))

WAVESMITH_UNARY(__vabs, L::distance(a, 0))
WAVESMITH_UNARY(__vabsss, L::saturate(L::distance(a, 0)))
WAVESMITH_UNARY(__vneg, -a)
WAVESMITH_UNARY(__vnegss, L::saturate(-a))
WAVESMITH_BINARY(__vadd, false, a + b)
WAVESMITH_BINARY(__vaddss, true, L::saturate(a + b))
WAVESMITH_BINARY(__vaddus, false, L::saturate(a + b))
WAVESMITH_BINARY(__vsub, false, a - b)
WAVESMITH_BINARY(__vsubss, true, L::saturate(a - b))
WAVESMITH_BINARY(__vsubus, false, L::saturate(a - b))
WAVESMITH_BINARY(__vhaddu, false, (a + b) >> 1)
WAVESMITH_BINARY(__vcmpeq, false, -int(a == b))
WAVESMITH_BINARY(__vcmpne, false, -int(a != b))
WAVESMITH_BINARY(__vseteq, false, int(a == b))
WAVESMITH_BINARY(__vsetne, false, int(a != b))
WAVESMITH_BOTH_SIGNS(__vavg, (a + b + (a + b >= 0)) >> 1)
WAVESMITH_BOTH_SIGNS(__vabsdiff, L::distance(a, b))
WAVESMITH_BOTH_SIGNS(__vmin, b < a ? b : a)
WAVESMITH_BOTH_SIGNS(__vmax, a < b ? b : a)
WAVESMITH_COMPARE(lt, a < b)
WAVESMITH_COMPARE(le, a <= b)
WAVESMITH_COMPARE(gt, a > b)
WAVESMITH_COMPARE(ge, a >= b)

#define WAVESMITH_SAD(name, bits, is_signed)                                  \
    template <int = 0> __device__ inline unsigned name(unsigned a, unsigned b) { \
        return wavesmith::Lanes<bits, is_signed>::summed_distance(a, b);      \
    }
WAVESMITH_SAD(__vsads2, 16, true)
WAVESMITH_SAD(__vsadu2, 16, false)
WAVESMITH_SAD(__vsads4, 8, true)
WAVESMITH_SAD(__vsadu4, 8, false)

#undef WAVESMITH_SAD
#undef WAVESMITH_COMPARE
#undef WAVESMITH_BOTH_SIGNS
#undef WAVESMITH_BINARY
#undef WAVESMITH_UNARY
#undef WAVESMITH_SIMD
