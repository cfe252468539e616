"""Seeded CUDA programs with divergent control flow, whose output CUDA defines exactly.

Every warp operation names the lanes that take part, so the result does not depend on when NVIDIA's hardware
reconverges. The emulator has no such freedom: it gives the same answer only if it reconverges where a wave does.
"""

import random
import sys

SEEDS = range(4)
KERNELS = 16
MAIN = """
int main() {
    unsigned* out;
    cudaMallocManaged(&out, 2 * 160 * sizeof(unsigned));
    for (auto kernel : {%s}) {
        kernel<<<2, 160>>>(out);
        cudaDeviceSynchronize();
        unsigned digest = 0;
        for (int i = 0; i < 2 * 160; i++) digest = digest * 16777619u ^ out[i];
        printf("%%08x\\n", digest);
    }
}
"""
HELPERS = """#include <cstdio>
#include <initializer_list>
__device__ unsigned mix(unsigned v, unsigned salt) { return (v ^ v >> 13 ^ salt) * 2654435761u; }
__device__ __noinline__ unsigned from_neighbour(unsigned mask, unsigned v) {
    unsigned above = mask >> (threadIdx.x & 31) >> 1;
    return __shfl_sync(mask, v, above ? (threadIdx.x & 31) + __ffs(above) : __ffs(mask) - 1);
}
"""


class Generator:
    def __init__(self, seed):
        self.rng, self.names = random.Random(seed), 0

    def below(self, bound):
        # random() is the one method whose sequence Python promises to keep.
        return int(self.rng.random() * bound)

    def pick(self, *choices):
        return choices[self.below(len(choices))]

    def name(self):
        self.names += 1
        return f"m{self.names}"

    def condition(self):
        own = f"(mix(v, {self.below(999)}) >> 9 & 7) < {1 + self.below(6)}"
        return self.pick(own, own, f"threadIdx.x % {2 + self.below(6)} == 1", f"threadIdx.x > {self.below(160)}")

    def operation(self, mask):
        return self.pick(
            f"v += __shfl_sync({mask}, v, __ffs({mask}) - 1);",
            f"v ^= __shfl_sync({mask}, v, 31 - __clz({mask}));",
            f"v += from_neighbour({mask}, v);",
            f"v += __ballot_sync({mask}, {self.condition()});",
            f"v += __any_sync({mask}, {self.condition()}) + 2 * __all_sync({mask}, {self.condition()});",
            f"v ^= __match_any_sync({mask}, v >> 30);",
            f"v += __reduce_{self.pick('add', 'min', 'max', 'xor')}_sync({mask}, v);",
            f"tile[threadIdx.x] = v; __syncwarp({mask}); v += tile[(threadIdx.x & ~31) + __ffs({mask}) - 1];"
            f" __syncwarp({mask});",
        )

    def block(self, mask, depth):
        return "\n".join(self.statement(mask, depth) for _ in range(1 + self.below(3)))

    def statement(self, mask, depth):
        kind, inner, test = self.below(7) if depth else 0, self.name(), self.condition()
        if kind < 2:
            return f"{self.operation(mask)} v = mix(v, threadIdx.x);"
        if kind < 4:
            other = self.name()
            return (
                f"{{ bool taken = {test}; unsigned {inner} = __ballot_sync({mask}, taken), {other} = {mask} & ~{inner};\n"
                f"if (taken) {{ {self.block(inner, depth - 1)} }} else {{ {self.block(other, depth - 1)} }} }}"
            )
        if kind == 4:
            cases = "".join(f"case {n}: {{ {self.block(inner, depth - 1)} }} break;\n" for n in range(3))
            return f"{{ unsigned key = v >> 30, {inner} = __match_any_sync({mask}, key); switch (key) {{ {cases} }} }}"
        rest = self.name()
        return (
            f"for (unsigned i = 0, {inner} = {mask};; i++) {{\n"
            f"bool stays = i < 2 || (i < 5 && {test}); {inner} = __ballot_sync({inner}, stays); if (!stays) break;\n"
            f"bool skips = {self.condition()}; unsigned {rest} = __ballot_sync({inner}, !skips); if (skips) continue;\n"
            f"{self.block(rest, depth - 1)} }}"
        )

    def kernel(self, index):
        leaves = self.condition()
        return (
            f"__global__ void k{index}(unsigned* out) {{\n__shared__ unsigned tile[160];\n"
            "unsigned at = blockIdx.x * blockDim.x + threadIdx.x, v = mix(at, 1);\n"
            f"{self.block('~0u', 3)}\n"
            "__syncthreads(); tile[threadIdx.x] = v; __syncthreads(); v += tile[159 - threadIdx.x]; __syncthreads();\n"
            f"bool leaves = {leaves}; unsigned left = __ballot_sync(~0u, !leaves);\n"
            f"if (leaves) {{ out[at] = v; return; }}\n{self.block('left', 2)}\nout[at] = v;\n}}\n"
        )


def program(seed):
    generator = Generator(seed)
    kernels = "".join(map(generator.kernel, range(KERNELS)))
    return HELPERS + kernels + MAIN % ", ".join(f"k{index}" for index in range(KERNELS))


if __name__ == "__main__":
    print(program(int(sys.argv[1])))
