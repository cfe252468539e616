// The maths library, on the host's. Its results are at least as accurate as OCML's, and may differ in the last place.
#include <cmath>

#include "device.h"

namespace {

constexpr double pi = 3.14159265358979323846, root_two = 1.41421356237309504880;

double sin_pi(double x) {
    double turn = std::remainder(x, 2), folded = std::fabs(turn) > 0.5 ? std::copysign(1.0, turn) - turn : turn;
    return folded == 0 ? std::copysign(0.0, x) : std::sin(pi * folded);
}
double cos_pi(double x) { return sin_pi(0.5 - std::fabs(std::remainder(x, 2))); }
double scaled_erfc(double x) {
    long double wide = x;
    return x > 100 ? (1 - 0.5 / (x * x) + 0.75 / (x * x * x * x)) / (x * std::sqrt(pi))
                   : double(expl(wide * wide) * erfcl(wide));
}

// Bisection over the bits of a positive double, which are ordered as its values are.
template <class Function> double first_where(Function holds) {
    u64 low = 0, high = __builtin_bit_cast(u64, 30.0);
    while (low < high) {
        u64 middle = low + (high - low) / 2;
        holds(__builtin_bit_cast(double, middle)) ? high = middle : low = middle + 1;
    }
    return __builtin_bit_cast(double, low);
}
__attribute__((noinline)) double inverse_erf(double y) {
    double size = std::fabs(y);
    if (!(size < 1)) return size == 1 ? y * INFINITY : NAN;
    return std::copysign(
        first_where([=](double x) { return size < 0.5 ? std::erf(x) >= size : std::erfc(x) <= 1 - size; }), y);
}
__attribute__((noinline)) double inverse_erfc(double y) {
    return y > 0 && y < 0.5 ? first_where([=](double x) { return std::erfc(x) <= y; }) : inverse_erf(1 - y);
}
__attribute__((noinline)) double bessel_i(int order, double x) {
    double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; k < 2000 && std::fabs(term) > std::fabs(sum) * 1e-18; k++)
        sum += term *= x * x / (4.0 * k * (k + order));
    return sum;
}

}  // namespace

#define FOR_BOTH(name, parameters, body)                         \
    namespace name##_single {                                    \
        using T = float;                                         \
        extern "C" auto __ocml_##name##_f32 parameters { body; } \
    }                                                            \
    using name##_single::__ocml_##name##_f32;                    \
    namespace name##_double {                                    \
        using T = double;                                        \
        extern "C" auto __ocml_##name##_f64 parameters { body; } \
    }                                                            \
    using name##_double::__ocml_##name##_f64;
#define UNARY(name, expression) FOR_BOTH(name, (T x), return T(expression))
#define BINARY(name, expression) FOR_BOTH(name, (T x, T y), return T(expression))
#define STANDARD1(name) UNARY(name, std::name(x))
#define STANDARD2(name) BINARY(name, std::name(x, y))
#define PREDICATE(name) FOR_BOTH(name, (T x), return int(std::name(x)))
#define HALF(name)                                                               \
    extern "C" f16 __ocml_##name##_f16(f16 x) { return __ocml_##name##_f32(x); } \
    extern "C" f16x2 __ocml_##name##_2f16(f16x2 x) { return {__ocml_##name##_f16(x.x), __ocml_##name##_f16(x.y)}; }
#define NATIVE(name) \
    extern "C" float __ocml_native_##name##_f32(float x) { return __ocml_##name##_f32(x); }

STANDARD1(acos)
STANDARD1(acosh)
STANDARD1(asin)
STANDARD1(asinh)
STANDARD1(atan)
STANDARD1(atanh)
STANDARD1(cbrt)
STANDARD1(ceil)
STANDARD1(cos)
STANDARD1(cosh)
STANDARD1(erf)
STANDARD1(erfc)
STANDARD1(exp)
STANDARD1(exp2)
STANDARD1(expm1)
STANDARD1(fabs)
STANDARD1(floor)
STANDARD1(lgamma)
STANDARD1(log)
STANDARD1(log10)
STANDARD1(log1p)
STANDARD1(log2)
STANDARD1(logb)
STANDARD1(nearbyint)
STANDARD1(rint)
STANDARD1(round)
STANDARD1(sin)
STANDARD1(sinh)
STANDARD1(sqrt)
STANDARD1(tan)
STANDARD1(tanh)
STANDARD1(tgamma)
STANDARD1(trunc)
STANDARD2(atan2)
STANDARD2(copysign)
STANDARD2(fdim)
STANDARD2(fmax)
STANDARD2(fmin)
STANDARD2(fmod)
STANDARD2(hypot)
STANDARD2(nextafter)
STANDARD2(pow)
STANDARD2(remainder)
PREDICATE(isfinite)
PREDICATE(isinf)
PREDICATE(isnan)
PREDICATE(signbit)

UNARY(exp10, ::exp10(double(x)))
UNARY(rsqrt, 1 / std::sqrt(double(x)))
UNARY(rcbrt, 1 / std::cbrt(double(x)))
UNARY(sinpi, sin_pi(x))
UNARY(cospi, cos_pi(x))
UNARY(erfinv, inverse_erf(x))
UNARY(erfcinv, inverse_erfc(x))
UNARY(erfcx, scaled_erfc(x))
UNARY(ncdf, std::erfc(-x / root_two) / 2)
UNARY(ncdfinv, -root_two* inverse_erfc(2.0 * x))
UNARY(i0, bessel_i(0, x))
UNARY(i1, bessel_i(1, x))
UNARY(j0, ::j0(x))
UNARY(j1, ::j1(x))
UNARY(y0, ::y0(x))
UNARY(y1, ::y1(x))
BINARY(rhypot, 1 / std::hypot(double(x), double(y)))
BINARY(scalb, ::scalb(x, y))
BINARY(add_rte, x + y)
BINARY(sub_rte, x - y)
BINARY(mul_rte, x* y)
BINARY(div_rte, x / y)
FOR_BOTH(fma, (T x, T y, T z), return std::fma(x, y, z))
FOR_BOTH(len3, (T x, T y, T z), return T(::hypot(::hypot(x, y), z)))
FOR_BOTH(rlen3, (T x, T y, T z), return T(1 / ::hypot(::hypot(x, y), z)))
FOR_BOTH(len4, (T x, T y, T z, T w), return T(::hypot(::hypot(x, y), ::hypot(z, w))))
FOR_BOTH(rlen4, (T x, T y, T z, T w), return T(1 / ::hypot(::hypot(x, y), ::hypot(z, w))))
FOR_BOTH(pown, (T x, int n), return T(std::pow(double(x), n)))
FOR_BOTH(ldexp, (T x, int n), return std::ldexp(x, n))
FOR_BOTH(scalbn, (T x, int n), return std::scalbn(x, n))
FOR_BOTH(ilogb, (T x), return std::ilogb(x))
FOR_BOTH(frexp, (T x, int* exponent), return std::frexp(x, exponent))
FOR_BOTH(modf, (T x, T* whole), return std::modf(x, whole))
FOR_BOTH(remquo, (T x, T y, int* quotient), return std::remquo(x, y, quotient))
FOR_BOTH(sincos, (T x, T* cosine), *cosine = std::cos(x); return std::sin(x))
FOR_BOTH(sincospi, (T x, T* cosine), *cosine = cos_pi(x); return T(sin_pi(x)))

HALF(ceil)
HALF(cos)
HALF(exp)
HALF(exp2)
HALF(exp10)
HALF(fabs)
HALF(floor)
HALF(log)
HALF(log2)
HALF(log10)
HALF(rint)
HALF(rsqrt)
HALF(sin)
HALF(sqrt)
HALF(trunc)
NATIVE(cos)
NATIVE(exp)
NATIVE(exp2)
NATIVE(exp10)
NATIVE(log)
NATIVE(log2)
NATIVE(log10)
NATIVE(sin)
NATIVE(sqrt)
NATIVE(rsqrt)

extern "C" {

f16 __ocml_fma_f16(f16 x, f16 y, f16 z) { return f16(double(x) * double(y) + double(z)); }
f16x2 __ocml_fma_2f16(f16x2 x, f16x2 y, f16x2 z) {
    return {__ocml_fma_f16(x.x, y.x, z.x), __ocml_fma_f16(x.y, y.y, z.y)};
}
f16 __ocml_fmax_f16(f16 x, f16 y) { return fmaxf(x, y); }
f16 __ocml_fmin_f16(f16 x, f16 y) { return fminf(x, y); }
f16 __ocml_pown_f16(f16 x, int n) { return __ocml_pown_f32(x, n); }
int __ocml_isinf_f16(f16 x) { return std::isinf(float(x)); }
int __ocml_isnan_f16(f16 x) { return x != x; }
u32 __ocml_isinf_2f16(f16x2 x) { return -__ocml_isinf_f16(x.x) & 0xffff | -__ocml_isinf_f16(x.y) << 16; }
u32 __ocml_isnan_2f16(f16x2 x) { return -__ocml_isnan_f16(x.x) & 0xffff | -__ocml_isnan_f16(x.y) << 16; }

float amdgcn_rcp_f32(float x) { return 1 / x; }
double amdgcn_rcp_f64(double x) { return 1 / x; }
f16 amdgcn_rcp_f16(f16 x) { return 1 / x; }
float amdgcn_rsq_f32(float x) { return __ocml_rsqrt_f32(x); }
double amdgcn_rsq_f64(double x) { return __ocml_rsqrt_f64(x); }
float amdgcn_sqrt_f32(float x) { return sqrtf(x); }
float amdgcn_exp2_f32(float x) { return exp2f(x); }
float amdgcn_log_f32(float x) { return log2f(x); }
float amdgcn_sin_f32(float turns) { return sin_pi(2.0 * turns); }
float amdgcn_cos_f32(float turns) { return cos_pi(2.0 * turns); }
float amdgcn_fract_f32(float x) { return fminf(x - floorf(x), 0x1.fffffep-1f); }
float amdgcn_fmed3_f32(float a, float b, float c) {
    return a != a || b != b || c != c ? fminf(fminf(a, b), c) : fmaxf(fminf(a, b), fminf(fmaxf(a, b), c));
}
}
