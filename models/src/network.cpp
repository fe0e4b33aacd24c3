#include "tenscope/detail/network.hpp"

#include "tenscope/error.hpp"

namespace tenscope::detail {

void Network::set_function(std::function<Tensor(const Tensor&)> function) {
  inputs = {{.name = "input", .unchecked = true}};
  outputs = {"output"};
  if (!function) return;  // which the executor refuses
  forward = [function = std::move(function)](Inputs given) {
    return std::vector{function(given[0])};
  };
}

std::vector<std::string> Network::photo_warnings() const {
  std::vector<std::string> all = preprocessing_warnings;
  all.insert(all.end(), image_warnings.begin(), image_warnings.end());
  return all;
}

void Network::set_stages(Staging first) {
  stages = std::move(first);
  forward = [first = stages, model = name](Inputs given) {
    std::vector<TensorType> types;
    for (const Tensor& input : given) types.push_back(type_of(input));
    const Stage stage = first(types);
    if (!stage.next) return stage.forward(given);
    throw InvalidInput(
        model +
        ": its plan depends on the values of its inputs, so it cannot be part of another model");
  };
}

}  // namespace tenscope::detail
