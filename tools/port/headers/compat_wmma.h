// nvcuda::wmma in plain arithmetic: right on every target, but it does not use the matrix cores.
// As in CUDA, the 32 lanes of a warp share a tile, and which lane holds which element is unspecified.
#pragma once
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

#include "compat.h"
#include "compat_warp.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision {
struct tf32;
}

// Element i of the tile, counted row by row, is x[i / 32] of lane i % 32.
template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
    using element_type = std::conditional_t<std::is_same<T, precision::tf32>::value, float, T>;
    using storage_element_type = element_type;
    static constexpr int rows = std::is_same<Use, matrix_b>::value ? K : M;
    static constexpr int columns = std::is_same<Use, matrix_a>::value ? K : N;
    static constexpr int num_elements = rows * columns / 32, num_storage_elements = num_elements;
    static constexpr layout_t layout = std::is_same<Layout, col_major>::value ? mem_col_major : mem_row_major;
    element_type x[num_elements];

    __device__ static unsigned offset(int slot, unsigned stride, layout_t order) {
        unsigned index = slot * 32 + __laneid32(), row = index / columns, column = index % columns;
        return order == mem_row_major ? row * stride + column : column * stride + row;
    }
};

template <class Fragment, class T> __device__ void fill_fragment(Fragment& tile, const T& value) {
    for (auto& element : tile.x) element = typename Fragment::element_type(value);
}
template <class Fragment>
__device__ void load_matrix_sync(Fragment& tile, const typename Fragment::element_type* from, unsigned stride,
                                 layout_t order = Fragment::layout) {
    __syncwarp32();
    for (int slot = 0; slot < tile.num_elements; slot++) tile.x[slot] = from[tile.offset(slot, stride, order)];
}
template <class Fragment>
__device__ void store_matrix_sync(typename Fragment::element_type* to, const Fragment& tile, unsigned stride,
                                  layout_t order) {
    for (int slot = 0; slot < tile.num_elements; slot++) to[tile.offset(slot, stride, order)] = tile.x[slot];
    __syncwarp32();
}

namespace detail {
// The lanes of one output slot want elements from up to `Slots` neighbouring slots of an input, starting at `first`.
template <int Slots, class Fragment> __device__ auto element(const Fragment& tile, unsigned index, unsigned first) {
    auto found = wavesmith::from_lane(tile.x[first], index % 32);
    for (unsigned slot = first + 1; slot < first + Slots; slot++) {
        auto offered = wavesmith::from_lane(tile.x[slot], index % 32);
        if (slot == index / 32) found = offered;
    }
    return found;
}
}  // namespace detail

template <class D, class A, class B, class C>
__device__ void mma_sync(D& d, const A& a, const B& b, const C& c, bool saturate = false) {
    using T = typename D::element_type;
    using Sum =
        std::conditional_t<std::is_integral<T>::value, long long, std::conditional_t<sizeof(T) == 8, double, float>>;
    constexpr int N = D::columns, K = A::columns;
#pragma unroll
    for (int slot = 0; slot < D::num_elements; slot++) {
        unsigned index = slot * 32 + __laneid32();
        Sum sum = Sum(c.x[slot]);
#pragma unroll
        for (int k = 0; k < K; k++) {
            auto left = detail::element<(K + N - 1) / N>(a, index / N * K + k, slot * K / N);
            sum += Sum(left) * Sum(detail::element<1>(b, k * N + index % N, k * N / 32));
        }
        if (saturate && std::is_integral<T>::value)
            sum = sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum;
        d.x[slot] = T(sum);
    }
}

// Rounds to 10 bits of mantissa, ties away from zero.
__device__ inline float __float_to_tf32(float x) {
    return __builtin_isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffu) : x;
}

}  // namespace nvcuda::wmma
