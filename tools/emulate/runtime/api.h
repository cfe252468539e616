// What the files that implement HIP's host API share. Work runs when it is queued, which is one of the orders that
// streams allow, unless its stream is being captured into a graph.
#pragma once
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>

#include <functional>

#include "runtime.h"

using Work = std::function<void()>;

struct hipGraphNode {
    Work work;
    std::vector<hipGraphNode*> after;
    size_t position;
};
struct ihipGraph {
    std::vector<hipGraphNode*> nodes;
    std::vector<hipStream_t> capturing;
};
struct ihipStream_t {
    int device;
    unsigned flags;
    int priority;
    ihipGraph* capture;
};

namespace ws {

extern thread_local int current_device;

hipError_t fail(hipError_t error);  // Remembers it for hipGetLastError.
hipError_t enqueue(hipStream_t stream, Work work);
hipStream_t real_stream(hipStream_t stream);
hipGraphNode* add_node(ihipGraph* graph, Work work);

// Each validates its arguments and, on success, fills `work`.
hipError_t prepare_launch(Work& work, const void* stub, dim3 grid, dim3 block, void** arguments, size_t lds_bytes,
                          bool cooperative);
hipError_t prepare_copy(Work& work, void* to, const void* from, size_t bytes, hipMemcpyKind kind);
hipError_t prepare_copy(Work& work, const hipMemcpy3DParms& copy);
hipError_t prepare_fill(Work& work, const hipMemsetParams& fill);

// False, after a fault, unless these bytes are memory that the device can reach.
bool is_device_memory(const void* at, size_t bytes, const char* role);

template <class T> hipError_t answer(T* place, const std::type_identity_t<T>& value) {
    if (!place) return fail(hipErrorInvalidValue);
    *place = value;
    return hipSuccess;
}

template <class Prepare> hipError_t prepare_and_enqueue(hipStream_t stream, Prepare prepare) {
    Work work;
    hipError_t error = prepare(work);
    return error || !work ? error : enqueue(stream, std::move(work));
}

}  // namespace ws
