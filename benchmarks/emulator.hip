// Each kernel beside the plain C++ loop that does the same work. Prints the best time of each, in seconds.
#include <hip/hip_runtime.h>

#include <chrono>
#include <hipcub/hipcub.hpp>

constexpr int count = 1 << 22, block = 256;

__global__ void saxpy(int n, float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
__attribute__((noinline)) void saxpy_loop(int n, float a, const float* x, float* y) {
    for (int i = 0; i < n; i++) y[i] = a * x[i] + y[i];
}

__global__ void block_sums(const float* x, float* sums) {
    using Reduce = hipcub::BlockReduce<float, block>;
    __shared__ Reduce::TempStorage scratch;
    float sum = Reduce(scratch).Sum(x[blockIdx.x * block + threadIdx.x]);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
__attribute__((noinline)) void block_sums_loop(const float* x, float* sums) {
    for (int first = 0; first < count; first += block) {
        float sum = 0;
        for (int i = first; i < first + block; i++) sum += x[i];
        sums[first / block] = sum;
    }
}

template <class Work> void report(const char* name, Work work) {
    std::chrono::duration<double> best(1e9);
    for (int round = 0; round < 7; round++) {
        auto start = std::chrono::steady_clock::now();
        work();
        best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    printf("%s %g\n", name, best.count());
}

int main() {
    float *x, *y;
    (void)hipMallocManaged(&x, count * sizeof(float)), (void)hipMallocManaged(&y, count * sizeof(float));
    for (int i = 0; i < count; i++) x[i] = i % 7, y[i] = 0;
    report("saxpy", [&] { saxpy<<<count / block, block>>>(count, 2, x, y); });
    report("saxpy_loop", [&] { saxpy_loop(count, 2, x, y); });
    report("block_sums", [&] { block_sums<<<count / block, block>>>(x, y); });
    report("block_sums_loop", [&] { block_sums_loop(x, y + count / block); });
    return memcmp(y, y + count / block, count / block * sizeof(float)) != 0;
}
