#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "twin.h"
namespace cg = cooperative_groups;

__global__ void intrinsics(Notes* notes) {
    Notebook note{notes};
    unsigned t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z), x = input(t, 1), all = ~0u;
    int same = 0;
    NOTE(warpSize + 0);
    NOTE(__shfl_sync(all, x, 37));
    NOTE(__shfl_sync(all, x, t * 7, 8));
    NOTE(__shfl_sync(all, x * 1e-3, -1));
    NOTE(__shfl_up_sync(all, x, 3));
    NOTE(__shfl_up_sync(all, (long long)x << 7, 5, 16));
    NOTE(__shfl_down_sync(all, x, 17));
    NOTE(__shfl_down_sync(all, float(x), 1, 4));
    NOTE(__shfl_xor_sync(all, x, 21));
    NOTE(__shfl_xor_sync(all, x, 9, 8));
    NOTE(__ballot_sync(all, x & 4));
    NOTE(!!__any_sync(all, t == 40) + 2 * !!__all_sync(all, t != 70) + 4 * !!__uni_sync(all, t < 80));
    NOTE(__match_any_sync(all, (unsigned long long)(x & 3) << 40));
    NOTE(__match_all_sync(all, t / 48, &same));
    NOTE(!!same);
    NOTE(__reduce_add_sync(all, x));
    NOTE(__reduce_min_sync(all, int(x)));
    NOTE(__reduce_max_sync(t & 1 ? 0xaaaaaaaa : 0x55555555, x));
    NOTE(__reduce_and_sync(0xfu << (t & 28), x) ^ __reduce_or_sync(all, x & 1u << t % 32));
    NOTE(__activemask());
    NOTE(__syncthreads_count(x & 2));
    NOTE(!!__syncthreads_and(t < 999) + 2 * !!__syncthreads_or(t == 99) + 4 * !!__syncthreads_and(t));
}

__device__ unsigned rank_in(cg::thread_group group) { return group.sync(), group.thread_rank() * 1000 + group.size(); }

__global__ void groups(Notes* notes) {
    Notebook note{notes};
    cg::thread_block block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);
    cg::thread_block_tile<8> tile = cg::tiled_partition<8>(warp);
    int x = input(block.thread_rank(), 2) % 1000;
    NOTE(warp.meta_group_rank() * 100 + warp.meta_group_size());
    NOTE(tile.meta_group_rank() * 100 + tile.meta_group_size());
    NOTE(rank_in(block) + rank_in(tile) + rank_in(cg::tiled_partition(block, 4)));
    NOTE(tile.shfl(x, 3) + tile.shfl_up(x, 2) + tile.shfl_down(x, 5) + tile.shfl_xor(x, 6));
    NOTE(tile.ballot(x & 1) ^ warp.ballot(x & 2));
    NOTE(!!tile.any(x > 900) + 2 * !!tile.all(x < 900));
    NOTE(tile.match_any(x & 1));
    NOTE(cg::reduce(warp, x, cg::plus<int>()) + cg::reduce(tile, x, cg::less<int>()));
    NOTE(cg::inclusive_scan(warp, x));
    NOTE(cg::exclusive_scan(tile, x));
    NOTE(cg::inclusive_scan(tile, x, cg::greater<int>()));
    auto labelled = cg::labeled_partition(warp, x % 3);
    NOTE(labelled.size() * 100 + labelled.thread_rank());
    NOTE(cg::reduce(labelled, x, cg::plus<int>()));
    NOTE(labelled.shfl(x, 0) + labelled.ballot(x & 1));
    NOTE(cg::exclusive_scan(cg::binary_partition(warp, x & 1), x));
    NOTE(cg::this_grid().thread_rank() + 0ull);
}

int main() {
    run(intrinsics, dim3(10, 4, 4));
    run(groups, dim3(16, 6), 2);
}
