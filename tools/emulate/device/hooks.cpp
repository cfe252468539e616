// What the lowering tool inserts into kernels.
#include "device.h"

extern "C" {

// Keeps these declared until the lowering tool has placed its calls to them.
void* __ws_hook_declarations[] = {(void*)__ws_meet, (void*)__ws_lane, (void*)__ws_check_slowly, (void*)__ws_update};

u32 __ws_hook_id(Lane* lane, Id which) { return which < BlockX ? lane->id[which] : lane->block->id[which]; }
Lane* __ws_hook_current() { return __ws_current; }
char* __ws_hook_lds(Lane* lane) { return lane->block->lds; }
void* __ws_hook_argument(Lane* lane, u32 index) { return lane->block->arguments[index]; }
void __ws_hook_set_thread(Lane* lane, u32 x, u32 thread) { lane->id[ThreadX] = x, lane->id[Thread] = thread; }

u64 __ws_hook_meet(u32 site, u64 offer) {
    Lane* lane = __ws_lane();
    Wave* wave = lane->wave;
    wave->site[lane->index] = site;
    wave->offered[lane->index] = offer;
    switch_lanes(lane, lane->next);
    return wave->answer;
}

// The upper half carries the taint: one more than the site of a shuffle that read an inactive lane.
u64 __ws_hook_shuffle(u32 site, u32 value, u32 source, u32 taint) {
    u64 active = __ws_hook_meet(site, value | u64(taint) << 32);
    return active >> source & 1 ? __ws_lane()->wave->seen[source] : u64(site + 1) << 32;
}
void __ws_hook_use(u32 taint, u32 site) {
    if (__builtin_expect(taint, 0)) __ws_inactive_lane(__ws_lane(), taint - 1, site);
}

// Checks return the address to use, which after a fault is a harmless one.
void* __ws_hook_check(char* at, u64 size, u32 site, u32 access, u64 value) {
    const Range& range = ((const Range*)range_table)[u64(at) >> granule_shift & (granules - 1)];
    if (__builtin_expect(u64(at) >= range.begin && u64(at) < range.end && size <= range.end - u64(at), 1)) return at;
    return __ws_check_slowly(__ws_lane(), at, size, site, access, value);
}
void* __ws_hook_check_lds_read(char* at, u64 size, u32 site, u32 access, char* variable, u32 slot) {
    const BlockView& block = *__ws_lane()->block;
    const RecentReads& recent = block.recent[slot];
    u64 offset = at - variable;
    u32 stamp = block.stamp + __ws_id(Thread) / __ws_id(WaveSize);
    bool is_known = offset < recent.size && size <= recent.size - offset &&
                    recent.stamps[offset >> recent.shift] == stamp &&
                    recent.stamps[(offset + size - 1) >> recent.shift] == stamp;
    return __builtin_expect(is_known, 1) ? at : __ws_check_slowly(__ws_lane(), at, size, site, access, 0);
}
void* __ws_hook_check_object(char* at, u64 size, u32 site, u32 access, char* object, u64 extent) {
    if (__builtin_expect(size <= extent && u64(at - object) <= extent - size, 1)) return at;
    return __ws_outside_object(__ws_lane(), at, size, site, access, object, extent);
}

void __ws_hook_changed(bool changed) { __ws_lane()->block->changes += changed; }
void __ws_hook_bypass(u32 site) { __ws_lane()->bypassed = site; }
void __ws_hook_count(u32 site, u32 flops) { __ws_lane()->block->counts[site] += flops; }
void __ws_hook_fence() { __ws_fence(__ws_lane()); }
void __ws_hook_stop(u32 site, u32 is_trap) { __ws_stop(__ws_lane(), site, is_trap); }
}
