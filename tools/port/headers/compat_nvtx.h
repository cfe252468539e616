// NVTX's ranges and marks, through ROCTX. Link with -lroctx64. Colours, domains and categories are dropped.
#pragma once
#include <roctracer/roctx.h>
#include <stdint.h>

#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE sizeof(nvtxEventAttributes_t)
enum { NVTX_COLOR_UNKNOWN, NVTX_COLOR_ARGB };
enum { NVTX_MESSAGE_UNKNOWN, NVTX_MESSAGE_TYPE_ASCII };

typedef struct {
    uint16_t version, size;
    uint32_t category;
    int32_t colorType;
    uint32_t color;
    int32_t messageType;
    union { const char* ascii; } message;
} nvtxEventAttributes_t;

static inline const char* wavesmith_message(const nvtxEventAttributes_t* event) {
    return event->messageType == NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii : "";
}
#define nvtxRangePushEx(event) roctxRangePushA(wavesmith_message(event))
#define nvtxRangeStartEx(event) roctxRangeStartA(wavesmith_message(event))
#define nvtxMarkEx(event) roctxMarkA(wavesmith_message(event))
#define nvtxNameCudaStreamA(stream, name) ((void)(stream), (void)(name))
#define nvtxNameCudaEventA(event, name) ((void)(event), (void)(name))
#define nvtxNameCudaDeviceA(device, name) ((void)(device), (void)(name))
#define nvtxNameOsThreadA(thread, name) ((void)(thread), (void)(name))
