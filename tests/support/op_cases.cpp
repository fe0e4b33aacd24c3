#include "support/op_cases.hpp"

#include <fmt/format.h>

#include "support/case_builder.hpp"

namespace tenscope::testing {
namespace {

class CaseList : public CaseBuilder {
 public:
  CaseList() : CaseBuilder(1) {
    for (int i = 0; i < 24; ++i) add_matmul({size(), size(), size()});
    for (int i = 0; i < 20; ++i) add_linear({size(), size(), size()}, i % 4 != 0);
    for (const Shape& sizes :
         {Shape{197, 192, 64}, {49, 1025, 65}, {7, 2100, 129}, {1, 512, 1000}, {1030, 9, 20}}) {
      add_linear(sizes, true);
    }
    add_broadcast_matmuls();
    for (int i = 0; i < 40; ++i) add_convolution(random_convolution(), i % 4 != 0);
    add_model_convolutions();
    add_attentions();
    for (int i = 0; i < 16; ++i) add_row_ops(shape(1 + i % 4));
    for (const Shape& x : {Shape{2, 197, 96}, {2, 70, 7, 7}, {3, 17000}, {4099, 3}}) add_row_ops(x);
    for (int i = 0; i < 30; ++i) add_arithmetic(shape(i % 5));
    for (int i = 0; i < 16; ++i) add_pools();
  }

 private:
  // Normalising a repeated value would only measure how the rounding of its mean is magnified.
  OperandSpec varied(const Shape& sizes) {
    return {sizes, dice_.pick({Layout::dense, Layout::reversed, Layout::sliced})};
  }

  void add_matmul(const Shape& mkn) { add_matmul({mkn[0], mkn[1]}, {mkn[1], mkn[2]}); }

  void add_matmul(const Shape& a, const Shape& b) {
    add("matmul", {any(a), {b, layout(), dice_.below(3) == 0}},
        [](const auto& in) { return matmul(in[0], in[1]); });
  }

  void add_broadcast_matmuls() {
    add_matmul({3, 7, 17}, {3, 17, 33});
    add_matmul({2, 3, 13, 5}, {5, 65});
    add_matmul({13, 5}, {2, 3, 5, 15});
    add_matmul({2, 1, 6, 31}, {3, 31, 16});
    add_matmul({2, 49, 32}, {1, 32, 49});
    add_matmul({33}, {33, 7});
    add_matmul({33}, {2, 33, 7});
    add_matmul({2, 7, 65}, {65});
    add_matmul({129}, {129});
  }

  // A residual that an op has just made is in the plan's arena, so the product may overwrite it.
  void add_linear(const Shape& mkn, bool constant) {
    const int64_t batch = mkn[0] < 40 ? dice_.between(1, 3) : 1;
    const std::vector<OperandSpec> operands = {any({batch, mkn[0], mkn[1]}),
                                               weight({mkn[2], mkn[1]}, constant, layout()),
                                               {{mkn[2]}, layout(), constant},
                                               any({batch, mkn[0], mkn[2]})};
    add("linear", {operands[0], operands[1]}, [](const auto& in) { return linear(in[0], in[1]); });
    add("linear + bias, gelu", {operands[0], operands[1], operands[2]},
        [](const auto& in) { return gelu(linear(in[0], in[1]) + in[2]); });
    add("linear + residual, relu", operands,
        [](const auto& in) { return relu(relu(in[3]) + linear(in[0], in[1], in[2])); });
  }

  Convolution random_convolution() {
    const auto both = [&](int low, int high) {
      return Size2d{dice_.between(low, high), dice_.between(low, high)};
    };
    const Size2d window = both(1, 4);
    const Conv2dOptions options{both(1, 3), both(0, 3), both(1, 2)};
    const int64_t channels = dice_.pick({1, 2, 3, 7, 8, 9, 16, 17, 33});
    return {{dice_.between(1, 3), channels, dice_.between(7, 13), dice_.between(7, 13)},
            {size(), channels, window.height, window.width},
            options};
  }

  void add_convolution(const Convolution& conv, bool constant = true) {
    const Conv2dOptions options = conv.options;
    const Shape channels = {conv.weight[0]};
    const OperandSpec filter = weight(conv.weight, constant, layout());
    add("conv2d " + describe(options), {any(conv.x), filter, {channels, layout(), constant}},
        [=](const auto& in) { return conv2d(in[0], in[1], in[2], options); });
    const bool smooth = dice_.below(4) == 0;
    add("conv2d, batch_norm + residual, activation " + describe(options),
        {any(conv.x),
         filter,
         parameter(channels),
         parameter(channels),
         parameter(channels),
         positive(parameter(channels)),
         {conv.result(), dice_.pick({Layout::channels_last, Layout::dense})}},
        [=](const auto& in) {
          const auto x = conv2d(in[0], in[1], {}, options);
          const auto y = batch_norm(x, {in[2], in[3], in[4], in[5]}) + relu(in[6]);
          return smooth ? gelu(y) : relu(y);
        });
  }

  void add_model_convolutions() {
    add_convolution({{2, 3, 33, 31}, {64, 3, 7, 7}, {2, 3}});     // a ResNet's stem
    add_convolution({{2, 3, 32, 48}, {40, 3, 16, 16}, {16, 0}});  // a ViT's patches
    add_convolution({{1, 64, 7, 7}, {130, 64, 1, 1}, {}});
    add_convolution({{3, 31, 7, 7}, {65, 31, 1, 1}, {2, 0}});
    add_convolution({{1, 1100, 3, 3}, {17, 1100, 1, 1}, {2, 0}});  // deeper than a cache block
    add_convolution({{1, 400, 4, 5}, {18, 400, 3, 3}, {}});
    add_convolution({{1, 130, 7, 7}, {33, 130, 3, 3}, {2, 1}});
    add_convolution({{1, 16, 1, 1}, {16, 16, 3, 3}, {1, 1}});
    // Shapes that suit Winograd's method, on small and on large images.
    add_convolution({{1, 16, 4, 4}, {16, 16, 3, 3}, {1, 1}});
    add_convolution({{3, 32, 7, 7}, {80, 32, 3, 3}, {1, 1}});
    add_convolution({{2, 16, 9, 6}, {48, 16, 3, 3}, {1, {0, 2}}});
    add_convolution({{1, 16, 1, 17}, {32, 16, 3, 3}, {1, 1}});
    add_convolution({{1, 48, 14, 14}, {144, 48, 3, 3}, {1, 1}});
    add_convolution({{2, 16, 13, 17}, {16, 16, 3, 3}, {1, 0}});
    add_convolution({{1, 32, 9, 11}, {48, 32, 3, 3}, {1, {3, 1}}});
    add_convolution({{3, 32, 33, 35}, {16, 32, 3, 3}, {1, 1}});
    add_convolution({{2, 272, 7, 6}, {144, 272, 3, 3}, {1, 1}});
    add_convolution({{4, 64, 15, 20}, {80, 64, 3, 3}, {2, {1, 0}}});
    add_convolution({{2, 256, 10, 16}, {288, 256, 1, 1}, {}});
    add_convolution({{3, 256, 17, 19}, {288, 256, 1, 1}, {2, 1}});
    add_stem({{2, 3, 35, 67}, {32, 3, 7, 7}, {2, 3}}, {3, 2, 1});
    add_stem({{2, 1, 40, 29}, {16, 1, 8, 3}, {2, {5, 0}, {1, 2}}}, {{4, 2}, Size2d{1, 3}, {2, 1}});
    add_stem({{3, 4, 19, 33}, {21, 4, 3, 2}, {{1, 2}, 1, 2}}, {2});
  }

  void add_stem(const Convolution& conv, const Pool2dOptions& pool) {
    const Conv2dOptions options = conv.options;
    const std::vector operands = {any(conv.x), weight(conv.weight), parameter({conv.weight[0]})};
    add("conv2d of few channels, gelu " + describe(options), operands,
        [=](const auto& in) { return gelu(conv2d(in[0], in[1], in[2], options)); });
    add("conv2d of few channels, relu, max_pool2d " + describe(options), operands,
        [=](const auto& in) {
          return max_pool2d(relu(conv2d(in[0], in[1], in[2], options)), pool);
        });
  }

  void add_attention(const Shape& q, int64_t keys, int64_t value_depth) {
    add("attention", {any(q), any({q[0], q[1], keys, q[3]}), any({q[0], q[1], keys, value_depth})},
        [](const auto& in) { return attention(in[0], in[1], in[2]); });
  }

  void add_attentions() {
    for (int i = 0; i < 16; ++i) {
      const Shape q = {dice_.between(1, 2), dice_.between(1, 3), size(), size()};
      const int64_t keys = size();
      add_attention(q, keys, i % 2 == 0 ? q[3] : size());
    }
    add_attention({1, 1, 5, 16}, 1100, 16);
    add_attention({1, 1, 65, 3}, 128, 1024);  // values that lie whole pages apart
    for (const Shape& s : {Shape{1, 2, 197, 64}, {2, 3, 50, 32}, {1, 1, 1, 8}}) {
      add("attention of one packed qkv", {{{s[0], s[2], 3 * s[1], s[3]}}}, [=](const auto& in) {
        const auto part = [&](int64_t i) {
          return in[0].slice(2, i * s[1], (i + 1) * s[1]).transpose(1, 2);
        };
        return attention(part(0), part(1), part(2))
            .transpose(1, 2)
            .reshape({s[0], s[2], s[1] * s[3]});
      });
    }
  }

  void add_row_ops(const Shape& x) {
    const int axis = dice_.below(int64_t{2} * x.rank()) - x.rank();
    add("relu", {any(x)}, [](const auto& in) { return relu(in[0]); });
    add("gelu", {{x, layout(), false, -2, 7}}, [](const auto& in) { return gelu(in[0]); });
    add(fmt::format("softmax {}", axis), {{x, layout(), false, 95, 105}},
        [=](const auto& in) { return softmax(in[0], axis); });
    add("softmax of a temporary", {any(x)}, [](const auto& in) { return softmax(relu(in[0])); });
    add("layer_norm", {varied(x), any({x[-1]}), parameter({x[-1]})},
        [](const auto& in) { return layer_norm(in[0] + 1.0F, in[1], in[2], 0.01F); });
    if (x.rank() > 1) {
      add("batch_norm", {any(x), any({x[1]}), any({x[1]}), any({x[1]}), positive(any({x[1]}))},
          [](const auto& in) {
            return batch_norm(in[0], {in[1], in[2], in[3], in[4]}, 0.01F);
          });
    }
    add_reductions(x);
    add_movements(x, axis);
  }

  void add_reductions(const Shape& x) {
    Shape axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (dice_.below(2) == 0) axes.push_back(dice_.below(2) == 0 ? axis : axis - x.rank());
    }
    const bool keep = dice_.below(2) == 0;
    const std::string over = " over " + to_string(axes);
    add("sum" + over, {positive(any(x))}, [=](const auto& in) { return sum(in[0], axes, keep); });
    add("mean" + over, {positive(any(x))}, [=](const auto& in) { return mean(in[0], axes, keep); });
    add("amax" + over, {{x, layout(), false, -3, -1}},
        [=](const auto& in) { return amax(in[0], axes, keep); });
  }

  void add_movements(const Shape& x, int axis) {
    Shape other = x;
    other[axis] = dice_.between(1, 4);
    add(fmt::format("concat {}", axis), {any(other), any(x), parameter(other)},
        [=](const auto& in) { return concat(in, axis); });
    add("copy", {any(x)}, [=](const auto& in) { return in[0].transpose(axis, 0).contiguous(); });
    const DType dtype =
        dice_.pick({DType::f16, DType::bf16, DType::i32, DType::i64, DType::boolean});
    add("copy through " + to_string(dtype), {{x, layout(), false, -300, 300}},
        [=](const auto& in) { return in[0].to(dtype).transpose(axis, 0).to(DType::f32); });
  }

  void add_arithmetic(const Shape& x) {
    const int kind = dice_.below(4);
    add(std::array{"add", "subtract", "multiply", "divide"}[kind],
        {any(broadcasting_to(x)), positive(any(broadcasting_to(x)))}, [=](const auto& in) {
          if (kind < 2) return kind == 0 ? in[0] + in[1] : in[0] - in[1];
          return kind == 2 ? in[0] * in[1] : in[0] / in[1];
        });
    add("arithmetic with scalars", {positive(any(x)), parameter(broadcasting_to(x))},
        [](const auto& in) { return (3.0F - 2.0F / in[0]) * 0.5F - in[1] / 4.0F + 1.0F; });
  }

  void add_pools() {
    const Size2d window{dice_.pick({1, 2, 3, 3, 9}), dice_.pick({1, 2, 3, 3, 8})};
    Pool2dOptions options{window};
    if (dice_.below(4) != 0) options.stride = Size2d{dice_.between(1, 3), dice_.between(1, 3)};
    options.padding = {dice_.between(0, window.height / 2), dice_.between(0, window.width / 2)};
    const Shape x = {dice_.between(1, 2), size(), dice_.between(9, 15), dice_.between(9, 15)};
    const std::string sizes = fmt::format(" {}x{}", window.height, window.width);
    add("max_pool2d" + sizes, {{x, layout(), false, -3, 0.1F}},
        [=](const auto& in) { return max_pool2d(in[0], options); });
    add("avg_pool2d" + sizes, {any(x)}, [=](const auto& in) { return avg_pool2d(in[0], options); });
  }
};

}  // namespace

std::vector<OpCase> op_cases() {
  std::vector<OpCase> cases = CaseList().cases;
  std::ranges::move(imported_op_cases(), std::back_inserter(cases));
  std::ranges::move(shipped_op_cases(), std::back_inserter(cases));
  return cases;
}

}  // namespace tenscope::testing
