// Transposed convolution: a product gives what each input pixel adds at each tap of the window, and
// col2im sums those up. The product is a 1x1 convolution, computed as the kernel set does any
// other.
#include "cpu/algorithms.hpp"

namespace tenscope::detail::cpu {
namespace {

// Small images are multiplied together, which repays reading the weights, while their columns have
// at most this many elements.
constexpr int64_t kMostColumnElements = int64_t{1} << 20;

// The columns are [images, input height, input width, groups, taps, channels of a group].
struct Col2im {
  Shape in;
  Shape weight;
  Shape out;
  ConvTranspose2dOptions options;

  int64_t columns_per_pixel() const { return out[1] * weight[2] * weight[3]; }

  // `line` counts through the images of `columns`. Only this call writes `result`, which is that
  // line, so the sums are the same with any number of threads.
  void sum_line(const float* columns, const float* bias, int64_t line, float* result) const {
    const int64_t channels = out[1];
    if (bias == nullptr) std::fill_n(result, out[3] * channels, 0.0F);
    for (int64_t x = 0; bias != nullptr && x < out[3]; ++x) {
      std::copy_n(bias, channels, result + x * channels);
    }
    for (int64_t i = 0; i < weight[2]; ++i) {
      const int64_t offset = line % out[2] + options.padding.height - i * options.dilation.height;
      const int64_t y = offset / options.stride.height;
      if (offset < 0 || offset % options.stride.height != 0 || y >= in[2]) continue;
      const int64_t first_pixel = (line / out[2] * in[2] + y) * in[3];
      add_taps(columns + first_pixel * columns_per_pixel() + i * weight[3] * weight[1], result);
    }
  }

  // Adds what one line of the input gives through one line of the window.
  void add_taps(const float* taps, float* result) const {
    const int64_t channels = out[1];
    const int64_t length = weight[1];
    const int64_t group_stride = length * weight[2] * weight[3];
    for (int64_t x = 0; x < in[3]; ++x, taps += columns_per_pixel()) {
      for (int64_t j = 0; j < weight[3]; ++j) {
        const int64_t place =
            x * options.stride.width - options.padding.width + j * options.dilation.width;
        if (place < 0 || place >= out[3]) continue;
        const float* terms = taps + j * length;
        float* sums = result + place * channels;
        for (int64_t first = 0; first < channels; first += length, terms += group_stride) {
          for (int64_t c = 0; c < length; ++c) sums[first + c] += terms[c];
        }
      }
    }
  }
};

// A divisor of the batch, so that one kernel serves each turn.
int64_t images_per_turn(int64_t batch, int64_t columns_per_image) {
  int64_t images = std::clamp<int64_t>(kMostColumnElements / columns_per_image, 1, batch);
  while (batch % images != 0) --images;
  return images;
}

// The weight of the 1x1 convolution that gives the columns.
Tensor column_weight(const Tensor& weight, int64_t groups, Where where) {
  const int64_t depth = weight.size(0) / groups;
  return weight.reshape({groups, depth, weight.size(1), -1}, where)
      .permute({0, 3, 2, 1})
      .reshape({-1, depth, 1, 1}, where);
}

constexpr std::string_view kGemmCol2im = "gemm_col2im";

Kernel build_gemm_col2im(const ConvTranspose2dOp& op, Operands& operands, const Target& target) {
  using enum ConvTranspose2dOp::Input;
  const Cost cost = op.cost(operands.inputs, operands.output().shape);
  operands.require(kX, channels_last());
  operands.require_row_major(kBias);
  const Col2im col2im{operands.inputs[kX].shape(), operands.inputs[kWeight].shape(),
                      operands.output().shape, op.options};
  const Shape& in = col2im.in;
  const Shape image_columns{col2im.columns_per_pixel(), in[2], in[3]};
  const int64_t images = images_per_turn(in[0], image_columns.elements());

  const Conv2dOp pointwise({.groups = op.options.groups});
  Operands factors{{operands.inputs[kX].slice(0, 0, images),
                    column_weight(operands.inputs[kWeight], op.options.groups, operands.where),
                    {},
                    {}},
                   {},
                   operands.where};
  factors.results = pointwise.infer(factors.inputs);
  const Kernel product = target.algorithms.make_kernel(pointwise, factors, target);
  operands.inputs[kWeight] = factors.inputs[ProductOp::kWeight];

  ScratchLayout scratch;
  const auto product_scratch = scratch.add<std::byte>(product.scratch_bytes);
  const auto columns = scratch.add<float>(images * image_columns.elements());
  const auto run = [=, multiply = product.run](const Launch& launch) {
    const Shape& out = col2im.out;
    const int64_t length = out[3] * out[1];
    for (int64_t first = 0; first < in[0]; first += images) {
      const std::array<const void*, 4> inputs = {launch.input(kX) + first * in[1] * in[2] * in[3],
                                                 launch.input(kWeight)};
      const std::array<void*, 1> outputs = {columns.in(launch)};
      multiply({launch.queue, inputs, outputs, product_scratch.in(launch)});
      for_each_item(launch, images * out[2], length, [&](int64_t line) {
        col2im.sum_line(columns.in(launch), launch.input(kBias), line,
                        launch.output() + (first * out[2] + line) * length);
      });
    }
  };
  Kernel kernel{run, channels_last(), scratch.bytes()};
  if (product.executed_flops) {
    kernel.executed_flops = *product.executed_flops * (in[0] / images) + cost.elementwise_flops;
  }
  if (product.fallback) kernel.fallback = {kWeight, product.fallback->is_taken, kGemmCol2im};
  return kernel;
}

}  // namespace

void add_conv_transpose(Algorithms& table) {
  table.add<ConvTranspose2dOp>({kGemmCol2im, build_gemm_col2im});
}

}  // namespace tenscope::detail::cpu
