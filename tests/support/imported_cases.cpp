// Cases for the ops that imported models bring.
#include <fmt/format.h>

#include <limits>

#include "support/case_builder.hpp"
#include "support/ops_by_kind.hpp"

namespace tenscope::testing {
namespace {

// Operands are made as floats. This gives whole numbers of any type.
template <class Value>
Value whole(const Value& x, DType dtype) {
  return x.to(DType::i32).to(dtype);
}

class ImportedCases : public CaseBuilder {
 public:
  ImportedCases() : CaseBuilder(2) {
    for (const Activation kind : kActivations) add_activation(kind);
    for (int i = 0; i < 8; ++i) add_float_arithmetic(shape(i % 4));
    for (int i = 0; i < 12; ++i) add_integer_arithmetic(static_cast<Arithmetic>(i / 2), i % 2 == 0);
    for (const DType dtype :
         {DType::f32, DType::f16, DType::bf16, DType::i32, DType::i64, DType::boolean, DType::i8}) {
      for (int i = 0; i < 3; ++i) {
        add_choices(shape(2 * i), dtype, static_cast<Relation>(i));
        add_placements(shape(1 + i), dtype);
      }
    }
    add_embeddings();
    for (int i = 0; i < 20; ++i) add_masked_attention(i);
    add_grouped_convolutions();
    for (int i = 0; i < 12; ++i) add_topk(shape(1 + i % 3), i % 2 == 0 ? DType::f32 : DType::i32);
    add_transposed_convolutions();
    add_tiled_attentions();
    add_whole_packs();
  }

 private:
  OperandSpec within(const Shape& sizes, float bound) {
    return {sizes, layout(), false, -bound, bound};
  }

  // By itself, and after whole and partial tiles of each kind of product.
  void add_activation(Activation kind) {
    const bool root = kind == Activation::sqrt;
    const auto signs = [=](OperandSpec spec) {
      if (root) spec.low = 0;
      return spec;
    };
    add(name_of(kind), {signs(within({3, 37, 5}, 9))},
        [=](const auto& in) { return activate(kind, in[0]); });
    add("linear, " + name_of(kind),
        {signs(within({7, 9}, 5)), signs(weight({67, 9})), signs(parameter({67}))},
        [=](const auto& in) { return activate(kind, linear(in[0], in[1], in[2])); });
    const Convolution conv{{1, 16, 7, 6}, {16, 16, 3, 3}, {1, 1}};
    add("conv2d + residual, " + name_of(kind),
        {signs(within(conv.x, 3)), signs(weight(conv.weight)), signs(any(conv.result()))},
        [=](const auto& in) {
          return activate(kind, conv2d(in[0], in[1], {}, conv.options) + in[2]);
        });
  }

  void add_float_arithmetic(const Shape& x) {
    for (const Arithmetic kind : {Arithmetic::maximum, Arithmetic::minimum, Arithmetic::power}) {
      add(std::string(detail::ArithmeticOp(kind).kind()),
          {positive(any(broadcasting_to(x))), any(broadcasting_to(x))},
          [=](const auto& in) { return calculate(kind, in[0], in[1]); });
    }
    const float exponent = dice_.pick({2.0F, 2.0F, 3.0F});
    add(fmt::format("power {}", exponent), {any(x)},
        [=](const auto& in) { return calculate(Arithmetic::power, in[0], exponent); });
  }

  void add_integer_arithmetic(Arithmetic kind, bool wide) {
    const DType dtype = wide ? DType::i64 : DType::i32;
    const Shape x = shape(3);
    add(fmt::format("{} of {}", detail::ArithmeticOp(kind).kind(), to_string(dtype)),
        {within(x, 300), {broadcasting_to(x), layout(), wide, 1, 20}}, [=](const auto& in) {
          return calculate(kind, in[0].to(dtype), in[1].to(dtype)).to(dtype);
        });
  }

  void add_choices(const Shape& x, DType dtype, Relation kind) {
    add(fmt::format("{} of {}", detail::CompareOp(kind).kind(), to_string(dtype)),
        {within(x, 3), within(broadcasting_to(x), 3)},
        [=](const auto& in) { return compare(kind, whole(in[0], dtype), whole(in[1], dtype)); });
    add("where of " + to_string(dtype),
        {any(broadcasting_to(x)), within(broadcasting_to(x), 99), within(broadcasting_to(x), 99)},
        [=](const auto& in) {
          return where(whole(in[0], DType::boolean), in[1].to(dtype), in[2].to(dtype));
        });
    if (dtype != DType::boolean) return;
    for (const Arithmetic logic : {Arithmetic::maximum, Arithmetic::minimum}) {
      add("logic", {any(x), any(broadcasting_to(x))}, [=](const auto& in) {
        return calculate(logic, whole(in[0], dtype), whole(in[1], dtype));
      });
    }
  }

  void add_placements(const Shape& x, DType dtype) {
    const int axis = dice_.below(x.rank());
    const std::string suffix = fmt::format(" {} of {}", axis, to_string(dtype));
    const DType index_type = dice_.pick({DType::i32, DType::i64});
    const OperandSpec values = within(x, 3);
    add("gather" + suffix, {values, within(shape(dice_.below(3)), static_cast<float>(x[axis]))},
        [=](const auto& in) { return gather(whole(in[0], dtype), in[1].to(index_type), axis); });
    Shape before;
    Shape after;
    for (int i = 0; i < 2 * x.rank(); ++i) (i % 2 == 0 ? before : after).push_back(dice_.below(3));
    const double filler = dtype == DType::boolean ? 1 : -7;
    add("pad" + suffix, {values}, [=](const auto& in) {
      return pad(dtype == DType::f32 ? in[0] : whole(in[0], dtype), before, after, filler);
    });
    if (dtype != DType::f32 && dtype != DType::i32 && dtype != DType::i64) return;
    add("cumsum" + suffix, {values}, [=](const auto& in) { return cumsum(in[0].to(dtype), axis); });
  }

  // Whole numbers tie often, and stay as they are in every precision.
  void add_topk(const Shape& x, DType dtype) {
    const TopKOptions options{dice_.below(x.rank()), dice_.below(2) == 0};
    const int64_t k = dice_.between(1, x[options.axis]);
    const std::string title =
        fmt::format("topk {} along {} of {}", k, options.axis, to_string(dtype));
    const auto best = [=](const auto& in) { return topk(whole(in[0], dtype), k, options); };
    add(title + ", values", {within(x, 20)}, [=](const auto& in) { return best(in).values; });
    add(title + ", indices", {within(x, 20)}, [=](const auto& in) { return best(in).indices; });
  }

  void add_embeddings() {
    add("gather of embeddings", {parameter({50, 384}), within({2, 64}, 50)},
        [](const auto& in) { return gather(in[0], in[1].to(DType::i64), 0); });
    add("pad, conv2d", {any({2, 5, 6, 6}), weight({4, 5, 3, 3})}, [](const auto& in) {
      return conv2d(pad(in[0], {0, 0, 0, 0}, {0, 0, 1, 1}, 0), in[1], {}, {2});
    });
  }

  void add_masked_attention(int variant) {
    const Shape q = {2, dice_.between(1, 3), size(), size()};
    const Shape k = {q[0], q[1], size(), q[3]};
    const Shape mask =
        variant % 4 == 0 ? Shape{q[0], 1, 1, k[2]} : broadcasting_to({q[0], q[1], q[2], k[2]});
    AttentionOptions options{.zeros_if_all_masked = variant % 2 == 0};
    if (variant % 3 == 0) options.scale = 0.1F;
    const std::vector<OperandSpec> operands = {any(q), any(k), any(k), any(mask)};
    if (variant % 5 == 0) {
      add("attention with a scale", {operands[0], operands[1], operands[2]},
          [](const auto& in) { return attend(in, {.scale = 0.3F}); });
    }
    add("attention with a mask", operands, [=](const auto& in) { return attend(in, options); });
    add("attention with keys masked out", operands, [=](auto in) {
      in[3] = where(compare(Relation::less, in[3], 0.0F), -std::numeric_limits<float>::infinity(),
                    0.0F);
      return attend(in, options);
    });
  }

  // Depths that suit tensor cores, with tokens on both sides of each edge of a tile.
  void add_tiled_attentions() {
    int variant = 0;
    for (const auto& [queries, keys, depth, value_depth] : {std::array<int64_t, 4>{1, 1, 8, 8},
                                                            {15, 16, 32, 32},
                                                            {17, 17, 24, 8},
                                                            {64, 64, 64, 64},
                                                            {65, 63, 40, 64},
                                                            {3, 80, 64, 48},
                                                            {49, 81, 16, 72},
                                                            {2, 257, 32, 16},
                                                            {130, 65, 128, 128},
                                                            {33, 129, 96, 96}}) {
      const Shape scores = {1 + variant % 2, 2, queries, keys};
      const auto heads = [&](int64_t tokens, int64_t width) {
        return OperandSpec{{scores[0], scores[1], tokens, width},
                           variant % 3 == 2 ? layout() : Layout::heads_inside};
      };
      std::vector<OperandSpec> operands = {heads(queries, depth), heads(keys, depth),
                                           heads(keys, value_depth)};
      const AttentionOptions options{.zeros_if_all_masked = variant++ % 4 < 2};
      add("attention in tiles", operands, [](const auto& in) { return attend(in, {}); });
      operands.push_back(any(broadcasting_to(scores)));
      add("attention in tiles with a mask", operands,
          [](const auto& in) { return attend(in, {.scale = 0.2F}); });
      add("attention in tiles with most keys masked out", operands, [=](auto in) {
        in[3] = where(compare(Relation::less, in[3], 1.2F), -std::numeric_limits<float>::infinity(),
                      0.0F);
        return attend(in, options);
      });
    }
  }

  // Sizes that are whole multiples of 16 bytes in every type.
  void add_whole_packs() {
    for (const Activation kind : kActivations) {
      add(name_of(kind), {{{5, 72}, Layout::dense, false, kind == Activation::sqrt ? 0.F : -9, 9}},
          [=](const auto& in) { return activate(kind, in[0] * 1.0F); });
    }
    for (const int64_t length : {8, 264, 1024, 4104}) {
      add("layer_norm", {{{3, length}}, parameter({length}), parameter({length})},
          [](const auto& in) { return layer_norm(in[0] + 1.0F, in[1], in[2], 0.01F); });
      add("softmax", {{{3, length}}}, [](const auto& in) { return softmax(in[0] + 1.0F); });
    }
    const OperandSpec images{{2, 24, 5, 7}, Layout::channels_last};
    const OperandSpec channels = positive(parameter({24}));
    add("mean of images", {positive(images)}, [](const auto& in) { return mean(in[0], {2, 3}); });
    add("amax of images", {images}, [](const auto& in) { return amax(in[0] - 2.0F, {2, 3}); });
    add("batch_norm of images", {images, channels, channels, channels, channels},
        [](const auto& in) {
          return batch_norm(relu(in[0]), {in[1], in[2], in[3], in[4]});
        });
    add("linear in packs, gelu", {{{13, 40}}, weight({24, 40}), parameter({24})},
        [](const auto& in) { return gelu(linear(in[0], in[1], in[2])); });
  }

  void add_grouped(const Shape& x, int64_t outputs, int64_t window, const Conv2dOptions& options) {
    const Convolution conv{x, {outputs, x[1] / options.groups, window, window}, options};
    const bool constant = dice_.below(4) != 0;
    const OperandSpec filter = weight(conv.weight, constant, layout());
    const Shape channels = {outputs};
    const std::string title =
        fmt::format("grouped conv2d of {} {}", options.groups, describe(options));
    add(title, {any(x), filter}, [=](const auto& in) { return conv2d(in[0], in[1], {}, options); });
    const Activation kind = dice_.pick({Activation::relu, Activation::relu6, Activation::silu,
                                        Activation::hard_swish, Activation::none});
    add(title + ", batch_norm + residual, " + name_of(kind),
        {within(x, 4),
         filter,
         parameter(channels),
         parameter(channels),
         positive(parameter(channels)),
         {conv.result(), Layout::channels_last}},
        [=](const auto& in) {
          const auto y =
              batch_norm(conv2d(in[0], in[1], in[2], options), {in[3], in[2], in[3], in[4]});
          return activate(kind, y + relu(in[5]));
        });
  }

  // MobileNet's blocks, on images that are wide enough for the tuned set to fuse them.
  void add_separable(const Shape& x, int64_t wide, int64_t window, int64_t stride) {
    const Conv2dOptions options{stride, window / 2, 1, wide};
    const Activation kind = dice_.pick({Activation::relu6, Activation::hard_swish});
    const std::vector<OperandSpec> operands = {any(x),
                                               weight({wide, x[1], 1, 1}, true, layout()),
                                               weight({wide, 1, window, window}, true, layout()),
                                               weight({x[1], wide, 1, 1}, stride == 1, layout()),
                                               parameter({wide}),
                                               parameter({x[1]})};
    const auto expand = [=](const auto& in) { return activate(kind, conv2d(in[0], in[1], in[4])); };
    const auto filter = [=](const auto& in, const auto& y) {
      return activate(kind, conv2d(y, in[2], in[4], options));
    };
    const std::string title = fmt::format("separable conv2d {}, ", describe(options));
    add(title + "all three stages", operands, [=](const auto& in) {
      const auto y = conv2d(filter(in, expand(in)), in[3], in[5]);
      return stride == 1 ? y + in[0] : relu(y);
    });
    add(title + "not projected", operands, [=](const auto& in) { return filter(in, expand(in)); });
    add(title + "the wide tensor used twice", operands, [=](const auto& in) {
      const auto y = expand(in);
      return conv2d(filter(in, y), in[3]) * mean(y);
    });
    if (stride > 1) return;
    add(title + "a residual in the middle", operands, [=](const auto& in) {
      const auto other = conv2d(in[0], in[1]);
      return conv2d(conv2d(expand(in), in[2], {}, options) + other, in[3]);
    });
  }

  void add_grouped_convolutions() {
    add_separable({2, 5, 15, 29}, 24, 3, 1);
    add_separable({3, 8, 21, 30}, 19, 5, 2);
    for (const int64_t window : {3, 5, 7}) {
      for (const int64_t stride : {1, 2}) {
        for (const int64_t channels : {dice_.pick({3, 7, 17, 35}), dice_.pick({16, 24, 72})}) {
          add_grouped({dice_.between(1, 2), channels, dice_.between(3, 9), dice_.between(7, 15)},
                      channels, window, {stride, window / 2, 1, channels});
        }
      }
    }
    add_grouped({2, 20, 9, 10}, 20, 3, {1, 2, 2, 20});               // dilated
    add_grouped({1, 9, 11, 12}, 9, 2, {{1, 3}, {0, 1}, {3, 1}, 9});  // nothing square
    add_grouped({1, 32, 6, 9}, 32, 3, {1, 0, 1, 32});                // not padded
    add_grouped({2, 16, 1, 1}, 16, 5, {1, 2, 1, 16});                // nearly all padding
    add_grouped({2, 6, 4, 5}, 6, 1, {1, 0, 1, 6});
    add_grouped({2, 8, 7, 6}, 16, 3, {1, 1, 1, 8});  // channel multipliers
    add_grouped({1, 5, 8, 7}, 15, 3, {2, 1, 1, 5});
    add_grouped({1, 128, 6, 7}, 128, 3, {1, 1, 1, 32});  // ResNeXt
    add_grouped({2, 256, 5, 5}, 256, 3, {2, 1, 1, 32});
    add_grouped({1, 32, 8, 8}, 32, 3, {1, 1, 1, 2});  // each group would suit Winograd's method
    add_grouped({1, 96, 4, 3}, 160, 3, {1, 0, 1, 2});
    add_grouped({2, 24, 5, 3}, 36, 1, {1, 0, 1, 3});  // ShuffleNet
    add_grouped({2, 15, 9, 8}, 21, 3, {{2, 1}, {1, 2}, 2, 3});
    add_grouped({1, 6, 5, 5}, 2, 2, {1, 1, 1, 2});
  }

  void add_transposed(const Shape& x, int64_t outputs, Size2d window,
                      const ConvTranspose2dOptions& o) {
    const OperandSpec filter = weight({x[1], outputs / o.groups, window.height, window.width},
                                      dice_.below(4) != 0, layout());
    const std::string title =
        fmt::format("conv_transpose2d of {} to {} in {} groups, {}", to_string(x), outputs,
                    o.groups, describe({o.stride, o.padding, o.dilation}));
    if (dice_.below(3) == 0) {
      add(title, {any(x), filter},
          [=](const auto& in) { return conv_transpose2d(in[0], in[1], {}, o); });
    } else {
      add(title + ", bias", {any(x), filter, any({outputs})},
          [=](const auto& in) { return conv_transpose2d(relu(in[0]), in[1], in[2], o); });
    }
  }

  void add_transposed_convolutions() {
    const auto both = [&](int low, int high) {
      return Size2d{dice_.between(low, high), dice_.between(low, high)};
    };
    for (int i = 0; i < 12; ++i) {
      ConvTranspose2dOptions o{both(1, 3), both(0, 2), 0, both(1, 2), dice_.pick({1, 1, 2, 3})};
      o.output_padding = {dice_.below(o.stride.height), dice_.below(o.dilation.width)};
      const Shape x{dice_.between(1, 3), o.groups * dice_.pick({1, 3, 8}), dice_.between(5, 7),
                    dice_.between(5, 7)};
      const int64_t outputs = o.groups * dice_.pick({1, 2, 5, 8});
      add_transposed(x, outputs, both(1, 4), o);
    }
    add_transposed({2, 16, 5, 6}, 8, 2, {2});  // a U-Net's
    add_transposed({3, 20, 1, 1}, 17, 4, {});  // a generator's first and later ones
    add_transposed({1, 16, 4, 4}, 16, 4, {2, 1});
    add_transposed({2, 16, 3, 5}, 16, 4, {2, 1, 0, 1, 16});  // bilinear upsampling
    add_transposed({1, 16, 3, 9}, 16, 1, {3, 0, 2, 1, 16});  // most results are the bias alone
  }
};

}  // namespace

std::vector<OpCase> imported_op_cases() { return ImportedCases().cases; }

}  // namespace tenscope::testing
