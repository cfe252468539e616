// HIP's vector operators take a scalar of any type, and so beat the project's own when given `2` or `0.5` for a float.
// Each of these macros follows one of the project's operators, and sends those calls to it.
#pragma once

#ifdef __HIPCC__
#include <type_traits>

#define WAVESMITH_FOR_OTHER_SCALARS(Scalar)                                                                       \
    template <class Other,                                                                                        \
              std::enable_if_t<std::is_arithmetic<Other>::value && !std::is_same<Other, Scalar>::value, int> = 0> \
    __attribute__((enable_if(true, ""))) __host__ __device__ inline decltype(auto)
#define WAVESMITH_ANY_SCALAR_RIGHT(op, Vector, Scalar) \
    WAVESMITH_FOR_OTHER_SCALARS(Scalar) operator op(Vector a, Other b) { return a op static_cast<Scalar>(b); }
#define WAVESMITH_ANY_SCALAR_LEFT(op, Scalar, Vector) \
    WAVESMITH_FOR_OTHER_SCALARS(Scalar) operator op(Other a, Vector b) { return static_cast<Scalar>(a) op b; }
#else
#define WAVESMITH_ANY_SCALAR_RIGHT(op, Vector, Scalar)
#define WAVESMITH_ANY_SCALAR_LEFT(op, Scalar, Vector)
#endif
