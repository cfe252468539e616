#version 450
#ifndef FACTOR
#define FACTOR 2.0f
#endif
#ifndef WASTE
#define WASTE 0
#endif
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Input { float source[]; };
layout(binding = 1) writeonly buffer Output { float target[]; };
layout(push_constant) uniform Scalars { uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= n) return;
    float value = source[i], wasted = value;
    for (int step = 0; step < WASTE; step++) wasted = sin(wasted);
    target[i] = wasted > 9 ? 0 : value * FACTOR;
}
