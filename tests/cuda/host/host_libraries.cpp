// cuBLASLt and cuDNN, as the stand-in plays them.
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "cuda/library.hpp"
#include "stand_in.hpp"

namespace tenscope::testing {
namespace {

using namespace detail::cuda;

float element(const void* data, DType dtype, int64_t index) {
  if (dtype == DType::f32) return static_cast<const float*>(data)[index];
  const uint16_t bits = static_cast<const uint16_t*>(data)[index];
  return dtype == DType::f16 ? detail::f16_to_float(bits) : detail::bf16_to_float(bits);
}

void set_element(void* data, DType dtype, int64_t index, float value) {
  if (dtype == DType::f32) {
    static_cast<float*>(data)[index] = value;
  } else {
    static_cast<uint16_t*>(data)[index] =
        dtype == DType::f16 ? detail::float_to_f16(value) : detail::float_to_bf16(value);
  }
}

// TF32 keeps 10 bits of the fraction.
float factor(const void* data, DType dtype, int64_t index, bool tf32) {
  const float value = element(data, dtype, index);
  return tf32 ? std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffU) : value;
}

float after_epilogue(Gemm::Epilogue activation, float x) {
  if (activation == Gemm::Epilogue::relu) return x < 0 ? 0 : x;
  if (activation == Gemm::Epilogue::none) return x;
  return x / 2 *
         (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<float>) * (x + 0.044715F * x * x * x)));
}

void require(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(std::string("the library needs ") + rule);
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

// One batch's matrix in f32, with its leading dimension.
std::vector<float> widened(const void* data, const GemmMatrix& matrix, int64_t batch, bool tf32) {
  std::vector<float> values((matrix.columns - 1) * matrix.leading + matrix.rows, NAN);
  for (int64_t column = 0; column < matrix.columns; ++column) {
    for (int64_t i = column * matrix.leading; i < column * matrix.leading + matrix.rows; ++i) {
      values[i] = factor(data, matrix.dtype, batch * matrix.batch_stride + i, tf32);
    }
  }
  return values;
}

using Sizes = std::array<int64_t, 4>;

std::vector<float> factors(const void* data, const Sizes& sizes,
                           const detail::cuda::Convolution& convolution) {
  fault_unless_aligned(data, convolution.alignment_bytes);
  std::vector<float> values(sizes[0] * sizes[1] * sizes[2] * sizes[3]);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = factor(data, convolution.dtype, i, convolution.allows_tf32);
  }
  return values;
}

// A transposed convolution has the same taps, with what they read and what they add to swapped.
// `use` gets the first channels of a pixel of each side, and the tap's place in a filter.
template <class Use>
void for_each_tap(const detail::cuda::Convolution& c, Use use) {
  const Sizes& large = c.transposed ? c.y : c.x;
  const Sizes& small = c.transposed ? c.x : c.y;
  for (const int side : {0, 1}) {
    const int64_t reach = (c.weight[2 + side] - 1) * c.dilation[side] + 1;
    require(small[2 + side] == (large[2 + side] + 2 * c.padding[side] - reach) / c.stride[side] + 1,
            "sizes that agree with the window");
  }
  for (int64_t pixel = 0; pixel < small[0] * small[2] * small[3]; ++pixel) {
    for (int64_t tap = 0; tap < c.weight[2] * c.weight[3]; ++tap) {
      const int64_t y = pixel / small[3] % small[2] * c.stride[0] - c.padding[0] +
                        tap / c.weight[3] * c.dilation[0];
      const int64_t x =
          pixel % small[3] * c.stride[1] - c.padding[1] + tap % c.weight[3] * c.dilation[1];
      if (y < 0 || y >= large[2] || x < 0 || x >= large[3]) continue;
      const int64_t image = pixel / small[3] / small[2];
      use(((image * large[2] + y) * large[3] + x) * large[1], pixel * small[1], tap * c.weight[1]);
    }
  }
}

}  // namespace

void fault_unless_aligned(const void* address, size_t bytes) {
  require(reinterpret_cast<uintptr_t>(address) % bytes == 0, "aligned addresses");
}

void convolve_on_host(const detail::cuda::Convolution& c, const ConvolutionArguments& arguments) {
  require(c.has_bias == (arguments.bias != nullptr), "a bias if and only if it was planned");
  require(c.has_residual == (arguments.residual != nullptr), "a residual only if it was planned");
  for (const void* address :
       std::array<const void*, 3>{arguments.bias, arguments.residual, arguments.y}) {
    fault_unless_aligned(address, c.alignment_bytes);
  }
  const std::vector<float> x = factors(arguments.x, c.x, c);
  const std::vector<float> weight = factors(arguments.weight, c.weight, c);
  std::vector<float> y(c.y[0] * c.y[1] * c.y[2] * c.y[3]);
  const int64_t filters = c.weight[0];
  const int64_t depth = c.weight[1];
  const int64_t filters_per_group = filters / ((c.transposed ? c.y : c.x)[1] / depth);
  for_each_tap(c, [&](int64_t large, int64_t small, int64_t tap) {
    for (int64_t filter = 0; filter < filters; ++filter) {
      const float* taps = weight.data() + filter * depth * c.weight[2] * c.weight[3] + tap;
      const int64_t first = large + filter / filters_per_group * depth;
      if (c.transposed) {
        for (int64_t i = 0; i < depth; ++i) y[first + i] += x[small + filter] * taps[i];
      } else {
        y[small + filter] += std::inner_product(taps, taps + depth, x.data() + first, 0.0F);
      }
    }
  });
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    if (c.has_residual) y[i] += element(arguments.residual, c.dtype, i);
    if (c.has_bias) y[i] += element(arguments.bias, c.dtype, i % c.y[1]);
    set_element(arguments.y, c.dtype, i, c.relu && y[i] < 0 ? 0 : y[i]);
  }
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
        if (gemm.has_c()) value += element(arguments.c, d.dtype, at);
        if (gemm.has_bias()) value += element(arguments.bias, d.dtype, row);
        set_element(arguments.d, d.dtype, at, after_epilogue(gemm.activation, value));
      }
    }
  }
}

}  // namespace tenscope::testing
