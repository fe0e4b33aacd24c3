// ResNets and vision transformers of any size. The built-in models are four of them.
#pragma once

#include <array>
#include <string_view>
#include <variant>

#include "tenscope/detail/network.hpp"

namespace tenscope::detail {

struct ResNetConfig {
  enum class Block : uint8_t { basic, bottleneck };
  Block block = Block::basic;
  /// The blocks in each stage.
  std::array<int, 4> depths = {2, 2, 2, 2};
  /// The channels of the stem and of the first stage's 3x3 convolutions. Each stage doubles them.
  int64_t width = 64;
  /// A checkpoint overrides this.
  int64_t classes = 1000;

  /// How many times a block's output is as wide as its 3x3 convolutions.
  int64_t expansion() const { return block == Block::bottleneck ? 4 : 1; }
  /// The channels that reach the classifier.
  int64_t features() const { return 8 * width * expansion(); }
};

/// The bicubic interpolation that fits a position embedding to another image size.
enum class Resampling : uint8_t {
  antialiased,      ///< timm
  plain,            ///< transformers
  aligned_corners,  ///< torchvision
};

struct VitConfig {
  int64_t patch = 16;
  int64_t width = 768;
  int depth = 12;
  int64_t heads = 12;
  int64_t mlp_width = 3072;

  // A checkpoint overrides the rest.
  int64_t classes = 1000;
  /// The size that the position embedding is stored for.
  Size2d image_size = 224;
  float epsilon = 1e-6F;
  Resampling resampling = Resampling::antialiased;

  int64_t features() const { return width; }
};

struct Architecture {
  std::string_view name;
  std::variant<ResNetConfig, VitConfig> config;
};

/// `make_network` for an architecture that need not be in the registry.
Network build_network(const Architecture& architecture, const NetworkOptions& options = {});

}  // namespace tenscope::detail
