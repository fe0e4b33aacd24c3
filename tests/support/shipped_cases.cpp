// Cases for the ops of segmenters, detectors, speech models and decoders, each with its definition.
#include "support/case_builder.hpp"
#include "support/ops_by_kind.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/ops/indexing.hpp"
#include "tenscope/detail/ops/normalization.hpp"
#include "tenscope/detail/ops/recurrent.hpp"
#include "tenscope/detail/ops/reduction.hpp"
#include "tenscope/detail/ops/sampling.hpp"

namespace tenscope::testing {
namespace {

using detail::Fold;
using detail::Function;
using reference::Array;
using reference::tabulate;
using Arrays = std::vector<Array>;
using Tensors = std::vector<Tensor>;

template <class Op>
Tensor run(const Op& op, Tensors inputs) {
  return detail::apply(std::make_shared<Op>(op), std::move(inputs));
}

Tensor indices(const Shape& shape, const std::vector<float>& values, DType dtype) {
  return detail::make_constant(
             shape, [=](std::span<float> out) { std::ranges::copy(values, out.begin()); })
      .to(dtype);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double folded(Fold fold, const std::vector<double>& line) {
  double result = line[0];
  size_t place = 0;
  const bool larger = fold == Fold::max || fold == Fold::arg_max || fold == Fold::last_arg_max;
  for (size_t i = 1; i < line.size(); ++i) {
    if (fold == Fold::sum || fold == Fold::product) {
      result = fold == Fold::sum ? result + line[i] : result * line[i];
    } else if (line[i] == result ? fold >= Fold::last_arg_max : (line[i] > result) == larger) {
      result = line[place = i];
    }
  }
  return gives_index(fold) ? static_cast<double>(place) : result;
}

// One direction of one sequence, in ONNX's equations. It writes the states into `result`.
void unroll(const detail::Recurrence& how, const Arrays& in, int64_t row, int64_t way,
            Array& result) {
  using enum detail::Recurrence::Cell;
  const int64_t steps = result.shape()[0];
  const int64_t hidden = result.shape()[3];
  const auto first = [&](const Array& all) {
    return tabulate({hidden}, [&](const Shape& i) { return all.at({way, row, i[0]}); });
  };
  Array state = first(in[2]);
  Array cell = first(in[3]);
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t t = way == 1 || how.reverse ? steps - 1 - step : step;
    const auto given = [&](int64_t gate, int64_t i) { return in[0].at({t, row, way, gate, i}); };
    const auto product = [&](const Array& values, int64_t gate, int64_t i) {
      double total = 0;
      for (int64_t k = 0; k < hidden; ++k) total += in[1].at({way, gate, i, k}) * values.values[k];
      return total;
    };
    const auto gate = [&](int64_t which, int64_t i) {
      return given(which, i) + product(state, which, i);
    };
    state = tabulate({hidden}, [&](const Shape& at) {
      const int64_t i = at[0];
      if (how.cell == rnn) return sigmoid(gate(0, i));
      if (how.cell == lstm) {
        cell.at(at) =
            sigmoid(gate(2, i)) * cell.at(at) + sigmoid(gate(0, i)) * std::tanh(gate(3, i));
        return sigmoid(gate(1, i)) * std::tanh(cell.at(at));
      }
      const double carried =
          how.linear_before_reset
              ? sigmoid(gate(1, i)) * product(state, 2, i)
              : product(
                    tabulate({hidden},
                             [&](const Shape& k) { return sigmoid(gate(1, k[0])) * state.at(k); }),
                    2, i);
      return std::lerp(std::tanh(given(2, i) + carried), state.at(at), sigmoid(gate(0, i)));
    });
    for (int64_t i = 0; i < hidden; ++i) result.at({t, row, way, i}) = state.values[i];
  }
}

class ShippedCases : public CaseBuilder {
 public:
  ShippedCases() : CaseBuilder(3) {
    add_functions();
    for (int i = 0; i < 6; ++i) add_arithmetic(shape(1 + i % 4), i);
    for (int i = 0; i < 8; ++i)
      add_norms({dice_.between(1, 2), dice_.pick({6, 24, 66}), 5, size()});
    for (int i = 0; i < 32; ++i) add_fold(shape(1 + i % 3), static_cast<Fold>(i % 8), i >= 24);
    for (const int64_t length : {8, 19, 80}) {
      for (const Fold fold : {Fold::min, Fold::arg_max}) add_fold({length}, fold, false);
    }
    for (int i = 0; i < 4; ++i) add_scatter(size(), i % 2 == 0);
    for (int i = 0; i < 18; ++i) add_resample({dice_.between(1, 2), size(), 5, 9}, 1 << i % 3);
    for (int i = 0; i < 8; ++i) add_recurrence(i);
    for (const Size2d dilation : {Size2d(2), {3, 2}, {4, 1}, {5, 5}, {1, 20}})
      add_dilated(dilation);
    for (int i = 0; i < 12; ++i) add_planes(i);
  }

 private:
  void add_both(std::string name, std::vector<OperandSpec> operands,
                std::function<Tensor(const Tensors&)> op,
                std::function<Array(const Arrays&)> definition) {
    cases.emplace_back(std::move(name), std::move(operands), std::move(op), std::move(definition));
  }

  void add_function(Function kind, float low, float high, double (*definition)(double)) {
    // Steps are tried on quarters, which every precision holds.
    const bool steps = kind >= Function::sign && kind <= Function::round;
    const auto argument = [=](const auto& x) {
      return steps ? x.to(DType::i32).to(DType::f32) * 0.25F : x;
    };
    add_both(
        std::string(detail::FunctionOp(kind).kind()), {{{3, 37, 5}, layout(), false, low, high}},
        [=](const Tensors& in) { return detail::evaluate(kind, argument(in[0])); },
        [=](const Arrays& in) { return each(argument(in[0]), definition); });
  }

  void add_functions() {
    add_both(
        "clamp", {any({3, 37, 5})},
        [](const Tensors& in) { return run(detail::ClampOp(-1, 0.5F), in); },
        [](const Arrays& in) {
          return each(in[0], [](double x) { return std::clamp(x, -1.0, 0.5); });
        });
    using enum Function;
    add_function(abs, -9, 9, std::abs);
    add_function(sign, -9, 9, [](double x) { return x == 0 ? 0 : x / std::abs(x); });
    add_function(floor, -20, 20, std::floor);
    add_function(ceil, -20, 20, std::ceil);
    add_function(round, -20, 20, std::nearbyint);
    add_function(exp, -20, 2, std::exp);
    add_function(exp, 0, 3, std::exp);
    add_function(expm1, -2, 2, std::expm1);
    add_function(log, 0.01F, 50, std::log);
    add_function(log1p, -0.5F, 5, std::log1p);
    add_function(softplus, -30, 30, [](double x) { return std::log1p(std::exp(x)); });
    add_function(mish, -30, 30, [](double x) { return x * std::tanh(std::log1p(std::exp(x))); });
    add_function(sin, -4, 4, std::sin);
    add_function(cos, -4, 4, std::cos);
    add_function(tan, -1, 1, std::tan);
    add_function(asin, -0.9F, 0.9F, std::asin);
    add_function(acos, -0.9F, 0.9F, std::acos);
    add_function(atan, -9, 9, std::atan);
    add_function(sinh, -3, 3, std::sinh);
    add_function(cosh, -3, 3, std::cosh);
    add_function(asinh, -9, 9, std::asinh);
    add_function(acosh, 1.1F, 9, std::acosh);
    add_function(atanh, -0.9F, 0.9F, std::atanh);
  }

  void add_pairwise(Arithmetic kind, const Shape& x, DType dtype,
                    double (*definition)(double, double)) {
    const float bound = dtype == DType::f32 ? 2 : 200;
    add_both(
        fmt::format("{} of {}", detail::ArithmeticOp(kind).kind(), to_string(dtype)),
        {{x, layout(), false, -bound, bound}, {broadcasting_to(x), layout(), false, 1, 9}},
        [=](const Tensors& in) { return calculate(kind, in[0].to(dtype), in[1].to(dtype)); },
        [=](const Arrays& in) { return zip(in[0].to(dtype), in[1].to(dtype), definition); });
  }

  void add_arithmetic(const Shape& x, int variant) {
    using enum Arithmetic;
    add_pairwise(leaky_relu, x, DType::f32, [](double a, double b) { return a < 0 ? a * b : a; });
    add_pairwise(elu, x, DType::f32,
                 [](double a, double b) { return a < 0 ? std::expm1(a) * b : a; });
    const DType dtype = variant % 2 == 0 ? DType::i32 : DType::i64;
    add_pairwise(remainder, x, dtype, std::fmod);
    add_pairwise(bit_xor, x, dtype, [](double a, double b) {
      return static_cast<double>(static_cast<int>(a) ^ static_cast<int>(b));
    });
    add_pairwise(shift_left, x, dtype, [](double a, double b) { return a * std::exp2(b); });

    const Shape heads = {2, 3, dice_.between(1, 9), 2 * size()};
    const Shape table = {variant % 2 + 1, 1, heads[2], heads[3]};
    add_both(
        "rotary", {any(heads), any(table), any(table)},
        [](const Tensors& in) { return run(detail::RotaryOp(), in); },
        [](const Arrays& in) {
          if (in[0].values.empty()) return in[0];
          const int64_t width = in[0].shape()[3];
          const Array turned = reference::concat(
              {in[0].slice(3, width / 2, width) * -1.0, in[0].slice(3, 0, width / 2)}, 3);
          return in[0] * in[1] + turned * in[2];
        });
  }

  void add_norms(const Shape& x) {
    const auto root = [](const Array& variance) {
      return reference::activate(Activation::sqrt, variance + 0.01);
    };
    add_both(
        "rms_norm", {any(x), parameter({x[3]})},
        [](const Tensors& in) { return run(detail::RmsNormOp(0.01F), in); },
        [=](const Arrays& in) { return in[0] / root(mean(in[0] * in[0], {3}, true)) * in[1]; });
    const int64_t groups = dice_.pick({int64_t{1}, int64_t{3}, x[1]});
    const Activation after = dice_.pick({Activation::none, Activation::silu});
    add_both(
        fmt::format("group_norm of {}, {}", groups, name_of(after)),
        {positive(any(x)), parameter({x[1]}), parameter({x[1]})},
        [=](const Tensors& in) {
          return activate(after, run(detail::GroupNormOp(groups, 0.01F), in));
        },
        [=](const Arrays& in) {
          if (in[0].values.empty()) return in[0];
          const Array rows = in[0].reshape({x[0] * groups, x.elements() / (x[0] * groups)});
          const Array centred = rows - mean(rows, {1}, true);
          const Array standard = centred / root(mean(centred * centred, {1}, true));
          return activate(after, standard.reshape(x) * in[1].reshape({x[1], 1, 1}) +
                                     in[2].reshape({x[1], 1, 1}));
        });
    const int axis = dice_.pick({1, 3});
    add_both(
        "log_softmax", {any(x)},
        [=](const Tensors& in) { return run(detail::LogSoftmaxOp(axis), in); },
        [=](const Arrays& in) {
          return each(softmax(in[0], axis), [](double p) { return std::log(p); });
        });
  }

  // Small whole numbers tie often.
  void add_fold(Shape x, Fold fold, bool of_integers) {
    const int axis = dice_.below(x.rank());
    if (fold == Fold::product) x[axis] = std::min<int64_t>(x[axis], 5);
    const DType dtype = of_integers ? DType::i64 : DType::f32;
    const detail::FoldOp op(fold, axis);
    add_both(
        fmt::format("{} along {} of {}", op.kind(), axis, to_string(dtype)),
        {{x, layout(), false, -4, 4}},
        [=](const Tensors& in) { return run(op, {in[0].to(DType::i32).to(dtype)}); },
        [=](const Arrays& in) {
          Shape result = in[0].shape();
          result[axis] = 1;
          return tabulate(result, [&, all = in[0].to(DType::i32)](Shape at) {
            std::vector<double> line;
            for (at[axis] = 0; at[axis] < x[axis]; ++at[axis]) line.push_back(all.at(at));
            return folded(fold, line);
          });
        });
  }

  // Only one that adds may hit a row twice.
  void add_scatter(int64_t width, bool adds) {
    const std::vector<float> rows = {4, 0, 6, adds ? 4.0F : 1.0F};
    const detail::ScatterOp op(adds ? std::optional(Arithmetic::add) : std::nullopt);
    add_both(
        adds ? "scatter that adds" : "scatter", {any({7, width}), any({4, width})},
        [=](const Tensors& in) {
          return run(op, {in[0], indices({4}, rows, DType::i64), in[1]});
        },
        [=](const Arrays& in) {
          Array table = in[0];
          if (table.values.empty()) return table;
          reference::for_each_index(in[1].shape(), [&](const Shape& at) {
            double& value = table.at({static_cast<int64_t>(rows[at[0]]), at[1]});
            value = (adds ? value : 0) + in[1].at(at);
          });
          return table;
        });
  }

  void add_resample(const Shape& x, int64_t taps) {
    const Shape result = {x[0], x[1], dice_.between(1, 12), dice_.pick({1, 4, 18, 18, 35})};
    const auto taps_of = [&](int axis) {
      std::vector<float> places;
      for (int64_t i = 0; i < result[axis] * taps; ++i) {
        const int64_t place = i / taps * x[axis] / result[axis] + i % taps - (taps - 1) / 2;
        places.push_back(static_cast<float>(std::clamp<int64_t>(place, 0, x[axis] - 1)));
      }
      return places;
    };
    const std::array places = {taps_of(2), taps_of(3)};
    add_both(
        fmt::format("resample by {} taps", taps),
        {any(x), parameter({result[2], taps}), parameter({result[3], taps})},
        [=](const Tensors& in) {
          return run(detail::ResampleOp("resize"),
                     {in[0], indices({result[2], taps}, places[0], DType::i32),
                      indices({result[3], taps}, places[1], DType::i32),
                      taps > 1 ? in[1] : Tensor(), taps > 1 ? in[2] : Tensor()});
        },
        [=](const Arrays& in) {
          return tabulate(
              {in[0].shape()[0], in[0].shape()[1], result[2], result[3]}, [&](const Shape& at) {
                double total = 0;
                reference::for_each_index({taps, taps}, [&](const Shape& tap) {
                  const auto line = static_cast<int64_t>(places[0][at[2] * taps + tap[0]]);
                  const auto column = static_cast<int64_t>(places[1][at[3] * taps + tap[1]]);
                  total += in[0].at({at[0], at[1], line, column}) *
                           (taps > 1 ? in[1].at({at[2], tap[0]}) * in[2].at({at[3], tap[1]}) : 1);
                });
                return total;
              });
        });
  }

  // DeepLab's, whose phases differ in size.
  void add_dilated(Size2d dilation) {
    const Convolution conv{
        {dice_.between(1, 2), 16, 19, 17}, {32, 16, 3, 3}, {1, dilation, dilation}};
    add("conv2d + residual, " + describe(conv.options),
        {any(conv.x), weight(conv.weight), parameter({32}), any(conv.result())},
        [=](const auto& in) { return relu(conv2d(in[0], in[1], in[2], conv.options) + in[3]); });
  }

  // Row-major images that are large enough for the kernels that keep or turn that layout.
  void add_planes(int variant) {
    const OperandSpec x{
        {2, dice_.pick({3, 16, 21, 150}), dice_.between(3, 9), dice_.between(25, 37)},
        variant % 3 == 0 ? Layout::sliced : Layout::dense};
    add("copy to channels-last and back", {x}, [](const auto& in) {
      return relu(in[0].permute({0, 2, 3, 1}).contiguous()).permute({0, 3, 1, 2}).contiguous();
    });
    const Pool2dOptions pool{
        {2 + variant % 2, 2 + variant % 3}, Size2d(2, 1 + variant / 4), variant / 2 % 2};
    add("max_pool2d of planes", {x}, [=](const auto& in) { return max_pool2d(in[0], pool); });
    add("avg_pool2d of planes", {x}, [=](const auto& in) { return avg_pool2d(in[0], pool); });
    add("cumsum of planes", {x}, [](const auto& in) { return cumsum(in[0], 2); });
    add("mean of short rows", {{{70, 2 + variant % 4}}},
        [](const auto& in) { return mean(in[0], {1}); });
  }

  void add_recurrence(int variant) {
    using enum detail::Recurrence::Cell;
    const detail::Recurrence how{.cell = std::array{rnn, gru, gru, lstm}.at(variant % 4),
                                 .reverse = variant == 1,
                                 .linear_before_reset = variant % 4 == 2};
    const Shape result = {4, dice_.pick({1, 3, 7}), variant / 4 + 1, dice_.pick({5, 16, 19})};
    const auto [steps, batch, ways, hidden] =
        std::array{result[0], result[1], result[2], result[3]};
    const detail::RecurrentOp op(how);
    add_both(
        std::string(op.kind()),
        {any({steps, batch, ways, how.gates(), hidden}),
         {{ways, how.gates(), hidden, hidden}, Layout::dense, variant != 3, -0.3F, 0.3F},
         any({ways, batch, hidden}),
         any({ways, batch, hidden})},
        [=](Tensors in) {
          in.resize(6);
          return detail::apply_all(std::make_shared<detail::RecurrentOp>(op), in, {})[0];
        },
        [=](const Arrays& in) {
          const Shape& gates = in[0].shape();
          Array states(Shape{gates[0], gates[1], gates[2], gates[4]});
          if (states.values.empty()) return states;
          reference::for_each_index({result[1], result[2]}, [&](const Shape& at) {
            unroll(how, in, at[0], at[1], states);
          });
          return states;
        });
  }
};

}  // namespace

std::vector<OpCase> shipped_op_cases() { return ShippedCases().cases; }

}  // namespace tenscope::testing
