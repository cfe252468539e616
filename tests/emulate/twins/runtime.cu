#include <cooperative_groups.h>

#include "twin.h"

__device__ int counter = 5;
__constant__ float weights[3];
__managed__ int managed = 40;

struct Big { int values[40]; char tail; };
struct Shape { __device__ virtual int area(int side) const = 0; };
struct Square : Shape { __device__ int area(int side) const override { return side * side; } };
__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__global__ void step(int* out, int by) { out[threadIdx.x] = out[threadIdx.x] * 2 + by + weights[threadIdx.x % 3]; }
__global__ void language(int* out, char small, Big big, double wide, bool flag) {
    Shape* shape = new Square;
    out[threadIdx.x] = small + big.values[threadIdx.x] + big.tail + wide + flag + fibonacci(threadIdx.x) + shape->area(threadIdx.x);
    delete static_cast<Square*>(shape);
    atomicAdd(&counter, 1), atomicAdd(&managed, 2);
}
__global__ void indices(int* out) {
    atomicAdd(out + (blockIdx.x + 3 * blockIdx.y + 5 * blockIdx.z) % 8, threadIdx.x + 10 * threadIdx.y + 100 * threadIdx.z + gridDim.z);
}

// Each block waits for the one after it, so all must be running at once.
__global__ void relay(volatile int* flags) {
    if (threadIdx.x == 0) {
        while (blockIdx.x + 1 < gridDim.x && !flags[blockIdx.x + 1]) {}
        flags[blockIdx.x] = blockIdx.x + 1 < gridDim.x ? flags[blockIdx.x + 1] + 1 : 1;
    }
}
__global__ void locked(int* out) {
    for (bool done = false; !done;) {
        if (atomicCAS(out + 7, 0, 1) == 0) {
            *(volatile int*)out += threadIdx.x;
            __threadfence();
            atomicExch(out + 7, 0);
            done = true;
        }
        __syncwarp(__activemask());
    }
}
__global__ void handshake(int* out) {
    __shared__ int message;
    __shared__ volatile int ready;
    if (threadIdx.x == 0) ready = 0;
    __syncthreads();
    if (threadIdx.x == 100) {
        message = 42;
        __threadfence_block();
        ready = 1;
    }
    if (threadIdx.x < 8) {
        while (!ready) {}
        __threadfence_block();
        out[threadIdx.x] = message;
    }
}
__global__ void whole_grid(int* out) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    for (int round = 0; round < 3; round++) {
        int neighbour = out[(blockIdx.x + 1) % 8];
        grid.sync();
        if (threadIdx.x == 0) out[blockIdx.x] += neighbour + blockIdx.x;
        grid.sync();
    }
}

int* out;
void show(const char* name) {
    int host[8];
    cudaDeviceSynchronize();
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    printf("%s:", name);
    for (int value : host) printf(" %d", value);
    printf(" (%d)\n", cudaGetLastError() != cudaSuccess);
    cudaMemset(out, 0, sizeof host);
    cudaDeviceSynchronize();
}

int main() {
    cudaMalloc(&out, 8 * sizeof(int));
    cudaMemset(out, 0, 8 * sizeof(int));
    float given[] = {1, 2, 3};
    cudaMemcpyToSymbol(weights, given, sizeof given);
    Big big{{9, 8, 7}, 3};
    language<<<1, 8>>>(out, 2, big, 4.0, true);
    show("language");
    int count;
    cudaMemcpyFromSymbol(&count, counter, sizeof count);
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    printf("%d %d %d\n", count, managed, properties.warpSize);
    indices<<<dim3(2, 3, 4), dim3(5, 3, 2)>>>(out);
    show("indices");
    step<<<1, 2048>>>(out, 1);
    show("too large");

    cudaStream_t first, second;
    cudaEvent_t fork, join;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&fork), cudaEventCreate(&join, cudaEventDisableTiming);
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    step<<<1, 8, 0, first>>>(out, 1);
    cudaEventRecord(fork, first), cudaStreamWaitEvent(second, fork);
    cudaMemcpyAsync(out + 4, out, 2 * sizeof(int), cudaMemcpyDeviceToDevice, second);
    cudaEventRecord(join, second), cudaStreamWaitEvent(first, join);
    cudaStreamEndCapture(first, &graph);
    show("captured");
    cudaGraphInstantiate(&replay, graph);
    for (int i = 0; i < 3; i++) cudaGraphLaunch(replay, first);
    show("replayed");

    int rows[2][3] = {{1, 2, 3}, {4, 5, 6}};
    cudaMemcpy2D(out, 16, rows, 12, 8, 2, cudaMemcpyHostToDevice);
    show("pitched");
    relay<<<8, 64>>>(out);
    show("relay");
    locked<<<3, 96>>>(out);
    show("locked");
    handshake<<<1, 128>>>(out);
    show("handshake");
    void* arguments[] = {&out};
    cudaLaunchCooperativeKernel((void*)whole_grid, 8, 96, arguments);
    show("grid");
}
