// The sizes of the built-in models' layers, at 224x224.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <set>
#include <string_view>

namespace tenscope::suites {

/// A square convolution, padded by half its kernel, on a square image of `size` pixels a side.
struct ConvShape {
  int64_t size, in, out, kernel, stride = 1;
  auto operator<=>(const ConvShape&) const = default;
};

/// Those of ResNet-18 and ResNet-50.
inline std::set<ConvShape> resnet_convolutions() {
  std::set<ConvShape> shapes = {{224, 3, 64, 7, 2}, {56, 64, 64, 1}};
  for (int64_t size = 56, width = 64; size >= 7; size /= 2, width *= 2) {
    shapes.insert(
        {{size, width, width, 3}, {size, width, 4 * width, 1}, {size, 4 * width, width, 1}});
    if (size == 7) break;
    // The first block of the next stage, basic and bottleneck.
    shapes.insert({{size, width, 2 * width, 3, 2},
                   {size, width, 2 * width, 1, 2},
                   {size, 4 * width, 2 * width, 1},
                   {size, 2 * width, 2 * width, 3, 2},
                   {size, 4 * width, 8 * width, 1, 2}});
  }
  return shapes;
}

struct VitShape {
  std::string_view name;
  int64_t features, heads;
};

inline constexpr std::array kVits = {VitShape{"vit_b_16", 768, 12}, VitShape{"vit_l_16", 1024, 16}};
inline constexpr int64_t kTokens = 197;

}  // namespace tenscope::suites
