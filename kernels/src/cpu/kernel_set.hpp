// What differs between the CPU's kernel sets.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cpu/product.hpp"
#include "cpu/row_kernels.hpp"

namespace tenscope::detail::cpu {

class KernelSet {
 public:
  virtual ~KernelSet() = default;

  virtual const RowKernels& rows() const = 0;
  virtual void fuse(Graph& /*graph*/) const {}
  virtual Kernel product(const Product& product, Operands& operands) const = 0;
  virtual Kernel conv2d(const Conv2dOp& op, Operands& operands) const {
    return product(as_product(op, operands), operands);
  }
  virtual Kernel attention(const AttentionOp& op, Operands& operands) const = 0;
  virtual std::vector<std::string> warnings() const { return {}; }
};

std::unique_ptr<KernelSet> make_blas_set(int threads);
/// `target` is a name from `simd_targets()`, or empty for the best.
std::unique_ptr<KernelSet> make_tuned_set(std::string_view target, int threads);

/// An op that a kernel set adds for its own use, such as packing weights, and so carries its
/// kernel.
struct HelperOp : Op {
  virtual Kernel make_kernel(Operands& operands) const = 0;
};

}  // namespace tenscope::detail::cpu
