// The device library stands in for AMDGPU's intrinsics and for OCKL and OCML. It is inlined into the kernels.
// `llvm.amdgcn.a.b.i32` is looked up as `amdgcn_a_b_i32`, then as `amdgcn_a_b`.
#pragma once
#include "../runtime/abi.h"

using namespace ws;
using f16 = _Float16;
using f16x2 = f16 __attribute__((ext_vector_type(2)));

// The lowering tool replaces calls to these.
extern "C" {
__attribute__((const)) u32 __ws_id(Id which);
__attribute__((const)) Lane* __ws_lane();
u64 __ws_meet(u32 kind, u64 offer);
u32 __ws_shuffle(u32 value, u32 source);
}

inline u32 own_lane() { return __ws_id(Thread) & (__ws_id(WaveSize) - 1); }
