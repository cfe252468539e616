#include "twin.h"

__device__ __align__(16) unsigned cells[160][4];

__global__ void instructions(Notes* notes) {
    Notebook note{notes};
    unsigned t = threadIdx.x, a = input(t, 13), b = input(t, 14), c = input(t, 15), r, s;
    unsigned long long wide;
    float x = int(a) / 4096.f, f;
    unsigned short h;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(r)); note("laneid", r);
    asm("mov.u32 %0, %%lanemask_le;" : "=r"(r)); note("lanemask_le", r);
    asm("mov.u32 %0, %%tid.x;" : "=r"(r)); note("tid", r);
    asm("bfe.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(t % 40), "r"(b % 40)); note("bfe.u32", r);
    asm("bfe.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(t % 40), "r"(b % 40)); note("bfe.s32", r);
    asm("bfi.b32 %0, %1, %2, %3, %4;" : "=r"(r) : "r"(a), "r"(c), "r"(t % 40), "r"(b % 40)); note("bfi", r);
    asm("bfind.s32 %0, %1;" : "=r"(r) : "r"(a)); note("bfind", r);
    asm("lop3.b32 %0, %1, %2, %3, %4;\n" : "=r"(r) : "r"(a), "n"(0x000f000f), "r"(c), "n"((0xf0 & 0xcc) | 0xaa)); note("lop3", r);
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c)); note("prmt", r);
    asm("shf.l.wrap.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(t)); note("shf.l", r);
    asm("shf.r.clamp.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(t)); note("shf.r", r);
    asm("shr.s32 %0, %2, %3; shl.b32 %1, %2, %3;" : "=&r"(r), "=r"(s) : "r"(a), "r"(t % 40)); note("shifts", r ^ s);
    asm("mul.wide.s32 %0, %1, %2;" : "=l"(wide) : "r"(a), "r"(b)); note("mul.wide", wide);
    asm("mad.hi.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c)); note("mad.hi", r);
    r = a, s = b;
    asm("add.cc.u32 %0, %0, %2;\n\t"
        "addc.u32 %1, %1, 0;"
        : "+r"(r), "+r"(s)
        : "r"(c));
    note("carry", 1ull * s << 32 | r);
    asm("sub.cc.u32 %0, %0, %2; subc.u32 %1, %1, 5;" : "+r"(r), "+r"(s) : "r"(b)); note("borrow", 1ull * s << 32 | r);
    asm("mov.b64 %0, {%1, %2};" : "=l"(wide) : "r"(a), "r"(b)); note("pack", wide);
    asm("mov.b64 {%0, %1}, %2;" : "=r"(r), "=r"(s) : "l"(wide * 3)); note("unpack", r - s);
    asm("{ .reg .pred p; .reg .u32 t; setp.lt.s32 p, %1, %2; mov.u32 t, 7; @!p xor.b32 t, %1, 0xff; selp.b32 %0, %2, t, p; }"
        : "=r"(r) : "r"(a), "r"(b));
    note("predicates", r);
    asm("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c)); note("dp4a", r);
    asm("popc.b32 %0, %2; clz.b32 %1, %2;" : "=&r"(r), "=r"(s) : "r"(a)); note("counts", r * 64 + s);
    asm("brev.b32 %0, %1;" : "=r"(r) : "r"(a)); note("brev", r);
    asm("min.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b)); note("min", r);
    asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(r) : "f"(x / 999)); note("cvt.s8", r);
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x / 99)); note("cvt.f16", h);
    asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h)); note("cvt.f32", f);
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(x), "f"(f)); note("cvt.bf16x2", r);
    asm("fma.rn.f32 %0, %1, 0f3FC00000, %1;" : "=f"(f) : "f"(x)); note("fma", f);
    asm("sub.f16x2 %0, %1, %2;" : "=r"(r) : "r"((a & 0x000f000f) | 0x64006400), "r"(0x64086408)); note("sub.f16x2", r);
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(float(t % 9))); note("ex2", int(f + 0.5f));
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, 9};" ::"l"(cells[t]), "r"(a), "r"(b), "r"(c) : "memory");
    asm volatile("ld.global.cg.v2.u32 {%0, %1}, [%2+8];" : "=r"(r), "=r"(s) : "l"(cells[t]) : "memory"); note("memory", r + s);
    asm volatile("{ .reg .pred p; shfl.sync.up.b32 %0|p, %1, 3, 0, -1; @p add.u32 %0, %0, %1; }" : "=&r"(r) : "r"(a)); note("shfl.up", r);
    asm volatile("shfl.sync.down.b32 %0, %1, 2, 0x181f, 0xffffffff;" : "=r"(r) : "r"(a)); note("shfl.down", r);
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }" : "=r"(r) : "r"(a & 8)); note("vote", r);
    asm volatile("" : "+f"(x));
    asm volatile("bar.sync 0;" ::: "memory");
    asm volatile("membar.gl;");
}

int main() { run(instructions); }
