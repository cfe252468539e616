// Scores each window of 32 tokens. One warp takes one window.
#include <cstdio>
#include <cub/cub.cuh>
#include <cuda_runtime.h>

#include "corpus.h"
#include "tokenizer.h"

#define CHECK(call)                                            \
    if (cudaError_t error = (call); error != cudaSuccess) {    \
        fprintf(stderr, "%s\n", cudaGetErrorString(error));    \
        return 1;                                              \
    }

constexpr int WINDOW = 32, WINDOWS_PER_BLOCK = 4, WINDOWS = 8;

__global__ void score_windows(const int* tokens, int* scores) {
    using Reduce = cub::WarpReduce<int>;
    __shared__ typename Reduce::TempStorage scratch[WINDOWS_PER_BLOCK];
    int position = blockIdx.x * blockDim.x + threadIdx.x;
    int weight = __dp4a(tokens[position] * 0x01010101, 0x04030201, 0);
    int score = Reduce(scratch[threadIdx.x / WINDOW]).Sum(weight);
    if (position % WINDOW == 0) scores[position / WINDOW] = score;
}

int main() {
    std::vector<int> tokens = tokenize(corpus(WINDOWS * WINDOW, 100));
    int *device_tokens, *device_scores, scores[WINDOWS];
    CHECK(cudaMalloc(&device_tokens, tokens.size() * sizeof(int)));
    CHECK(cudaMalloc(&device_scores, sizeof scores));
    CHECK(cudaMemcpy(device_tokens, tokens.data(), tokens.size() * sizeof(int), cudaMemcpyHostToDevice));
    score_windows<<<WINDOWS / WINDOWS_PER_BLOCK, WINDOWS_PER_BLOCK * WINDOW>>>(device_tokens, device_scores);
    CHECK(cudaMemcpy(scores, device_scores, sizeof scores, cudaMemcpyDeviceToHost));
    for (int score : scores) printf("%d ", score);
    printf("\n");
}
