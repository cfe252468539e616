// hipBLASLt, after hipBLAS has been given cuBLAS's signatures.
#pragma once
#include "compat_blas.h"
#include <hipblaslt/hipblaslt.h>
