// Each twin notes values under names. For every name, a digest of all threads' values is printed.
#pragma once
#include <cuda_runtime.h>

#include <cstdio>
#include <type_traits>

constexpr int most_notes = 256, most_threads = 256;
struct Notes {
    unsigned long long values[most_notes][most_threads];
    char names[most_notes][64];
};

struct Notebook {
    Notes* notes;
    int next = 0;
    template <class T> __device__ void operator()(const char* name, T value) {
        unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * (threadIdx.z + blockDim.z * blockIdx.x));
        using Bits = std::conditional_t<sizeof(T) == 2, unsigned short, std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>>;
        union { T value; Bits bits; } both{value};
        notes->values[next][thread] = both.bits;
        for (int i = 0; thread == 0 && name[i] && i < 63; i++) notes->names[next][i] = name[i];
        next++;
    }
};
#define NOTE(...) note(#__VA_ARGS__, __VA_ARGS__)

// Random bits, with the values at which arithmetic saturates or wraps well represented.
__host__ __device__ inline unsigned input(unsigned index, unsigned salt) {
    unsigned bits = (index * 2 + 1) * 2654435761u ^ salt * 0x9e3779b9u;
    bits = (bits ^ bits >> 15) * 2246822519u;
    const unsigned edges[] = {0, ~0u, 0x80808080u, 0x7f7f7f7fu, 0x80008000u, 0x7fff7fffu, 0x80000000u, 1};
    return bits >> 30 ? bits ^ bits >> 13 : edges[bits >> 8 & 7];
}

inline void run(void (*kernel)(Notes*), dim3 block = 160, int blocks = 1) {
    Notes* notes;
    cudaMallocManaged(&notes, sizeof *notes);
    memset(notes, 0, sizeof *notes);
    kernel<<<blocks, block>>>(notes);
    if (cudaError_t error = cudaDeviceSynchronize()) printf("%s\n", cudaGetErrorString(error));
    for (int row = 0; notes->names[row][0]; row++) {
        unsigned long long digest = 0;
        for (unsigned long long value : notes->values[row]) digest = (digest ^ value ^ digest >> 29) * 1099511628211ull;
        printf("%08x %s\n", unsigned(digest >> 32), notes->names[row]);
    }
}
