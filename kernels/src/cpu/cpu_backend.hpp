#pragma once

#include "tenscope/detail/backend.hpp"

namespace tenscope::detail::cpu {

std::shared_ptr<const Backend> make_backend(ContextOptions options);
/// One that chooses its kernels by timing them.
std::shared_ptr<const Backend> make_backend(ContextOptions options, ChoiceStore store);

struct Int8Kernels;
/// For options that have been checked, whether or not the CPU has the kernels' instructions.
std::shared_ptr<const Backend> make_backend(ContextOptions options, const Int8Kernels& int8);

}  // namespace tenscope::detail::cpu
