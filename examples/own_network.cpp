// A network of your own, made of layers and of an op of your own. The report shows both, by layer
// and by source line.
//
//   own_network [REPORT.json]
#include <cmath>
#include <iostream>
#include <tenscope/tenscope.hpp>

namespace {

using tenscope::Shape;
using tenscope::Tensor;

Shape same_shape(std::span<const Shape> inputs) {
  if (inputs.size() != 1) throw tenscope::InvalidInput("softsign takes one input");
  return inputs[0];
}

// An absolute value, a sum and a quotient for each element.
tenscope::OpCost softsign_cost(std::span<const Shape> /*inputs*/, const Shape& output) {
  return {.other_flops = 3 * output.elements()};
}

void softsign_on_cpu(std::span<const tenscope::OpInput> inputs, const tenscope::OpOutput& output) {
  for (size_t i = 0; i < output.values.size(); ++i) {
    const float x = inputs[0].values[i];
    output.values[i] = x / (1 + std::abs(x));
  }
}

class Network {
 public:
  explicit Network(const tenscope::Weights& weights)
      : conv_(weights / "stem" / "conv", {.in_channels = 3, .out_channels = 16, .kernel = 3}),
        norm_(weights / "stem" / "norm", 16),
        head_(weights / "head", 16, 10) {}

  Tensor operator()(const Tensor& images) const {
    const Tensor features = gate(relu(norm_(conv_(images))));
    return head_(mean(features, {2, 3}));
  }

 private:
  Tensor gate(const Tensor& x) const {
    const tenscope::LayerScope layer("gate");
    return softsign_(x);
  }

  tenscope::Conv2d conv_;
  tenscope::BatchNorm2d norm_;
  tenscope::Linear head_;
  tenscope::CustomOp softsign_{
      {.name = "softsign", .shape = same_shape, .cost = softsign_cost, .cpu = softsign_on_cpu}};
};

}  // namespace

int main(int argc, char** argv) try {
  // Weights::from_file would read trained ones of the same names.
  const tenscope::Model model("own_network", Network(tenscope::Weights::random()));
  const auto report =
      tenscope::profile(model, {.iterations = 300, .input = Tensor::random({4, 3, 34, 34})});
  std::cout << to_text(report, {.by = tenscope::Breakdown::layer}) << '\n'
            << to_text(report, {.by = tenscope::Breakdown::line});
  if (argc > 1) report.save(argv[1]);
} catch (const tenscope::Error& error) {
  std::cerr << "own_network: " << error.what() << '\n';
  return 1;
}
