#include "cuda/cuda_backend.hpp"

#include <fmt/format.h>

#include "cuda/ceilings.hpp"
#include "cuda/chooser/chooser.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/origin.hpp"
#include "tenscope/error.hpp"
#include "tenscope/machine.hpp"

namespace tenscope::detail::cuda {
namespace {

class DeviceMemory final : public MemorySource {
 public:
  DeviceMemory(std::shared_ptr<Driver> driver, Device device)
      : driver_(std::move(driver)), device_(device) {}

  Device device() const override { return device_; }
  void* acquire(int64_t bytes) override { return driver_->allocate(bytes); }
  void release(void* address, int64_t /*bytes*/) noexcept override { driver_->free(address); }
  std::optional<int64_t> available_bytes() const override { return driver_->free_bytes(); }

 private:
  std::shared_ptr<Driver> driver_;
  Device device_;
};

class NamedRange {
 public:
  NamedRange(Driver& driver, const std::string& name) : driver_(driver) {
    driver_.push_range(name.c_str());
  }
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;
  ~NamedRange() { driver_.pop_range(); }

 private:
  Driver& driver_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(ContextOptions options, Device device, const DeviceFacts& facts)
      : options_(std::move(options)),
        device_(device),
        facts_(facts),
        driver_(open_driver(device.index)),
        chooser_(*this, driver_, facts) {}

  const ContextOptions& options() const override { return options_; }
  Device device() const override { return device_; }
  std::unique_ptr<Queue> make_queue() const override { return cuda::make_queue(driver_); }
  std::unique_ptr<MemorySource> make_memory() const override {
    return std::make_unique<DeviceMemory>(driver_, device_);
  }

  Kernel make_kernel(const Op& op, Operands& operands) const override {
    Kernel kernel = lower(op, operands);
    const std::string layer = current_origin({}, {}).layer;
    std::string name = fmt::format("{}{}{}", layer, layer.empty() ? "" : " ", op.kind());
    kernel.run = [run = std::move(kernel.run), name = std::move(name),
                  driver = driver_.get()](const Launch& launch) {
      const NamedRange range(*driver, name);
      run(launch);
    };
    return kernel;
  }

  Ceilings measure_ceilings() const override {
    Ceilings ceilings{gflops(), measure_bytes_per_second(*this)};
    if (facts_.l2_bytes > 0) {
      ceilings.caches = {
          {2, facts_.l2_bytes, measure_cached_bytes_per_second(*this, facts_.l2_bytes)}};
    }
    for (const char* precision : {"fp32", "tf32", "fp16", "bf16"}) {
      if (precision == options_.precision || !has_precision(facts_, precision)) continue;
      ContextOptions other = options_;
      other.precision = precision;
      ceilings.other_precisions.push_back(
          {precision, CudaBackend(other, device_, facts_).gflops()});
    }
    return ceilings;
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings = chooser_.warnings();
    if (options_.precision == "tf32" && is_set_to("NVIDIA_TF32_OVERRIDE", "0")) {
      warnings.emplace_back("NVIDIA_TF32_OVERRIDE=0 makes cuBLAS compute tf32 in fp32");
    }
    if (options_.precision == "fp32" && is_set_to("NVIDIA_TF32_OVERRIDE", "1")) {
      warnings.emplace_back("NVIDIA_TF32_OVERRIDE=1 may make cuBLAS compute fp32 in tf32");
    }
    if (is_set_to("CUDA_LAUNCH_BLOCKING", "1")) {
      warnings.emplace_back("CUDA_LAUNCH_BLOCKING=1 makes the host wait for each kernel");
    }
    return warnings;
  }

  TuningRecord tuning() const override { return chooser_.tuning(); }

 private:
  double gflops() const { return measure_gflops(*this, result_type(DType::f32)); }

  Kernel lower(const Op& op, Operands& operands) const {
    // A copy names its own type.
    if (dynamic_cast<const CopyOp*>(&op) != nullptr) {
      return chooser_.make_kernel(op, operands);
    }
    const Cost cost = op.cost(operands.inputs, operands.output().shape);
    for (TensorType& result : operands.results) {
      result.dtype = result_type(result.dtype);
      // Past this, cuBLASLt would be asked about matrices that cannot exist, and give another
      // reason.
      if (result.bytes() <= facts_.memory_bytes) continue;
      throw OutOfMemory(fmt::format(
          "not enough memory on {}: the result of {}, {} {}, is more than all of its {} MiB",
          options_.device, op.kind(), to_string(result.dtype), to_string(result.shape),
          facts_.memory_bytes >> 20));
    }
    Kernel kernel = chooser_.make_kernel(op, operands);
    // Our own kernels widen 16-bit floats as they load them.
    const bool computes = cost.macs + cost.elementwise_flops > 0;
    if (!kernel.precision && computes && is_floating(operands.output().dtype)) {
      kernel.precision = Precision::fp32;
    }
    return kernel;
  }

  /// A 16-bit precision narrows every floating result. The others keep the operands' type.
  DType result_type(DType by_shape_rule) const {
    if (!is_floating(by_shape_rule)) return by_shape_rule;
    if (options_.precision == "fp16") return DType::f16;
    return options_.precision == "bf16" ? DType::bf16 : by_shape_rule;
  }

  ContextOptions options_;
  Device device_;
  DeviceFacts facts_;
  std::shared_ptr<Driver> driver_;
  mutable Chooser chooser_;
};

}  // namespace

DeviceFacts require_device(Device device) {
  try {
    const int count = count_devices();
    if (device.index >= count) {
      throw Unavailable(
          count == 1 ? "there is one GPU, cuda:0"
                     : fmt::format("there are {} GPUs, cuda:0 to cuda:{}", count, count - 1));
    }
    DeviceFacts facts = describe_device(device.index);
    if (std::pair(facts.major, facts.minor) < std::pair(7, 5)) {
      throw Unavailable(
          fmt::format("{} has compute capability {}.{}, and 7.5 (Turing) is the least", facts.name,
                      facts.major, facts.minor));
    }
    return facts;
  } catch (const Unavailable& error) {
    throw Unavailable(
        fmt::format("the CUDA device {} is not available: {}", to_string(device), error.what()));
  }
}

bool has_precision(const DeviceFacts& facts, std::string_view precision) {
  return facts.major >= 8 || precision == "fp32" || precision == "fp16";
}

std::shared_ptr<const Backend> make_backend(ContextOptions options) {
  const Device device = Device::parse(options.device);
  const DeviceFacts facts = require_device(device);
  options.device = to_string(device);
  options.kernels = "cublas";
  options.threads = 1;
  if (!has_precision(facts, options.precision)) {
    throw Unavailable(fmt::format("{} ({}) has no {}, which needs compute capability 8.0; use fp16",
                                  options.device, facts.name, options.precision));
  }
  return std::make_shared<CudaBackend>(std::move(options), device, facts);
}

}  // namespace tenscope::detail::cuda
