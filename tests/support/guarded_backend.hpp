// Back ends that stand in front of a real one.
#pragma once

#include <set>
#include <stdexcept>
#include <string>

#include "tenscope/detail/backend.hpp"
#include "tenscope/detail/devices.hpp"

namespace tenscope::testing {

/// Passes every call on, so that a test overrides only what it plants.
class ForwardingBackend : public detail::Backend {
 public:
  explicit ForwardingBackend(const ContextOptions& options)
      : inner_(detail::make_backend(options)) {}

  const ContextOptions& options() const override { return inner_->options(); }
  Device device() const override { return inner_->device(); }
  std::vector<detail::RewriteRule> rules() const override { return inner_->rules(); }
  detail::Kernel make_kernel(const detail::Op& op, detail::Operands& operands) const override {
    return inner_->make_kernel(op, operands);
  }
  std::unique_ptr<detail::Queue> make_queue() const override { return inner_->make_queue(); }
  std::unique_ptr<detail::MemorySource> make_memory() const override {
    return inner_->make_memory();
  }
  std::vector<std::string> warnings() const override { return inner_->warnings(); }
  Ceilings measure_ceilings() const override { return inner_->measure_ceilings(); }

 private:
  std::shared_ptr<const detail::Backend> inner_;
};

struct Extent {
  const void* first;
  int64_t bytes;
  bool writable;
};

/// The operands, results and scratch of the kernel that this thread is running under a
/// `GuardedBackend`. Empty at other times.
const std::vector<Extent>& guarded_extents();

/// Runs each kernel on a result and scratch of its own, filled with NaN and between guard bytes.
/// A kernel that changes a guard throws `std::logic_error`. For one caller at a time.
class GuardedBackend final : public ForwardingBackend {
 public:
  explicit GuardedBackend(const ContextOptions& options);

  detail::Kernel make_kernel(const detail::Op& op, detail::Operands& operands) const override;
  const std::set<std::string>& kernels_run() const { return kernels_run_; }

 private:
  std::shared_ptr<detail::Allocator> allocator_;
  mutable std::set<std::string> kernels_run_;
};

}  // namespace tenscope::testing
