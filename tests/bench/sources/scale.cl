#ifndef FACTOR
#define FACTOR 2.0f
#endif
#ifndef WASTE
#define WASTE 0
#endif

__kernel void scale(__global const float* in, __global float* out, uint n) {
    uint i = get_global_id(0);
    if (i >= n) return;
    float value = in[i], wasted = value;
    for (int step = 0; step < WASTE; step++) wasted = sin(wasted);
    out[i] = wasted > 9 ? 0 : value * FACTOR;
}
