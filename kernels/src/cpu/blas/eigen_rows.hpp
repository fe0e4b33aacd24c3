// The blas set's element-wise work and reductions, on Eigen.
#pragma once

#include "cpu/row_kernels.hpp"

namespace tenscope::detail::cpu {

const RowKernels& eigen_rows();

}  // namespace tenscope::detail::cpu
