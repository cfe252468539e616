#include <cublas_v2.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/transform_reduce.h>

#include <cub/cub.cuh>

#include "twin.h"
namespace collectives = cub;
using cub::WarpScan;

__global__ void collective(Notes* notes) {
    Notebook note{notes};
    int x = input(threadIdx.x, 16) % 1000, warp = threadIdx.x / 32, scanned, items[2] = {x, x * 7 % 1000};
    using Sum = collectives::WarpReduce<int>;
    using Scan = cub::BlockScan<int, 128>;
    using Sort = cub::BlockRadixSort<int, 128, 2>;
    __shared__ Sum::TempStorage sums[4];
    __shared__ WarpScan<int>::TempStorage scans[4];
    __shared__ union { Scan::TempStorage scan; Sort::TempStorage sort; cub::BlockReduce<int, 128>::TempStorage sum; } shared;
    int total = Sum(sums[warp]).Sum(x);
    NOTE(threadIdx.x % 32 ? 0 : total);
    WarpScan<int>(scans[warp]).ExclusiveSum(x, scanned);
    NOTE(scanned);
    Scan(shared.scan).InclusiveSum(x, scanned);
    NOTE(scanned + 0);
    __syncthreads();
    total = cub::BlockReduce<int, 128>(shared.sum).Sum(x, 77);
    NOTE(threadIdx.x ? 0 : total);
    __syncthreads();
    Sort(shared.sort).Sort(items);
    NOTE(items[0] * 1000 + items[1]);
}

struct Square { __host__ __device__ long long operator()(int x) const { return 1ll * x * x; } };

void print(const char* name, const float* values, int count) {
    cudaDeviceSynchronize();
    double digest = 0;
    for (int i = 0; i < count; i++) digest += values[i] * (i % 13 + 1);
    printf("%s %g\n", name, digest);
}

void blas() {
    float *a, *b, *c, two = 2, three = 3, result;
    half* h;
    for (float** matrix : {&a, &b, &c}) cudaMallocManaged(matrix, 512 * sizeof(float));
    cudaMallocManaged(&h, 512 * sizeof(half));
    for (int i = 0; i < 512; i++) a[i] = input(i, 17) % 5, b[i] = input(i, 18) % 3, c[i] = 1, h[i] = a[i];
    cublasHandle_t handle;
    cublasCreate(&handle);
    cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, 5, 7, 9, &two, a, 10, b, 11, &three, c, 6);
    print("gemm", c, 512);
    cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_T, 4, 3, 5, &two, a, 4, 20, b, 3, 0, &two, c, 4, 16, 3);
    print("batched", c, 512);
    cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, &two, h, CUDA_R_16F, 8, h + 64, CUDA_R_16F, 8, &two, c, CUDA_R_32F, 8,
                 CUDA_R_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
    print("gemm_ex", c, 512);
    cublasSgemv(handle, CUBLAS_OP_T, 6, 9, &two, a, 7, b, 2, &three, c, 1);
    cublasSaxpy(handle, 20, &three, a, -2, c, 3);
    cublasSscal(handle, 30, &two, c, 2);
    print("vectors", c, 512);
    cublasSdot(handle, 100, a, 1, b, 2, &result);
    print("dot", &result, 1);
    cublasSnrm2(handle, 100, a, 3, &result);
    print("nrm2", &result, 1);
}

int main() {
    run(collective, 128);
    thrust::device_vector<int> values(50000);
    thrust::sequence(values.begin(), values.end(), -20000);
    long long squares = thrust::transform_reduce(values.begin(), values.end(), Square(), 0ll, thrust::plus<long long>());
    thrust::inclusive_scan(values.begin(), values.end(), values.begin());
    printf("%lld %d\n", squares, int(values[49999]));
    blas();
}
