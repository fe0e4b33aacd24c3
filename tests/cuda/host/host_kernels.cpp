// What the stand-in computes with.
#include <bit>

#include "cuda/elements/grid.hpp"
#include "cuda/library.hpp"
#include "stand_in.hpp"

namespace tenscope::testing {
namespace {

using namespace detail::cuda;

struct HostTeam {
  int members;
  int size() const { return members; }

  template <class Work>
  void each(Work work) const {
    for (int member = members - 1; member >= 0; --member) work(member);
  }

  template <class Op, class Work>
  float combine(Op op, Work work) const {
    float total = work(0);
    for (int member = 1; member < members; ++member) total = op(total, work(member));
    return total;
  }
};

template <class Kernel>
void run_grid(const Kernel& kernel) {
  const Grid grid = grid_for(kernel, 3);
  for (int64_t block = grid.blocks - 1; block >= 0; --block) {
    for (int thread = 0; thread < grid.threads_per_block; ++thread) {
      if constexpr (!RunsInTeams<Kernel>) {
        run_thread(kernel, grid.blocks, block, thread);
      } else if (thread % kernel.teams.size == 0) {
        run_team(kernel, HostTeam{kernel.teams.size}, grid.blocks, block, thread);
      }
    }
  }
}

void require(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(std::string("cuBLASLt needs ") + rule);
}

void check(const Gemm& gemm, const GemmArguments& arguments) {
  const auto [m, k] = gemm.transposes_a ? std::pair(gemm.a.columns, gemm.a.rows)
                                        : std::pair(gemm.a.rows, gemm.a.columns);
  require(m == gemm.d.rows && k == gemm.b.rows && gemm.b.columns == gemm.d.columns, "equal sizes");
  require(gemm.a.dtype == gemm.b.dtype, "one type for a and b");
  require(gemm.d.dtype == gemm.a.dtype || gemm.d.dtype == DType::f32, "d in a's type or f32");
  require(!gemm.allows_tf32 || gemm.a.dtype == DType::f32, "f32 operands for tf32");
  require(gemm.batches >= 1 && gemm.batches <= 65535, "a batch count that fits a grid");
  for (const GemmMatrix& matrix : {gemm.a, gemm.b, gemm.d}) {
    require(matrix.leading >= matrix.rows && matrix.batch_stride >= 0,
            "columns that don't overlap");
  }
  require(gemm.has_c() == (arguments.c != nullptr), "c if and only if it was planned");
  require(gemm.has_bias() == (arguments.bias != nullptr), "a bias if and only if it was planned");
  fault_unless_aligned(arguments.a, gemm.a.alignment_bytes);
  fault_unless_aligned(arguments.b, gemm.b.alignment_bytes);
  fault_unless_aligned(arguments.d, gemm.d.alignment_bytes);
  if (gemm.has_c()) fault_unless_aligned(arguments.c, gemm.c_alignment_bytes);
  if (gemm.has_bias()) {
    fault_unless_aligned(arguments.bias, std::max<int64_t>(gemm.bias_alignment_bytes, 16));
  }
}

// One batch's matrix in f32, with its leading dimension. TF32 keeps 10 bits of the fraction.
std::vector<float> widened(const void* data, const GemmMatrix& matrix, int64_t batch, bool tf32) {
  std::vector<float> values((matrix.columns - 1) * matrix.leading + matrix.rows, NAN);
  for (int64_t column = 0; column < matrix.columns; ++column) {
    for (int64_t i = column * matrix.leading; i < column * matrix.leading + matrix.rows; ++i) {
      values[i] = load<1>({data, matrix.dtype}, batch * matrix.batch_stride + i)[0];
      if (tf32)
        values[i] = std::bit_cast<float>((std::bit_cast<uint32_t>(values[i]) + 0x1000) & ~0x1fffU);
    }
  }
  return values;
}

}  // namespace

void run_on_host(const ElementKernel& kernel) {
  std::visit([](const auto& chosen) { run_grid(chosen); }, kernel);
}

void multiply_on_host(const Gemm& gemm, const GemmArguments& arguments) {
  constexpr int kColumnMajor = 102;
  constexpr int kAsItIs = 111;
  constexpr int kTransposed = 112;
  static const auto sgemm =
      Library("libopenblas.so.0")
          .require<void(int, int, int, int, int, int, float, const float*, int, const float*, int,
                        float, float*, int)>("cblas_sgemm");
  check(gemm, arguments);
  const GemmMatrix& d = gemm.d;
  const auto small = [](int64_t size) { return static_cast<int>(size); };
  std::vector<float> sums(d.rows * d.columns);
  for (int64_t batch = 0; batch < gemm.batches; ++batch) {
    sgemm(kColumnMajor, gemm.transposes_a ? kTransposed : kAsItIs, kAsItIs, small(d.rows),
          small(d.columns), small(gemm.b.rows), arguments.alpha,
          widened(arguments.a, gemm.a, batch, gemm.allows_tf32).data(), small(gemm.a.leading),
          widened(arguments.b, gemm.b, batch, gemm.allows_tf32).data(), small(gemm.b.leading), 0,
          sums.data(), small(d.rows));
    for (int64_t column = 0; column < d.columns; ++column) {
      for (int64_t row = 0; row < d.rows; ++row) {
        const int64_t at = batch * d.batch_stride + column * d.leading + row;
        float value = sums[column * d.rows + row];
        if (gemm.has_c()) value += load<1>({arguments.c, d.dtype}, at)[0];
        if (gemm.has_bias()) value += load<1>({arguments.bias, d.dtype}, row)[0];
        store({arguments.d, d.dtype}, at, splat<1>(gemm.relu && value < 0 ? 0 : value));
      }
    }
  }
}

}  // namespace tenscope::testing
