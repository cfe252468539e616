#ifndef BLOCK
#define BLOCK 1024
#endif

// One block for each row, so neighbouring threads read neighbouring addresses.
__global__ void rmsnorm(const float* x, const float* weight, float* y, int rows, int width) {
    __shared__ float partial[BLOCK];
    int row = blockIdx.x;
    if (row >= rows) return;
    float squares = 0;
    for (int i = threadIdx.x; i < width; i += BLOCK) squares += x[row * width + i] * x[row * width + i];
    partial[threadIdx.x] = squares;
    __syncthreads();
    for (int reach = BLOCK / 2; reach; reach /= 2) {
        if (threadIdx.x < reach) partial[threadIdx.x] += partial[threadIdx.x + reach];
        __syncthreads();
    }
    float scale = rsqrtf(partial[0] / width + 1e-6f);
    for (int i = threadIdx.x; i < width; i += BLOCK) y[row * width + i] = x[row * width + i] * scale * weight[i];
}

extern "C" void launch_rmsnorm(const float* x, const float* weight, float* y, int rows, int width) {
    rmsnorm<<<rows, BLOCK>>>(x, weight, y, rows, width);
}
