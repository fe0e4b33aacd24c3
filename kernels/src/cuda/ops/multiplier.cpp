#include "cuda/ops/multiplier.hpp"

#include <fmt/format.h>

#include "cuda/ops/arguments.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail::cuda {
namespace {

// cuBLASLt has no preference for the bias's alignment, and some of its kernels fault below this.
constexpr int64_t kLeastBiasAlignmentBytes = 16;

// The sizes that pieces of at most `most` have when `total` is cut up.
std::array<int64_t, 2> piece_sizes(int64_t total, int64_t most) {
  return {std::min(total, most), (total - 1) % most + 1};
}

Gemm::Epilogue fused_activation(const Product& product) {
  if (product.fuses_gelu) return Gemm::Epilogue::gelu_tanh;
  return product.activation == Activation::relu ? Gemm::Epilogue::relu : Gemm::Epilogue::none;
}

[[noreturn]] void report_no_algorithm(const Product& product) {
  throw Unavailable(fmt::format("cuBLASLt cannot multiply [{}, {}] by [{}, {}] in {} on this GPU",
                                product.rows, product.depth, product.depth, product.columns,
                                to_string(product.dtype)));
}

}  // namespace

Epilogue::Epilogue(const Product& product) {
  const bool adds_bias = product.bias_offset.has_value();
  if (!adds_bias && product.activation == Activation::none) return;
  const TensorType type{product.out_dtype, {product.rows, product.columns}};
  const Placement result{{product.columns, 1}, product.out.offset};
  const Placement second = adds_bias ? Placement{{0, 1}, *product.bias_offset} : result;
  map_ = {.activation = product.activation,
          .takes_b = adds_bias,
          .walk = make_walk(type.shape, {0, 1}, {result, result, second}, widest_lanes(type)),
          .out = {.dtype = type.dtype}};
}

void Epilogue::operator()(DriverStream& stream, void* result, const void* bias) const {
  if (!map_) return;
  Map map = *map_;
  map.out.data = result;
  map.a = {result, map.out.dtype};
  map.b = {bias, map.out.dtype};
  stream.launch(map);
}

Gemm describe(const Product& product, bool allows_tf32) {
  const auto matrix = [&](int64_t rows, int64_t columns, const Matrices& of, DType dtype) {
    const int64_t size = size_in_bytes(dtype);
    const int64_t batch_stride = product.batches > 1 ? of.batch_stride : 0;
    return GemmMatrix{
        columns,       rows,
        of.row_stride, batch_stride,
        dtype,         alignment_of({of.offset * size, of.row_stride * size, batch_stride * size})};
  };
  Gemm gemm{.a = product.weight_is_transposed
                     ? matrix(product.columns, product.depth, product.weight, product.dtype)
                     : matrix(product.depth, product.columns, product.weight, product.dtype),
            .b = matrix(product.rows, product.depth, product.x, product.dtype),
            .d = matrix(product.rows, product.columns, product.out, product.out_dtype),
            .transposes_a = product.weight_is_transposed,
            .batches = product.batches,
            .allows_tf32 = allows_tf32 && product.dtype == DType::f32,
            .activation = fused_activation(product)};
  const int64_t size = size_in_bytes(product.out_dtype);
  if (product.residual_offset) {
    gemm.c_alignment_bytes = alignment_of({*product.residual_offset * size, gemm.d.leading * size});
  }
  if (product.bias_offset) gemm.bias_alignment_bytes = alignment_of({*product.bias_offset * size});
  return gemm;
}

Multiplier::Multiplier(const Product& product, const Planner& planner) : product_(product) {
  for (const int64_t batches : piece_sizes(product.batches, kMostBatches)) {
    for (const int64_t rows : piece_sizes(product.rows, kMostRows)) {
      if (pieces_.contains({batches, rows})) continue;
      const Piece& piece = pieces_[{batches, rows}] = make_piece(batches, rows, planner);
      workspace_bytes_ = std::max(workspace_bytes_, piece.plans.front()->workspace_bytes());
    }
  }
}

Multiplier::Piece Multiplier::make_piece(int64_t batches, int64_t rows,
                                         const Planner& planner) const {
  Product part = product_;
  part.batches = batches;
  part.rows = rows;
  Piece piece{.gemm = describe(part, planner.allows_tf32())};
  if (!piece.gemm.has_bias() || piece.gemm.bias_alignment_bytes >= kLeastBiasAlignmentBytes) {
    piece.plans = planner.plan(piece.gemm);
  }
  if (piece.plans.empty() && !part.fuses_gelu) {
    // Odd sizes and alignments may have no algorithm with an epilogue.
    piece.gemm.bias_alignment_bytes = 0;
    piece.gemm.activation = Gemm::Epilogue::none;
    piece.plans = planner.plan(piece.gemm);
  }
  if (piece.plans.empty()) report_no_algorithm(part);
  std::erase_if(piece.plans, [most = piece.plans.front()->workspace_bytes()](const auto& plan) {
    return plan->workspace_bytes() > most;
  });
  if (piece.gemm.has_bias()) part.bias_offset.reset();
  if (piece.gemm.activation != Gemm::Epilogue::none) part.activation = Activation::none;
  piece.afterwards = Epilogue(part);
  return piece;
}

// Pieces start at multiples of 256 elements, so each is as well aligned as the first.
void Multiplier::operator()(DriverStream& stream, const GemmArguments& arguments) const {
  const Product& p = product_;
  for (int64_t batch = 0; batch < p.batches; batch += kMostBatches) {
    for (int64_t row = 0; row < p.rows; row += kMostRows) {
      const auto bytes_into = [&](const Matrices& matrices, int64_t first_row, DType dtype) {
        return (batch * matrices.batch_stride + first_row * matrices.row_stride) *
               size_in_bytes(dtype);
      };
      GemmArguments part = arguments;
      part.a = advanced(part.a, bytes_into(p.weight, 0, p.dtype));
      part.b = advanced(part.b, bytes_into(p.x, row, p.dtype));
      part.c = advanced(part.c, bytes_into(p.out, row, p.out_dtype));
      part.d = advanced(part.d, bytes_into(p.out, row, p.out_dtype));
      run(pieces_.at(
              {std::min(kMostBatches, p.batches - batch), std::min(kMostRows, p.rows - row)}),
          stream, part);
    }
  }
}

void Multiplier::run(const Piece& piece, DriverStream& stream, GemmArguments arguments) const {
  const void* const bias = arguments.bias;
  if (!piece.gemm.has_bias()) arguments.bias = nullptr;
  const auto is_accepted = [&](const auto& plan) { return stream.multiply(*plan, arguments); };
  if (std::ranges::none_of(piece.plans, is_accepted)) report_no_algorithm(product_);
  piece.afterwards(stream, arguments.d, bias);
}

}  // namespace tenscope::detail::cuda
