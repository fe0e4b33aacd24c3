// Copies of four-byte elements whose source and result are contiguous along different axes.
#pragma once

#include <optional>

#include "cpu/strided_loop.hpp"

namespace tenscope::detail::cpu {

class Transposition {
 public:
  /// Unset if the copy is of another kind, or too small to gain.
  static std::optional<Transposition> of(const Shape& shape, const Shape& in_strides,
                                         const Shape& out_strides);

  void operator()(const Launch& launch, const void* in, void* out) const;

  /// Neighbouring axes that both tensors lay out as one.
  struct Side {
    int64_t size = 1;
    /// In the tensor that is not contiguous along it.
    int64_t stride = 0;
  };

 private:
  Transposition(Side read, Side written, const StridedLoop<2>& matrices)
      : read_(read), written_(written), matrices_(matrices) {}

  Side read_;
  Side written_;
  StridedLoop<2> matrices_;
};

}  // namespace tenscope::detail::cpu
