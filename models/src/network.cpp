#include "tenscope/detail/network.hpp"

namespace tenscope::detail {

void Network::set_function(std::function<Tensor(const Tensor&)> function) {
  inputs = {{.name = "input", .unchecked = true}};
  outputs = {"output"};
  if (!function) return;  // which the executor refuses
  forward = [function = std::move(function)](Inputs given) {
    return std::vector{function(given[0])};
  };
}

}  // namespace tenscope::detail
