#include "cuda/chooser/trial.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/random.hpp"

namespace tenscope::detail::cuda {
namespace {

// A prime, so that no stride brings an element back to its own value.
constexpr int64_t kPeriod = 1031;
constexpr int64_t kSamples = 256;
constexpr int kTimedCalls = 8;

// The limits of docs/cuda.md, as a share of the largest result.
double relative_tolerance(const std::string& precision, DType dtype) {
  if (dtype == DType::bf16) return 3e-2;
  return dtype == DType::f32 && precision == "fp32" ? 1e-4 : 5e-3;
}

// `values` over and over, on the GPU.
Tensor repeated(std::span<const float> values, int64_t least_elements, DType dtype, Device device) {
  const auto period = std::ssize(values);
  const Tensor rows =
      Tensor::from({period}, values).to(device).expand({divide_up(least_elements, period), period});
  return with_layout(rows, row_major(2), dtype, {});
}

// Memory full of NaN, with more of it on both sides.
class Guarded {
 public:
  Guarded(int64_t elements, DType dtype, Device device)
      : elements_(elements),
        all_(repeated(std::array{NAN}, elements + 2 * kGuard, dtype, device)) {}

  Tensor view(const Shape& shape, const Order& order) const {
    return TensorAccess::view(all_, shape, dense_strides(shape, order), kGuard);
  }

  void check(Queue& queue, std::string_view name) const {
    for (const int64_t first : {int64_t{0}, kGuard + elements_}) {
      const Tensor guard = Tensor::empty({kGuard}, all_.dtype());
      queue.download(address_of(guard), address_of(all_) + first * size_in_bytes(all_.dtype()),
                     guard.bytes());
      if (!std::ranges::all_of(guard.to_vector(), [](float it) { return std::isnan(it); })) {
        throw WrongResult(fmt::format("it writes outside its {}", name));
      }
    }
  }

 private:
  static constexpr int64_t kGuard = 1024;
  int64_t elements_;
  Tensor all_;
};

void run_once(const Kernel& kernel, Queue& queue, Inputs inputs, const Tensor& result,
              const Tensor& scratch) {
  std::vector<const void*> addresses;
  for (const Tensor& input : inputs) addresses.push_back(address_of(input));
  void* const output = address_of(result);
  kernel.run({queue, addresses, {&output, 1}, address_of(scratch)});
}

}  // namespace

Trial::Trial(const Backend& backend, const Op& op, const Operands& real)
    : runtime_(backend), operands_{{}, real.results, real.where} {
  // The second operand is scaled so that results are about 1, where activations bend.
  const auto& [dtype, shape] = real.output();
  const double terms =
      static_cast<double>(op.cost(real.inputs, shape).macs) / static_cast<double>(shape.elements());
  const auto* attention = dynamic_cast<const AttentionOp*>(&op);
  const auto depth = real.inputs[0].size(-1);
  const double scale =
      attention != nullptr
          ? 1 / (attention->scale_for(depth) * std::sqrt(static_cast<double>(depth)))
          : 1 / std::sqrt(std::max(terms, 1.0));
  for (const Tensor& input : real.inputs) {
    add_operand(input, on_host_.size() == 1 ? static_cast<float>(scale) : 1);
  }
  choose_samples(op);
  double largest = 1;
  for (const Sample& sample : samples_) largest = std::max(largest, std::abs(sample.value));
  tolerance_ = largest * relative_tolerance(backend.options().precision, dtype);
}

void Trial::add_operand(const Tensor& real, float scale) {
  PeriodicOperand& host = on_host_.emplace_back();
  Tensor& device = operands_.inputs.emplace_back();
  is_constant_.push_back(!real.defined() || is_constant(real));
  if (!real.defined()) return;
  int64_t before = 0;
  int64_t after = 1;
  for (int axis = 0; axis < real.rank(); ++axis) {
    const int64_t reach = (real.size(axis) - 1) * real.strides()[axis];
    (reach < 0 ? before : after) += std::abs(reach);
  }
  const int64_t size = size_in_bytes(real.dtype());
  const int64_t offset =
      round_up(before, kAlignmentBytes) + TensorAccess::offset_bytes(real) % kAlignmentBytes / size;
  host = {real.shape(), real.strides(), offset, std::vector<float>(kPeriod)};
  const float bound = std::numbers::sqrt3_v<float> * scale;
  fill_uniform(host.values, on_host_.size(), -bound, bound);
  host.values = Tensor::from({kPeriod}, host.values).to(real.dtype()).to_vector();
  const Tensor storage =
      repeated(host.values, offset + after, real.dtype(), runtime_.backend().device());
  device = TensorAccess::view(storage, host.shape, host.strides, offset);
}

// The corners, and then places at random.
void Trial::choose_samples(const Op& op) {
  const Shape& shape = operands_.output().shape;
  std::mt19937_64 random(shape.elements());
  for (int64_t sample = 0; sample < std::min(kSamples, 2 * shape.elements()); ++sample) {
    Shape index = shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      index[axis] = sample >> shape.rank() == 0 ? (sample >> axis & 1) * (shape[axis] - 1)
                                                : static_cast<int64_t>(random() % shape[axis]);
    }
    samples_.push_back({index, expected_value(op, on_host_, index)});
  }
}

double Trial::seconds(FunctionRef<Kernel(Operands&)> build) {
  Operands operands = operands_;
  const Kernel kernel = build(operands);
  const Device device = runtime_.backend().device();
  Queue& queue = runtime_.queue();
  const auto& [dtype, shape] = operands.output();
  const Guarded output(shape.elements(), dtype, device);
  const Tensor result = output.view(shape, kernel.order);
  const int64_t words = divide_up(kernel.scratch_bytes, size_in_bytes(DType::f32));
  const Guarded workspace(words, DType::f32, device);
  const Tensor scratch = workspace.view({words + 1}, {0});

  // The second run finds the first one's scratch, and overwrites an input if a plan may have it so.
  std::vector<Tensor> inputs = operands.inputs;
  for (int run = 0; run < 2; ++run) {
    if (run == 1 && kernel.may_overwrite && inputs[*kernel.may_overwrite].defined()) {
      copier(runtime_, std::exchange(inputs[*kernel.may_overwrite], result), result)();
    }
    run_once(kernel, queue, inputs, result, scratch);
    output.check(queue, "result");
    workspace.check(queue, "scratch");
    check(result);
  }

  std::vector<std::function<void()>> copies;
  for (size_t i = 0; i < operands_.inputs.size(); ++i) {
    const Tensor& given = operands_.inputs[i];
    const Tensor& wanted = operands.inputs[i];
    if (is_constant_[i] || address_of(given) == address_of(wanted)) continue;
    if (given.shape() == wanted.shape()) copies.push_back(copier(runtime_, given, wanted));
  }
  const double taken = runtime_.seconds_in_graph(
      [&] {
        for (const auto& copy : copies) copy();
        run_once(kernel, queue, operands.inputs, result, scratch);
      },
      kTimedCalls);
  if (!first_result_.defined()) first_result_ = result;
  return taken;
}

void Trial::check(const Tensor& result) const {
  const Tensor positions = Tensor::empty({std::ssize(samples_)}, DType::i64);
  std::ranges::transform(samples_, positions.data<int64_t>().begin(), [&](const Sample& sample) {
    return std::inner_product(sample.index.begin(), sample.index.end(), result.strides().begin(),
                              int64_t{0});
  });
  const Tensor stored = TensorAccess::view(result, {result.elements()}, {1});
  const std::vector<float> values = gather(stored, positions.to(result.device()), 0).to_vector();
  for (size_t i = 0; i < samples_.size(); ++i) {
    if (std::abs(values[i] - samples_[i].value) <= tolerance_) continue;
    throw WrongResult(fmt::format("it gives {:.6g} at {}, where the host computes {:.6g}",
                                  values[i], to_string(samples_[i].index), samples_[i].value));
  }
  // Against itself, a result shows the elements that were never written.
  const Tensor difference = result - (first_result_.defined() ? first_result_ : result);
  const double worst = std::sqrt(amax(difference * difference).to_vector()[0]);
  if (!(worst <= 2 * tolerance_)) {
    throw WrongResult(std::isnan(worst)
                          ? "some of its results are NaN, or never written"
                          : fmt::format("it differs from the simple kernel by {:.3g}", worst));
  }
}

}  // namespace tenscope::detail::cuda
