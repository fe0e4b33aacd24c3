// Runs the op cases: lays their operands out, and compares results with the reference.
#include <fmt/format.h>

#include <cmath>

#include "support/guarded_backend.hpp"
#include "support/op_cases.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/optimize.hpp"
#include "tenscope/detail/plan.hpp"
#include "tenscope/detail/random.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;
using reference::Array;

constexpr std::array kLayoutNames = {
    "",        " reversed",       " channels-last", " heads inside",
    " sliced", " first repeated", " last repeated"};

// The operand, as a view of the row-major tensor or reference array that stores it.
template <class Value>
Value view_of(Value stored, const OperandSpec& spec) {
  const int rank = spec.shape.rank();
  if (spec.layout == Layout::reversed) {
    for (int axis = 0; axis < rank / 2; ++axis) stored = stored.transpose(axis, -1 - axis);
  } else if (spec.layout == Layout::channels_last) {
    for (int axis = rank - 1; axis > 1; --axis) stored = stored.transpose(axis, axis - 1);
  } else if (spec.layout == Layout::heads_inside && rank > 2) {
    stored = stored.transpose(1, 2);
  } else if (spec.layout == Layout::sliced) {
    for (int axis = 0; axis < rank; ++axis) stored = stored.slice(axis, 1, 1 + spec.shape[axis]);
  }
  return stored.shape() == spec.shape ? stored : stored.expand(spec.shape);
}

Shape stored_shape(const OperandSpec& spec) {
  Shape shape = spec.shape;
  const int rank = shape.rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (spec.layout == Layout::reversed) shape[axis] = spec.shape[-1 - axis];
    if (spec.layout == Layout::sliced) shape[axis] += axis == rank - 1 ? 2 : 1;
    if (spec.layout == Layout::channels_last && axis > 0) {
      shape[axis] = spec.shape[axis == rank - 1 ? 1 : axis + 1];
    }
  }
  if (spec.layout == Layout::heads_inside && rank > 2) std::swap(shape[1], shape[2]);
  if (spec.layout == Layout::first_axis_repeated && rank > 0) shape[0] = 1;
  if (spec.layout == Layout::last_axis_repeated && rank > 0) shape[-1] = 1;
  return shape;
}

// On the heap, where a sanitizer sees reads beyond the end.
std::vector<float> stored_values(const OperandSpec& spec, uint64_t seed) {
  const Shape shape = stored_shape(spec);
  std::vector<float> values(shape.elements());
  fill_uniform(values, seed, spec.low, spec.high);
  if (spec.layout != Layout::sliced) return values;
  auto value = values.begin();
  reference::for_each_index(shape, [&](const Shape& index) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (index[axis] == 0 || index[axis] > spec.shape[axis]) *value = NAN;
    }
    ++value;
  });
  return values;
}

// A case with its operands and its expected result, which all back ends share.
class Trial {
 public:
  Trial(OpCase op_case, uint64_t seed) : case_(std::move(op_case)), seed_(seed) {}

  std::string name() const {
    std::string name = case_.name;
    for (const OperandSpec& spec : case_.operands) {
      name += fmt::format(" | {}{}{}", to_string(spec.shape), spec.constant ? " constant" : "",
                          kLayoutNames.at(static_cast<size_t>(spec.layout)));
    }
    return name;
  }

  std::string check(const std::shared_ptr<const Backend>& backend, bool planned,
                    Tolerance tolerance) {
    if (stored_.empty()) prepare();
    Runtime& runtime = Runtime::current(backend->device());
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < stored_.size(); ++i) {
      if (case_.operands[i].constant) continue;
      inputs.push_back(
          Tensor::wrap(stored_shape(case_.operands[i]), stored_[i]).to(backend->device()));
    }
    const Tensor result = planned ? run_planned(inputs, backend, runtime) : run(inputs);
    return difference(result, expected_, tolerance);
  }

 private:
  void prepare() {
    std::vector<Array> arrays;
    for (const OperandSpec& spec : case_.operands) {
      Array array(stored_shape(spec));
      std::ranges::copy(stored_.emplace_back(stored_values(spec, seed_++)), array.values.begin());
      arrays.push_back(view_of(std::move(array), spec));
    }
    expected_ = case_.reference(arrays);
  }

  Tensor run(Inputs inputs) const {
    std::vector<Tensor> operands;
    auto input = inputs.begin();
    for (const OperandSpec& spec : case_.operands) {
      const auto fill = [&values = stored_[operands.size()]](std::span<float> out) {
        std::ranges::copy(values, out.begin());
      };
      operands.push_back(
          view_of(spec.constant ? make_constant(stored_shape(spec), fill) : *input++, spec));
    }
    return case_.run(operands);
  }

  Tensor run_planned(Inputs inputs, const std::shared_ptr<const Backend>& backend,
                     Runtime& runtime) const {
    std::vector<TensorType> types;
    types.reserve(inputs.size());
    for (const Tensor& input : inputs) types.push_back(type_of(input));
    const Forward forward = [&](Inputs symbols) { return std::vector{run(symbols)}; };
    Plan plan(optimize(capture(types, forward), *backend), backend);
    plan.load(runtime);
    const TensorType& type = plan.outputs()[0];
    Tensor output = runtime.allocate(type, row_major(type.shape.rank()));
    Workspace workspace;
    std::vector<std::byte*> sources;
    std::ranges::transform(inputs, std::back_inserter(sources), address_of);
    plan.run(runtime, workspace, sources, std::array{address_of(output)});
    return output.to(Device{});
  }

  OpCase case_;
  uint64_t seed_;
  std::vector<std::vector<float>> stored_;
  Array expected_;
};

std::vector<Trial> make_trials() {
  std::vector<Trial> trials;
  for (OpCase& op_case : op_cases()) trials.emplace_back(std::move(op_case), 100 * trials.size());
  return trials;
}

}  // namespace

std::string difference(const Tensor& actual, const Array& expected, Tolerance tolerance) {
  if (actual.shape() != expected.shape()) {
    return fmt::format("the shape is {}, not {}", to_string(actual.shape()),
                       to_string(expected.shape()));
  }
  const std::vector<float> values = actual.to_vector();
  // A few sums can all cancel by chance, so their error is set against the operands' size, 1.
  double largest = values.size() < 16 ? 1 : 0;
  double squares = largest;
  double error_squares = 0;
  double worst = 0;
  size_t worst_index = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = expected.values[i];
    if (!std::isfinite(value) &&
        (values[i] == value || (std::isnan(value) && std::isnan(values[i])))) {
      continue;
    }
    const double error = std::abs(values[i] - value);
    if (!std::isfinite(error)) return fmt::format("element {} is {}, not {}", i, values[i], value);
    if (error > worst) worst_index = i;
    worst = std::max(worst, error);
    largest = std::max(largest, std::abs(value));
    squares += value * value;
    error_squares += error * error;
  }
  if (worst > tolerance.element * largest) {
    return fmt::format("element {} is {}, not {}: {:.2g} of the largest", worst_index,
                       values[worst_index], expected.values[worst_index], worst / largest);
  }
  if (error_squares <= tolerance.norm * tolerance.norm * squares) return {};
  return fmt::format("the relative error is {:.2g}", std::sqrt(error_squares / squares));
}

OpCheck check_all_ops(const ContextOptions& options, Tolerance tolerance, std::string_view prefix) {
  static std::vector<Trial> trials = make_trials();
  const auto backend = std::make_shared<GuardedBackend>(options);
  Runtime runtime(backend);
  const Runtime::Binding binding(runtime);
  OpCheck check;
  for (Trial& trial : trials) {
    const std::string name = trial.name();
    if (!name.starts_with(prefix)) continue;
    for (const bool planned : {false, true}) {
      std::string failure;
      try {
        failure = trial.check(backend, planned, tolerance);
      } catch (const std::exception& error) {
        failure = error.what();
      }
      if (failure.empty()) continue;
      check.failures.push_back(
          fmt::format("{} ({}): {}", name, planned ? "planned" : "eager", failure));
    }
  }
  check.kernels = backend->kernels_run();
  return check;
}

}  // namespace tenscope::testing
