// planted_model plain|slow THREADS REPORT.json
// Profiles six equal convolutions in a row. With "slow", the kernel of "conv.3" is 7x7 in place of
// 5x5, which is 16% more work in all.
#include <iostream>

#include "tenscope/tenscope.hpp"

int main(int argc, char** argv) try {
  using namespace tenscope;
  if (argc != 4) throw InvalidInput("usage: planted_model plain|slow THREADS REPORT.json");
  const bool slow = std::string_view(argv[1]) == "slow";
  constexpr int64_t kChannels = 64;
  std::vector<Conv2d> layers;
  for (int64_t i = 0; i < 6; ++i) {
    const int64_t kernel = slow && i == 3 ? 7 : 5;
    layers.emplace_back(Weights::random() / "conv" / i,
                        Conv2dConfig{kChannels, kChannels, kernel, 1, kernel / 2});
  }
  const auto forward = [&](Tensor x) {
    for (const Conv2d& layer : layers) x = relu(layer(x));
    return x;
  };
  const Tensor input = Weights::random().buffer("input", {1, kChannels, 16, 16}, {});
  profile(Model("planted", forward, {.threads = std::stoi(argv[2])}),
          {.max_time_s = 0.2, .input = input})
      .save(argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
