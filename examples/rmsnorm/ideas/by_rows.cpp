#include <cmath>

#ifndef BLOCK
#define BLOCK 1
#endif

// Row by row, so that a row is still in the cache for its second pass. BLOCK sums run side by side.
extern "C" void launch_rmsnorm(const float* x, const float* weight, float* y, int rows, int width) {
    for (int row = 0; row < rows; row++, x += width, y += width) {
        float partial[BLOCK] = {}, squares = 0;
        int done = 0;
        for (; done + BLOCK <= width; done += BLOCK)
            for (int i = 0; i < BLOCK; i++) partial[i] += x[done + i] * x[done + i];
        for (; done < width; done++) squares += x[done] * x[done];
        for (float sum : partial) squares += sum;
        float scale = 1 / std::sqrt(squares / width + 1e-6f);
        for (int i = 0; i < width; i++) y[i] = x[i] * scale * weight[i];
    }
}
