// Allocation, copies, fills and symbols.
#include <cstring>

#include "api.h"

using namespace ws;

namespace {

hipError_t allocate_in(Space space, void** pointer, size_t bytes) {
    if (!pointer) return fail(hipErrorInvalidValue);
    *pointer = bytes ? allocate(bytes, space, current_device) : nullptr;
    return *pointer || !bytes ? hipSuccess : fail(hipErrorOutOfMemory);
}

hipError_t free_memory(void* pointer) {
    if (!pointer || release(pointer)) return hipSuccess;
    if (Allocation found; find_allocation(pointer, found) && found.is_freed)
        host_fault("use_after_free", format("Allocation %u is freed a second time.", found.number));
    return fail(hipErrorInvalidValue);
}

// A host pointer is checked only if it is one of the runtime's.
bool is_usable(const void* at, size_t bytes, const char* role) {
    Allocation found;
    return !at || find_allocation(at, found) ? is_device_memory(at, bytes, role) : true;
}

size_t span(size_t pitch, size_t width, size_t rows) { return width && rows ? pitch * (rows - 1) + width : 0; }

hipError_t copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t rows,
                     hipMemcpyKind kind, hipStream_t stream) {
    if (width > to_pitch || width > from_pitch) return fail(hipErrorInvalidPitchValue);
    hipMemcpy3DParms copy{};
    copy.dstPtr = {to, to_pitch, width, rows}, copy.srcPtr = {(void*)from, from_pitch, width, rows},
    copy.extent = {width, rows, 1}, copy.kind = kind;
    return hipMemcpy3DAsync(&copy, stream);
}

hipError_t fill(void* to, size_t pitch, unsigned value, unsigned element, size_t width, size_t rows,
                hipStream_t stream) {
    return prepare_and_enqueue(
        stream, [&](Work& work) { return prepare_fill(work, {to, element, rows, pitch, value, width}); });
}

char* symbol_bytes(const void* symbol, size_t bytes, size_t offset) {
    const Variable* variable = find_variable(symbol);
    if (!variable) return fail(hipErrorInvalidSymbol), nullptr;
    if (bytes <= variable->size && offset <= variable->size - bytes) return variable->address + offset;
    host_fault("out_of_bounds", format("A copy of %zu bytes at offset %zu of a device variable that has %lu.", bytes,
                                       offset, variable->size));
    return fail(hipErrorInvalidValue), nullptr;
}

}  // namespace

bool ws::is_device_memory(const void* at, size_t bytes, const char* role) {
    const char* kind;
    std::string why = bytes ? why_invalid(at, bytes, kind) : "";
    if (!why.empty()) host_fault(kind, format("%s is %s", role, why.c_str()));
    return why.empty();
}

hipError_t ws::prepare_copy(Work& work, const hipMemcpy3DParms& copy) {
    if (copy.srcArray || copy.dstArray) return fail(hipErrorInvalidValue);
    auto [width, rows, slices] = copy.extent;
    if (!width || !rows || !slices) return hipSuccess;
    auto start = [](const hipPitchedPtr& memory, hipPos at) {
        return (char*)memory.ptr + (at.z * memory.ysize + at.y) * memory.pitch + at.x;
    };
    auto length = [&](const hipPitchedPtr& memory) {
        return span(memory.pitch, width, (slices - 1) * memory.ysize + rows);
    };
    char *to = start(copy.dstPtr, copy.dstPos), *from = start(copy.srcPtr, copy.srcPos);
    // HIP goes by the pointers, not by the direction that it is told.
    if (!is_usable(to, length(copy.dstPtr), "The destination of a copy") ||
        !is_usable(from, length(copy.srcPtr), "The source of a copy"))
        return fail(hipErrorInvalidValue);
    work = [=] {
        for (size_t slice = 0; slice < copy.extent.depth; slice++)
            for (size_t row = 0; row < copy.extent.height; row++)
                memmove(to + (slice * copy.dstPtr.ysize + row) * copy.dstPtr.pitch,
                        from + (slice * copy.srcPtr.ysize + row) * copy.srcPtr.pitch, copy.extent.width);
    };
    return hipSuccess;
}

hipError_t ws::prepare_copy(Work& work, void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
    hipMemcpy3DParms copy{};
    copy.dstPtr = {to, bytes, bytes, 1}, copy.srcPtr = {(void*)from, bytes, bytes, 1}, copy.extent = {bytes, 1, 1},
    copy.kind = kind;
    return prepare_copy(work, copy);
}

hipError_t ws::prepare_fill(Work& work, const hipMemsetParams& fill) {
    size_t bytes = fill.width * fill.elementSize;
    if (!is_device_memory(fill.dst, span(fill.pitch, bytes, fill.height), "The destination of a memset"))
        return fail(hipErrorInvalidValue);
    work = [=] {
        for (size_t row = 0; row < fill.height; row++) {
            char* to = (char*)fill.dst + row * fill.pitch;
            if (fill.elementSize == 1)
                memset(to, fill.value, bytes);
            else
                for (size_t at = 0; at < bytes; at += fill.elementSize) memcpy(to + at, &fill.value, fill.elementSize);
        }
    };
    return hipSuccess;
}

extern "C" {

hipError_t hipMalloc(void** pointer, size_t bytes) { return allocate_in(Space::Device, pointer, bytes); }
hipError_t hipExtMallocWithFlags(void** pointer, size_t bytes, unsigned) { return hipMalloc(pointer, bytes); }
hipError_t hipMallocAsync(void** pointer, size_t bytes, hipStream_t) { return hipMalloc(pointer, bytes); }
hipError_t hipMallocFromPoolAsync(void** pointer, size_t bytes, hipMemPool_t, hipStream_t) {
    return hipMalloc(pointer, bytes);
}
hipError_t hipMallocManaged(void** pointer, size_t bytes, unsigned) {
    return allocate_in(Space::Managed, pointer, bytes);
}
hipError_t hipHostMalloc(void** pointer, size_t bytes, unsigned) { return allocate_in(Space::Pinned, pointer, bytes); }
hipError_t hipHostAlloc(void** pointer, size_t bytes, unsigned flags) { return hipHostMalloc(pointer, bytes, flags); }
hipError_t hipMallocHost(void** pointer, size_t bytes) { return hipHostMalloc(pointer, bytes, 0); }
hipError_t hipMallocPitch(void** pointer, size_t* pitch, size_t width, size_t rows) {
    return hipMalloc(pointer, (*pitch = (width + 255) & -256) * rows);
}
hipError_t hipMalloc3D(hipPitchedPtr* memory, hipExtent extent) {
    memory->xsize = extent.width, memory->ysize = extent.height;
    return hipMallocPitch(&memory->ptr, &memory->pitch, extent.width, extent.height * extent.depth);
}
hipError_t hipFree(void* pointer) { return free_memory(pointer); }
hipError_t hipHostFree(void* pointer) { return free_memory(pointer); }
hipError_t hipFreeHost(void* pointer) { return free_memory(pointer); }
// A graph's allocations stay, so that it can be replayed.
hipError_t hipFreeAsync(void* pointer, hipStream_t stream) {
    return real_stream(stream)->capture ? hipSuccess : free_memory(pointer);
}
hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t* pool, int device) {
    return answer(pool, hipMemPool_t(intptr_t(device + 1)));
}
hipError_t hipMemPoolSetAttribute(hipMemPool_t, hipMemPoolAttr, void*) { return hipSuccess; }
hipError_t hipMemPoolTrimTo(hipMemPool_t, size_t) { return hipSuccess; }

hipError_t hipHostRegister(void* pointer, size_t bytes, unsigned) {
    return add_range(pointer, bytes, "registered host memory"), hipSuccess;
}
hipError_t hipHostUnregister(void* pointer) {
    return remove_range(pointer) ? hipSuccess : fail(hipErrorHostMemoryNotRegistered);
}
hipError_t hipHostGetDevicePointer(void** on_device, void* on_host, unsigned) {
    const char* kind;
    return why_invalid(on_host, 1, kind).empty() ? answer(on_device, on_host) : fail(hipErrorInvalidValue);
}
hipError_t hipMemPrefetchAsync(const void* memory, size_t bytes, int, hipStream_t) {
    return is_usable(memory, bytes, "A prefetch") ? hipSuccess : fail(hipErrorInvalidValue);
}
hipError_t hipMemAdvise(const void*, size_t, hipMemoryAdvise, int) { return hipSuccess; }
hipError_t hipStreamAttachMemAsync(hipStream_t, void*, size_t, unsigned) { return hipSuccess; }
hipError_t hipMemGetInfo(size_t* available, size_t* total) {
    *total = settings().memory_bytes;
    return answer(available, *total - std::min(*total, allocated_bytes() / settings().devices));
}
hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
    *attributes = {};
    if (Allocation found; find_allocation(pointer, found) && !found.is_freed) {
        attributes->type = found.space == Space::Managed  ? hipMemoryTypeManaged
                           : found.space == Space::Pinned ? hipMemoryTypeHost
                                                          : hipMemoryTypeDevice;
        attributes->device = found.device, attributes->devicePointer = (void*)pointer,
        attributes->isManaged = found.space == Space::Managed;
        attributes->hostPointer = attributes->type == hipMemoryTypeDevice ? nullptr : (void*)pointer;
    }
    return hipSuccess;
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    return prepare_and_enqueue(stream, [&](Work& work) { return prepare_copy(work, to, from, bytes, kind); });
}
hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* copy, hipStream_t stream) {
    return prepare_and_enqueue(stream, [&](Work& work) { return prepare_copy(work, *copy); });
}
hipError_t hipMemcpy3D(const hipMemcpy3DParms* copy) { return hipMemcpy3DAsync(copy, nullptr); }
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
    return hipMemcpyAsync(to, from, bytes, kind, nullptr);
}
hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    return hipMemcpyAsync(to, from, bytes, kind, stream);
}
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, std::conditional_t<HIP_VERSION_MAJOR >= 7, const void*, void*> from,
                         size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyDefault);
}
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyDefault);
}
hipError_t hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyDefault);
}
hipError_t hipMemcpyPeer(void* to, int, const void* from, int, size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyDefault);
}
hipError_t hipMemcpyPeerAsync(void* to, int, const void* from, int, size_t bytes, hipStream_t stream) {
    return hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream);
}
hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t rows,
                       hipMemcpyKind kind) {
    return copy_rows(to, to_pitch, from, from_pitch, width, rows, kind, nullptr);
}
hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t rows,
                            hipMemcpyKind kind, hipStream_t stream) {
    return copy_rows(to, to_pitch, from, from_pitch, width, rows, kind, stream);
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream) {
    return fill(to, 0, value, 1, bytes, 1, stream);
}
hipError_t hipMemset(void* to, int value, size_t bytes) { return fill(to, 0, value, 1, bytes, 1, nullptr); }
hipError_t hipMemsetD8(hipDeviceptr_t to, unsigned char value, size_t count) {
    return fill(to, 0, value, 1, count, 1, nullptr);
}
hipError_t hipMemsetD16(hipDeviceptr_t to, unsigned short value, size_t count) {
    return fill(to, 0, value, 2, count, 1, nullptr);
}
hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count) { return fill(to, 0, value, 4, count, 1, nullptr); }
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
    return fill(to, 0, value, 4, count, 1, stream);
}
hipError_t hipMemset2D(void* to, size_t pitch, int value, size_t width, size_t rows) {
    return fill(to, pitch, value, 1, width, rows, nullptr);
}
hipError_t hipMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t rows, hipStream_t stream) {
    return fill(to, pitch, value, 1, width, rows, stream);
}

hipError_t hipMemset3DAsync(hipPitchedPtr to, int value, hipExtent extent, hipStream_t stream) {
    for (size_t slice = 0; slice < extent.depth; slice++)
        if (hipError_t error = fill((char*)to.ptr + slice * to.ysize * to.pitch, to.pitch, value, 1, extent.width,
                                    extent.height, stream))
            return error;
    return hipSuccess;
}
hipError_t hipMemset3D(hipPitchedPtr to, int value, hipExtent extent) {
    return hipMemset3DAsync(to, value, extent, nullptr);
}

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset, hipMemcpyKind kind,
                                  hipStream_t stream) {
    char* to = symbol_bytes(symbol, bytes, offset);
    return to ? hipMemcpyAsync(to, from, bytes, kind, stream) : hipPeekAtLastError();
}
hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset, hipMemcpyKind kind,
                                    hipStream_t stream) {
    char* from = symbol_bytes(symbol, bytes, offset);
    return from ? hipMemcpyAsync(to, from, bytes, kind, stream) : hipPeekAtLastError();
}
hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset, hipMemcpyKind kind) {
    return hipMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, nullptr);
}
hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset, hipMemcpyKind kind) {
    return hipMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, nullptr);
}
hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
    char* found = symbol_bytes(symbol, 0, 0);
    return found ? answer(address, found) : hipPeekAtLastError();
}
hipError_t hipGetSymbolSize(size_t* size, const void* symbol) {
    return find_variable(symbol) ? answer(size, find_variable(symbol)->size) : fail(hipErrorInvalidSymbol);
}
}
