#ifndef BLOCK
#define BLOCK 256
#endif

// One thread for each row, so neighbouring threads read addresses that lie a whole row apart.
__global__ void rmsnorm(const float* x, const float* weight, float* y, int rows, int width) {
    int row = blockIdx.x * BLOCK + threadIdx.x;
    if (row >= rows) return;
    float squares = 0;
    for (int i = 0; i < width; i++) squares += x[row * width + i] * x[row * width + i];
    float scale = rsqrtf(squares / width + 1e-6f);
    for (int i = 0; i < width; i++) y[row * width + i] = x[row * width + i] * scale * weight[i];
}

extern "C" void launch_rmsnorm(const float* x, const float* weight, float* y, int rows, int width) {
    rmsnorm<<<(rows + BLOCK - 1) / BLOCK, BLOCK>>>(x, weight, y, rows, width);
}
