#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "twin.h"
using namespace nvcuda;

// Library functions may differ in their last places, so only their leading digits are compared.
#define ROUGH(call) printf("%.4g %s\n", double(call), #call)

__global__ void maths(float x) {
    ROUGH(sinf(x)); ROUGH(cos(double(x))); ROUGH(tanhf(x)); ROUGH(expf(x)); ROUGH(__expf(x)); ROUGH(__logf(x));
    ROUGH(exp10f(x)); ROUGH(log2f(x)); ROUGH(powf(x, 2.5f)); ROUGH(__powf(x, 3)); ROUGH(rsqrtf(x)); ROUGH(cbrtf(x));
    ROUGH(erff(x)); ROUGH(erfinvf(x)); ROUGH(erfcinv(x / 9.)); ROUGH(erfcxf(x)); ROUGH(normcdff(x)); ROUGH(normcdfinvf(x));
    ROUGH(lgammaf(x)); ROUGH(tgamma(x + 3.)); ROUGH(sinpif(x)); ROUGH(cospi(x * 3.)); ROUGH(atan2f(x, -2)); ROUGH(j0f(x));
    ROUGH(cyl_bessel_i1f(x)); ROUGH(norm3df(x, 2, 3)); ROUGH(fmodf(9, x)); ROUGH(ldexpf(x, 5)); ROUGH(__fdividef(1, x));
    ROUGH(__saturatef(x * 3)); ROUGH(__sinf(x)); ROUGH(hexp(__float2half(x)) < __half(3.f));
    float sine, cosine;
    int exponent;
    sincosf(x, &sine, &cosine);
    ROUGH(sine - cosine + frexpf(x * 99, &exponent));
}

__global__ void exact(Notes* notes) {
    Notebook note{notes};
    unsigned t = threadIdx.x;
    float x = int(input(t, 9) % 200001 - 100000) / 777.f, y = (input(t, 10) % 9999 + 1) / 333.f;
    NOTE(x * y + 0.1f);
    NOTE(x / y + sqrtf(y));
    NOTE(roundf(x) + rintf(y) + truncf(x / 3) + floorf(y) + fminf(x, y));
    NOTE(__float2half(x));
    NOTE(__float2half_rd(x));
    NOTE(__float2half_rz(x));
    NOTE(__double2half(x / 3.));
    half2 h = __floats2half2_rn(x, y), g = __floats2half2_rn(y, 0.3f);
    NOTE(__hfma2(h, g, h));
    NOTE(__hadd2_rn(__hmul2_rn(h, g), g));
    NOTE(__hmax2(h, g));
    NOTE(__hgt2_mask(h, g));
    NOTE(__hfma_relu(h.x, g.x, g.y));
    NOTE(__half2int_rn(h.x) + __half2int_rz(h.y));
    NOTE(__half2uint_ru(h.y) + __half2ll_rd(h.x) + __half2short_rn(h.x));
    NOTE(__int2half_rz(t * 37));
    NOTE(__uint2half_ru(t * 37));
    NOTE(__shfl_xor_sync(~0u, h, 5));
    NOTE(__float2bfloat16(x));
    NOTE(__float2bfloat16_rz(x));
    NOTE(__float2bfloat16_ru(x));
    __nv_bfloat162 b = __floats2bfloat162_rn(x, y), c = __float2bfloat162_rn(0.7f);
    NOTE(__hmul2(b, c));
    NOTE(__hadd(b.x, b.y));
    NOTE(__bfloat162int_rn(b.x) + __bfloat162float(__int2bfloat16_rn(t * 37)));
    NOTE(__shfl_down_sync(~0u, b.y, 3));
    __shared__ half sum;
    __shared__ __nv_bfloat162 pair;
    if (!t) sum = 0.f, pair = __float2bfloat162_rn(0);
    __syncthreads();
    atomicAdd(&sum, __float2half(t % 3)), atomicAdd(&pair, __floats2bfloat162_rn(1, t % 2));
    __syncthreads();
    NOTE(__half2float(sum) + __low2float(pair) * __high2float(pair));
}

template <int M, int N> __global__ void tiles(Notes* notes) {
    Notebook note{notes};
    __shared__ __align__(32) half a[32 * 32], b[32 * 32];
    __shared__ __align__(32) float c[2][256];
    for (int i = threadIdx.x; i < 32 * 32; i += 64) a[i] = float(input(i, 11) % 7), b[i] = float(input(i, 12) % 5);
    __syncthreads();
    int warp = threadIdx.x / warpSize;
    wmma::fragment<wmma::matrix_a, M, N, 16, half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, M, N, 16, half, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, M, N, 16, float> sum;
    wmma::fill_fragment(sum, 1);
    wmma::load_matrix_sync(left, a + 16 * warp, 32);
    wmma::load_matrix_sync(right, b, 32);
    wmma::mma_sync(sum, left, right, sum);
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] *= 2;
    wmma::store_matrix_sync(c[warp], sum, M, wmma::mem_col_major);
    __syncthreads();
    for (int part = 0; part < 8; part++) NOTE(c[part / 4][part % 4 * 64 + threadIdx.x]);
}

int main() {
    maths<<<1, 1>>>(0.7f);
    run(exact);
    run(tiles<16, 16>, 64);
    run(tiles<32, 8>, 64);
    run(tiles<8, 32>, 64);
}
