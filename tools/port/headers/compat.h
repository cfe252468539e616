// The HIP runtime, with CUDA's meaning. Written by Wavesmith, and yours to keep: it needs nothing but HIP.
// A port holds only the parts that it uses.
#pragma once

#if !defined(__HIP_PLATFORM_AMD__) && !defined(__HIP_PLATFORM_NVIDIA__)
#define __HIP_PLATFORM_AMD__ 1
#endif

// Version guards take the branch of a current toolkit, and __CUDA_ARCH__ guards that of a current GPU.
#define WAVESMITH_CUDA_VERSION 12040
#define WAVESMITH_CUDA_MAJOR 12
#define WAVESMITH_CUDA_MINOR 4
#ifndef WAVESMITH_COMPUTE_CAPABILITY
#define WAVESMITH_COMPUTE_CAPABILITY 900
#endif
#ifdef __HIP_DEVICE_COMPILE__
#define WAVESMITH_CUDA_ARCH WAVESMITH_COMPUTE_CAPABILITY
#endif

// A host compiler may see this through a header that it shares with device code, and may know nothing of HIP.
#if __has_include(<hip/hip_runtime.h>)
#include <hip/hip_runtime.h>
#include <math.h>
#include <string.h>
#include <time.h>
#if __has_include("compat_runtime.h") && defined(__cplusplus)
#include "compat_runtime.h"
#endif
#endif

#if __has_include("compat_vectors.h")
#include "compat_vectors.h"
#endif

#ifdef __HIPCC__
#if __has_include("compat_warp.h")
#include "compat_warp.h"
#endif
#if __has_include("compat_intrinsics.h")
#include "compat_intrinsics.h"
#endif
#if __has_include("compat_simd.h")
#include "compat_simd.h"
#endif
#if __has_include("compat_half.h")
#include "compat_half.h"
#endif
#if __has_include("compat_ptx.h")
#include "compat_ptx.h"
#endif
#endif

#if __has_include("compat_names.h")
#include "compat_names.h"
#endif
