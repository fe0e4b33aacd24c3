#include <iostream>
#include <tenscope/tenscope.hpp>

int main(int argc, char** argv) {
  const auto model = tenscope::load_model("resnet18");
  const auto input = tenscope::Tensor::random({1, 3, 32, 32});
  const auto report = tenscope::profile(model, {.warmup = 0, .iterations = 1, .input = input});
  std::cout << report;
  if (argc > 1) report.save(argv[1]);
}
