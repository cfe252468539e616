#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <cstdio>

template <int Overrun>
__global__ void scale(const float* in, float* out, unsigned n) {
    unsigned i = hipBlockIdx_x * blockDim.x + threadIdx.x;
    float value = __shfl(i < n ? in[i] : 0, threadIdx.x % 32, 32);
    if (i < n + Overrun) out[i] = value * __half2float(__float2half(2));
}

int main() {
    float *host, *device;
    if (hipHostMalloc(&host, 256) != hipSuccess || hipMalloc(&device, 256) != hipSuccess) return 1;
    host[0] = 21;
    (void)hipMemcpy(device, host, 256, hipMemcpyHostToDevice);
    hipLaunchKernelGGL(HIP_KERNEL_NAME(scale<0>), dim3(1), dim3(64), 0, 0, device, device, 64);
    (void)hipMemcpy(host, device, 256, hipMemcpyDeviceToHost);
    printf("%g\n", host[0]);
}
