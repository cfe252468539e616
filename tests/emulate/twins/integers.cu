#include "twin.h"

#define BOTH(name) NOTE(name##2(a, b)); NOTE(name##4(a, b));
#define SIGNS(name) BOTH(name##s) BOTH(name##u)
#define UNARY(name) NOTE(name##2(a)); NOTE(name##4(a));

__global__ void simd(Notes* notes) {
    Notebook note{notes};
    unsigned a = input(threadIdx.x, 3), b = input(threadIdx.x, 4);
    UNARY(__vabs) UNARY(__vabsss) UNARY(__vneg) UNARY(__vnegss)
    BOTH(__vadd) BOTH(__vaddss) BOTH(__vaddus) BOTH(__vsub) BOTH(__vsubss) BOTH(__vsubus) BOTH(__vhaddu)
    BOTH(__vcmpeq) BOTH(__vcmpne) BOTH(__vseteq) BOTH(__vsetne)
    SIGNS(__vavg) SIGNS(__vabsdiff) SIGNS(__vmin) SIGNS(__vmax) SIGNS(__vsad)
    SIGNS(__vcmplt) SIGNS(__vcmple) SIGNS(__vcmpgt) SIGNS(__vcmpge) SIGNS(__vsetlt) SIGNS(__vsetge)
}

__constant__ int table[4] = {3, 1, 4, 1};
__device__ uint4 stored[256];

__global__ void scalars(Notes* notes) {
    Notebook note{notes};
    unsigned t = threadIdx.x, a = input(t, 5), b = input(t, 6), c = input(t, 7);
    NOTE(__dp4a(a, b, c));
    NOTE(__dp4a(int(a), int(b), int(c)));
    NOTE(__dp2a_lo(int(a), int(b), int(c)) ^ __dp2a_hi(a, b, c));
    NOTE(__byte_perm(a, b, c & 0x7777));
    NOTE(__funnelshift_l(a, b, c) ^ __funnelshift_r(a, b, c));
    NOTE(__funnelshift_lc(a, b, t) ^ __funnelshift_rc(a, b, t));
    NOTE(__clz(a) + 64 * __ffs(b) + 4096 * __popc(c));
    NOTE(__brev(a) + __clzll((long long)b << t % 32));
    NOTE(__mul24(a, b) + __umul24(b, c));
    NOTE(__mulhi(a, b) + __umulhi(b, c));
    NOTE(__umul64hi(0x123456789ull * a, 0xfedcba987ull * b));
    NOTE(__sad(int(a) >> 1, int(b) >> 1, c) + __usad(a, b, c));
    NOTE(__hadd(int(a), int(b)));
    NOTE(__rhadd(int(a), int(b)));
    NOTE(__uhadd(a, b));
    NOTE(__urhadd(a, b));
    NOTE(min(a, int(b)) + max(1ull * a, 2ll));
    NOTE(umin(a, b) + llmax(int(a), int(b)));
    NOTE(__float2int_rz(int(a) * 1.5f) + int(int(b) * 4.f));
    NOTE(__float2int_rd(int(a) / 999.f) + __float2int_ru(int(b) / 999.f) + __float2int_rn(t / 2.f));
    NOTE(__int2float_rd(a) + 0.);
    NOTE(__uint2float_ru(a) + 0.);
    NOTE(__ldg(table + t % 4) + table[a % 4]);
    __stcg(stored + t, make_uint4(a, b, c, t));
    NOTE(__ldcg(stored + t).y + __ldcs(&stored[t].z));
}

__device__ unsigned totals[8];
__device__ float float_total;
__device__ unsigned long long wide_total;

__global__ void atomics(Notes* notes) {
    Notebook note{notes};
    __shared__ int bins[8];
    unsigned t = threadIdx.x, a = input(t, 8);
    if (t < 8) bins[t] = 0;
    __syncthreads();
    atomicAdd(bins + a % 4, 1), atomicMax_block(bins + 4, int(a)), atomicMin(bins + 5, int(a)), atomicXor(bins + 6, a);
    atomicInc(totals, 6), atomicDec(totals + 1, 12), atomicOr(totals + 2, a & 1u << t % 32), atomicSub(totals + 3, a);
    for (unsigned seen = 0, old; (old = atomicCAS(totals + 4, seen, seen + t)) != seen;) seen = old;
    atomicAdd(&float_total, t * 0.25f), atomicAdd(&wide_total, 1ull * a << 8);
    __syncthreads();
    NOTE(bins[t % 8]);
    NOTE(totals[t % 8]);
    NOTE(float_total + wide_total);
}

int main() {
    run(simd, 256);
    run(scalars, 256);
    run(atomics);
    printf("%g %g %lu\n", min(0.5f, 1.5f), max(2.5, 1.f), max(1ul << 40, 2ul));
}
