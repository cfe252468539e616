// Cooperative groups on 32-lane warps, with the ballots, reductions, scans and partitions that HIP's lack.
#pragma once
#include "compat.h"
#include "compat_warp.h"

extern "C" __device__ void __ockl_grid_sync();

namespace cooperative_groups32 {

// Any group whose threads lie in one warp: the lanes of `mask`, ranked in order.
class coalesced_group {
public:
    __device__ explicit coalesced_group(unsigned mask, unsigned rank = 0, unsigned count = 1)
        : mask_(mask), meta_rank_(rank), meta_size_(count) {}
    __device__ void sync() const { __syncwarp32(mask_); }
    __device__ unsigned thread_rank() const { return __popc(mask_ & __lanemask_lt32()); }
    __device__ unsigned num_threads() const { return __popc(mask_); }
    __device__ unsigned size() const { return num_threads(); }
    __device__ unsigned meta_group_rank() const { return meta_rank_; }
    __device__ unsigned meta_group_size() const { return meta_size_; }
    __device__ unsigned get_mask() const { return mask_; }

    template <class T> __device__ T shfl(T value, unsigned rank) const {
        unsigned lanes = mask_;
        for (rank %= size(); rank; rank--) lanes &= lanes - 1;
        return wavesmith::from_lane(value, __builtin_ctz(lanes));
    }
    template <class T> __device__ T shfl_up(T value, unsigned delta) const {
        return shfl(value, thread_rank() >= delta ? thread_rank() - delta : thread_rank());
    }
    template <class T> __device__ T shfl_down(T value, unsigned delta) const {
        return shfl(value, thread_rank() + delta < size() ? thread_rank() + delta : thread_rank());
    }
    __device__ int any(int vote) const { return __any_sync32(mask_, vote); }
    __device__ int all(int vote) const { return __all_sync32(mask_, vote); }
    __device__ unsigned ballot(int vote) const { return by_rank(__ballot_sync32(mask_, vote)); }
    template <class T> __device__ unsigned match_any(T value) const {
        return by_rank(__match_any_sync32(mask_, value));
    }
    template <class T> __device__ unsigned match_all(T value, int& all_same) const {
        return by_rank(__match_all_sync32(mask_, value, &all_same));
    }

protected:
    __device__ unsigned by_rank(unsigned lanes) const {
        unsigned first = __builtin_ctz(mask_), packed = 0, rank = 0;
        if (!((mask_ >> first) & ((mask_ >> first) + 1))) return lanes >> first;
        for (unsigned left = mask_; left; left &= left - 1) packed |= (lanes >> __builtin_ctz(left) & 1) << rank++;
        return packed;
    }
    unsigned mask_, meta_rank_, meta_size_;
};

template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size> class thread_block_tile<Size, void> : public coalesced_group {
    static_assert(Size && Size <= 32 && !(Size & (Size - 1)),
                  "Only tiles of 1 to 32 threads are ported: use the block");

public:
    __device__ thread_block_tile(unsigned rank, unsigned count)
        : coalesced_group(~0u >> (32 - Size) << (__laneid32() & -Size), rank, count) {}
    __device__ static unsigned thread_rank() { return __laneid32() & (Size - 1); }
    __host__ __device__ static constexpr unsigned num_threads() { return Size; }
    __host__ __device__ static constexpr unsigned size() { return Size; }
    template <class T> __device__ T shfl(T value, int rank) const { return __shfl32(value, rank, Size); }
    template <class T> __device__ T shfl_up(T value, unsigned delta) const { return __shfl_up32(value, delta, Size); }
    template <class T> __device__ T shfl_down(T value, unsigned delta) const {
        return __shfl_down32(value, delta, Size);
    }
    template <class T> __device__ T shfl_xor(T value, unsigned bits) const { return __shfl_xor32(value, bits, Size); }
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size, void> {
public:
    using thread_block_tile<Size, void>::thread_block_tile;
};

struct thread_block {
    __device__ static void sync() { __syncthreads(); }
    __device__ static unsigned thread_rank() {
        return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    }
    __device__ static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
    __device__ static unsigned size() { return num_threads(); }
    __device__ static dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    __device__ static dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    __device__ static dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
    __device__ static dim3 group_dim() { return dim_threads(); }
};

struct grid_group {
    using Count = unsigned long long;
    __device__ static void sync() { __ockl_grid_sync(); }
    __device__ static bool is_valid() { return __ockl_grid_is_valid(); }
    __device__ static Count block_rank() {
        return blockIdx.x + Count(gridDim.x) * (blockIdx.y + gridDim.y * blockIdx.z);
    }
    __device__ static Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
    __device__ static Count thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    __device__ static Count num_threads() { return num_blocks() * thread_block::size(); }
    __device__ static Count size() { return num_threads(); }
    __device__ static dim3 block_index() { return thread_block::group_index(); }
    __device__ static dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
    __device__ static dim3 group_dim() { return dim_blocks(); }
};

// A group whose kind is known only at run time.
class thread_group {
public:
    __device__ thread_group(grid_group grid) : kind_(Grid), rank_(grid.thread_rank()), size_(grid.size()) {}
    __device__ thread_group(thread_block block) : kind_(Block), rank_(block.thread_rank()), size_(block.size()) {}
    __device__ thread_group(const coalesced_group& lanes) : thread_group(lanes.thread_rank(), lanes.size()) {}
    __device__ thread_group(unsigned rank, unsigned size) : kind_(Lanes), rank_(rank), size_(size) {}
    __device__ void sync() const {
        kind_ == Lanes ? __syncwarp32() : kind_ == Block ? __syncthreads() : grid_group::sync();
    }
    __device__ unsigned long long thread_rank() const { return rank_; }
    __device__ unsigned long long num_threads() const { return size_; }
    __device__ unsigned long long size() const { return size_; }

private:
    enum { Grid, Block, Lanes } kind_;
    unsigned long long rank_, size_;
};

__device__ inline grid_group this_grid() { return {}; }
__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline thread_block_tile<1> this_thread() { return {0, 1}; }
__device__ inline coalesced_group coalesced_threads() { return coalesced_group(__activemask32()); }
template <class Group> __device__ void sync(const Group& group) { group.sync(); }
template <class Group> __device__ auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> __device__ auto group_size(const Group& group) { return group.size(); }

template <unsigned Size, class Parent>
__device__ thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
    return {unsigned(parent.thread_rank() / Size), unsigned((parent.size() + Size - 1) / Size)};
}
__device__ inline thread_group tiled_partition(const thread_group& parent, unsigned size) {
    unsigned rank = parent.thread_rank() % size, left = parent.size() - (parent.thread_rank() - rank);
    return {rank, left < size ? left : size};
}
template <class Label> __device__ coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
    unsigned lanes = __match_any_sync32(parent.get_mask(), label), first = lanes & -lanes;
    unsigned leaders = __ballot_sync32(parent.get_mask(), first == __lanemask_eq32());
    return coalesced_group(lanes, __popc(leaders & (first - 1)), __popc(leaders));
}
__device__ inline coalesced_group binary_partition(const coalesced_group& parent, bool side) {
    unsigned chosen = __ballot_sync32(parent.get_mask(), side), others = __ballot_sync32(parent.get_mask(), !side);
    return chosen && others ? coalesced_group(side ? chosen : others, side, 2) : coalesced_group(chosen | others);
}

#define WAVESMITH_OPERATOR(name, expression)                           \
    template <class T> struct name {                                   \
        __device__ T operator()(T a, T b) const { return expression; } \
    };
WAVESMITH_OPERATOR(plus, a + b)
WAVESMITH_OPERATOR(less, b < a ? b : a)
WAVESMITH_OPERATOR(greater, a < b ? b : a)
WAVESMITH_OPERATOR(bit_and, a& b)
WAVESMITH_OPERATOR(bit_or, a | b)
WAVESMITH_OPERATOR(bit_xor, a ^ b)
#undef WAVESMITH_OPERATOR

template <class Group, class T, class Operation = plus<T>>
__device__ T inclusive_scan(const Group& group, T value, Operation combine = {}) {
    for (unsigned step = 1; step < group.size(); step *= 2) {
        T earlier = group.shfl_up(value, step);
        if (group.thread_rank() >= step) value = combine(value, earlier);
    }
    return value;
}
template <class Group, class T, class Operation = plus<T>>
__device__ T exclusive_scan(const Group& group, T value, Operation combine = {}) {
    T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() ? earlier : T{};
}
template <unsigned Size, class T, class Operation>
__device__ T reduce(const thread_block_tile<Size>& tile, T value, Operation combine) {
    for (unsigned step = Size / 2; step; step /= 2) value = combine(value, tile.shfl_xor(value, step));
    return value;
}
template <class T, class Operation> __device__ T reduce(const coalesced_group& group, T value, Operation combine) {
    return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

template <class Group, class Function, class... Arguments>
__device__ void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
    if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

// The copy is done at once, so waiting for it is only a barrier.
template <class Group> __device__ void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
    for (size_t i = group.thread_rank(); i < bytes; i += group.size()) ((char*)to)[i] = ((const char*)from)[i];
}
template <class Group, class T>
__device__ void memcpy_async(const Group& group, T* to, size_t room, const T* from, size_t count) {
    for (size_t i = group.thread_rank(); i < count && i < room; i += group.size()) to[i] = from[i];
}
template <class Group> __device__ void wait(const Group& group) { group.sync(); }
template <unsigned Stages, class Group> __device__ void wait_prior(const Group& group) { group.sync(); }

}  // namespace cooperative_groups32
