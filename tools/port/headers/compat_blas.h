// hipBLAS with cuBLAS's signatures.
#pragma once
#include "compat.h"

// Before ROCm 7, these choose hipDataType and HIP's own half and complex types.
#ifndef HIPBLAS_V2
#define HIPBLAS_V2
#endif
#ifdef __HIPCC__
#define HIPBLAS_USE_HIP_HALF
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#endif
#include <hip/hip_complex.h>
#include <hipblas/hipblas.h>

#ifdef __cplusplus
// cuBLAS still takes a data type as the compute type.
namespace wavesmith {
inline hipblasComputeType_t compute_type(hipDataType type) {
    if (type == HIP_R_16F) return HIPBLAS_COMPUTE_16F;
    if (type == HIP_R_32I) return HIPBLAS_COMPUTE_32I;
    return type == HIP_R_64F || type == HIP_C_64F ? HIPBLAS_COMPUTE_64F : HIPBLAS_COMPUTE_32F;
}
}  // namespace wavesmith

#define WAVESMITH_GEMM_SHAPE \
    hipblasHandle_t handle, hipblasOperation_t op_a, hipblasOperation_t op_b, int m, int n, int k, const void *alpha

inline hipblasStatus_t hipblasGemmEx(WAVESMITH_GEMM_SHAPE, const void* a, hipDataType a_type, int lda, const void* b,
                                     hipDataType b_type, int ldb, const void* beta, void* c, hipDataType c_type,
                                     int ldc, hipDataType compute, hipblasGemmAlgo_t algorithm) {
    return hipblasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                         wavesmith::compute_type(compute), algorithm);
}
inline hipblasStatus_t hipblasGemmStridedBatchedEx(WAVESMITH_GEMM_SHAPE, const void* a, hipDataType a_type, int lda,
                                                   long long stride_a, const void* b, hipDataType b_type, int ldb,
                                                   long long stride_b, const void* beta, void* c, hipDataType c_type,
                                                   int ldc, long long stride_c, int batch, hipDataType compute,
                                                   hipblasGemmAlgo_t algorithm) {
    return hipblasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, stride_a, b, b_type, ldb,
                                       stride_b, beta, c, c_type, ldc, stride_c, batch,
                                       wavesmith::compute_type(compute), algorithm);
}
inline hipblasStatus_t hipblasSgemmEx(WAVESMITH_GEMM_SHAPE, const void* a, hipDataType a_type, int lda, const void* b,
                                      hipDataType b_type, int ldb, const float* beta, void* c, hipDataType c_type,
                                      int ldc) {
    return hipblasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                         HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT);
}
#undef WAVESMITH_GEMM_SHAPE
#endif
