// CUDA's device functions that HIP lacks. Each is a template, so that it gives way to any plain function of the
// same name that a later HIP or the project declares.
#pragma once
#include <hip/hip_runtime.h>

#include <type_traits>

#define WAVESMITH_FALLBACK template <int = 0> __device__ inline
#define WAVESMITH_GENERIC template <class T, int = 0> __device__ inline

// Dot products of packed integers.
WAVESMITH_FALLBACK int __dp4a(int a, int b, int c) {
#if defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, a, true, b, c, false);
#elif defined(__HIP_DEVICE_COMPILE__) && __has_builtin(__builtin_amdgcn_sdot4)
    return __builtin_amdgcn_sdot4(a, b, c, false);
#else
    unsigned sum = c;
    for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(a >> shift) * (signed char)(b >> shift);
    return sum;
#endif
}
WAVESMITH_FALLBACK unsigned __dp4a(unsigned a, unsigned b, unsigned c) {
#if defined(__HIP_DEVICE_COMPILE__) && __has_builtin(__builtin_amdgcn_udot4)
    return __builtin_amdgcn_udot4(a, b, c, false);
#else
    for (int shift = 0; shift < 32; shift += 8) c += (a >> shift & 255) * (b >> shift & 255);
    return c;
#endif
}
WAVESMITH_FALLBACK int __dp4a(char4 a, char4 b, int c) {
    return __dp4a(__builtin_bit_cast(int, a), __builtin_bit_cast(int, b), c);
}
WAVESMITH_FALLBACK unsigned __dp4a(uchar4 a, uchar4 b, unsigned c) {
    return __dp4a(__builtin_bit_cast(unsigned, a), __builtin_bit_cast(unsigned, b), c);
}
WAVESMITH_FALLBACK int __dp2a_lo(int a, int b, int c) {
    return unsigned(c) + short(a) * (signed char)b + short(a >> 16) * (signed char)(b >> 8);
}
WAVESMITH_FALLBACK unsigned __dp2a_lo(unsigned a, unsigned b, unsigned c) {
    return c + (a & 0xffff) * (b & 255) + (a >> 16) * (b >> 8 & 255);
}
WAVESMITH_FALLBACK int __dp2a_hi(int a, int b, int c) { return __dp2a_lo(a, b >> 16, c); }
WAVESMITH_FALLBACK unsigned __dp2a_hi(unsigned a, unsigned b, unsigned c) { return __dp2a_lo(a, b >> 16, c); }

// Cache hints change no value. Loads that must see other blocks' stores go around the CU's own cache.
namespace wavesmith {
template <class T> struct Identity {
    using Type = T;
};
template <class T> __device__ inline T load_coherent(const T* from) {
    using Word = std::conditional_t<alignof(T) >= 4, unsigned, unsigned char>;
    Word words[sizeof(T) / sizeof(Word)];
    for (unsigned i = 0; i < sizeof(T) / sizeof(Word); i++)
        words[i] = __hip_atomic_load((const Word*)from + i, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    T value;
    __builtin_memcpy((void*)&value, words, sizeof(T));
    return value;
}
}  // namespace wavesmith
WAVESMITH_GENERIC T __ldg(const T* from, int = 0) { return *from; }
WAVESMITH_GENERIC T __ldca(const T* from) { return *from; }
WAVESMITH_GENERIC T __ldcs(const T* from) { return *from; }
WAVESMITH_GENERIC T __ldlu(const T* from) { return *from; }
WAVESMITH_GENERIC T __ldcg(const T* from) { return wavesmith::load_coherent(from); }
WAVESMITH_GENERIC T __ldcv(const T* from) { return wavesmith::load_coherent(from); }
WAVESMITH_GENERIC void __stwb(T* to, typename wavesmith::Identity<T>::Type value) { *to = value; }
WAVESMITH_GENERIC void __stcg(T* to, typename wavesmith::Identity<T>::Type value) { *to = value; }
WAVESMITH_GENERIC void __stcs(T* to, typename wavesmith::Identity<T>::Type value) { *to = value; }
WAVESMITH_GENERIC void __stwt(T* to, typename wavesmith::Identity<T>::Type value) { *to = value; }

// An atomic that is wider in scope than asked for is still right.
#define WAVESMITH_BLOCK_ATOMIC(name)                                                                \
    template <class T, class... Values> __device__ inline T name##_block(T* at, Values... values) { \
        return name(at, T(values)...);                                                              \
    }
WAVESMITH_BLOCK_ATOMIC(atomicAdd)
WAVESMITH_BLOCK_ATOMIC(atomicSub)
WAVESMITH_BLOCK_ATOMIC(atomicExch)
WAVESMITH_BLOCK_ATOMIC(atomicMin)
WAVESMITH_BLOCK_ATOMIC(atomicMax)
WAVESMITH_BLOCK_ATOMIC(atomicInc)
WAVESMITH_BLOCK_ATOMIC(atomicDec)
WAVESMITH_BLOCK_ATOMIC(atomicCAS)
WAVESMITH_BLOCK_ATOMIC(atomicAnd)
WAVESMITH_BLOCK_ATOMIC(atomicOr)
WAVESMITH_BLOCK_ATOMIC(atomicXor)
#undef WAVESMITH_BLOCK_ATOMIC
WAVESMITH_FALLBACK unsigned atomicInc_system(unsigned* at, unsigned limit) {
    return __builtin_amdgcn_atomic_inc32(at, limit, __ATOMIC_RELAXED, "");
}
WAVESMITH_FALLBACK unsigned atomicDec_system(unsigned* at, unsigned limit) {
    return __builtin_amdgcn_atomic_dec32(at, limit, __ATOMIC_RELAXED, "");
}

WAVESMITH_FALLBACK float2 atomicAdd(float2* at, float2 value) {
    return {atomicAdd((float*)at, value.x), atomicAdd((float*)at + 1, value.y)};
}
WAVESMITH_FALLBACK float4 atomicAdd(float4* at, float4 value) {
    float* parts = (float*)at;
    return {atomicAdd(parts, value.x), atomicAdd(parts + 1, value.y), atomicAdd(parts + 2, value.z),
            atomicAdd(parts + 3, value.w)};
}

// HIP has these, with other answers for NaN or at the ends of the range.
__device__ inline float wavesmith_saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
__device__ inline unsigned wavesmith_sad(int a, int b, unsigned sum) {
    return sum + (a < b ? unsigned(b) - a : unsigned(a) - b);
}

WAVESMITH_FALLBACK void __trap() { __builtin_trap(); }
WAVESMITH_FALLBACK void __brkpt() { __builtin_debugtrap(); }
// One step of s_sleep is about 64 clocks. Like CUDA's, the time is approximate.
WAVESMITH_FALLBACK void __nanosleep(unsigned nanoseconds) {
    for (unsigned slept = 0; slept <= nanoseconds && slept < 1000000; slept += 256) __builtin_amdgcn_s_sleep(8);
}
WAVESMITH_FALLBACK float __tanhf(float x) { return tanhf(x); }
WAVESMITH_FALLBACK float __fmaf_ieee_rn(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
WAVESMITH_FALLBACK unsigned umin(unsigned a, unsigned b) { return b < a ? b : a; }
WAVESMITH_FALLBACK unsigned umax(unsigned a, unsigned b) { return a < b ? b : a; }
WAVESMITH_FALLBACK long long llmin(long long a, long long b) { return b < a ? b : a; }
WAVESMITH_FALLBACK long long llmax(long long a, long long b) { return a < b ? b : a; }
WAVESMITH_FALLBACK unsigned long long ullmin(unsigned long long a, unsigned long long b) { return b < a ? b : a; }
WAVESMITH_FALLBACK unsigned long long ullmax(unsigned long long a, unsigned long long b) { return a < b ? b : a; }
template <int = 0> __host__ inline float rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }
template <int = 0> __host__ inline double rsqrt(double x) { return 1 / __builtin_sqrt(x); }

// HIP's min and max take mixed integers as doubles, and on the host they turn everything into int.
// The attribute makes these win against HIP's templates.
namespace wavesmith {
template <class A, class B>
using Mixed =
    std::enable_if_t<std::is_arithmetic<A>::value && std::is_arithmetic<B>::value && !std::is_same<A, B>::value,
                     decltype(A() + B())>;
}
#define WAVESMITH_EXTREME(name, wins)                                                                                \
    template <class A, class B>                                                                                      \
    __attribute__((enable_if(true, ""))) __host__ __device__ inline wavesmith::Mixed<A, B> name(A first, B second) { \
        wavesmith::Mixed<A, B> a = first, b = second;                                                                \
        return b wins a || a != a ? b : a;                                                                           \
    }                                                                                                                \
    WAVESMITH_ON_HOST(name, wins, unsigned)                                                                          \
    WAVESMITH_ON_HOST(name, wins, float) WAVESMITH_ON_HOST(name, wins, double) WAVESMITH_ON_HOST(name, wins, long)   \
        WAVESMITH_ON_HOST(name, wins, unsigned long) WAVESMITH_ON_HOST(name, wins, long long)                        \
            WAVESMITH_ON_HOST(name, wins, unsigned long long)
#define WAVESMITH_ON_HOST(name, wins, T) \
    template <int = 0> __host__ inline T name(T a, T b) { return b wins a || a != a ? b : a; }
WAVESMITH_EXTREME(min, <)
WAVESMITH_EXTREME(max, >)
#undef WAVESMITH_EXTREME
#undef WAVESMITH_ON_HOST
