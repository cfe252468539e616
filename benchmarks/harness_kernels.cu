// One kernel that memory limits, and one that arithmetic does.
extern "C" __global__ void triad(const float4* x, const float4* y, float4* z) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 a = x[i], b = y[i];
    z[i] = make_float4(a.x + 2 * b.x, a.y + 2 * b.y, a.z + 2 * b.z, a.w + 2 * b.w);
}

extern "C" __global__ void polynomial(const float* x, const float* y, float* z) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float point = x[i], even = y[i], odd = point;
    for (int step = 0; step < 2048; step++) even = even * point + 0.5f, odd = odd * point + 0.25f;
    z[i] = even + odd;
}
