// Eigen's product, in a module of its own: compiled for AVX2 inside the program, its inline
// functions could stand in for those that must run on any CPU.
#include <Eigen/Core>
#include <cstdint>

/// out [rows, columns] = a [rows, depth] times the transpose of weight [columns, depth].
extern "C" [[gnu::visibility("default")]] void eigen_gemm(int64_t rows, int64_t columns,
                                                          int64_t depth, const float* a,
                                                          const float* weight, float* out) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Matrix::Map(out, rows, columns).noalias() =
      Matrix::Map(a, rows, depth) * Matrix::Map(weight, columns, depth).transpose();
}
