#include <cmath>
#include <vector>

// Column by column, so each read lies a whole row after the last.
extern "C" void launch_rmsnorm(const float* x, const float* weight, float* y, int rows, int width) {
    std::vector<float> squares(rows);
    for (int i = 0; i < width; i++)
        for (int row = 0; row < rows; row++) squares[row] += x[row * width + i] * x[row * width + i];
    for (int i = 0; i < width; i++)
        for (int row = 0; row < rows; row++)
            y[row * width + i] = x[row * width + i] / std::sqrt(squares[row] / width + 1e-6f) * weight[i];
}
