// He, Zhang, Ren and Sun, "Deep Residual Learning for Image Recognition". As in every common
// checkpoint, a bottleneck strides on its 3x3 convolution, where the paper strides on the first.
#include <optional>
#include <vector>

#include "networks/networks.hpp"

namespace tenscope::detail {
namespace {

struct Channels {
  int64_t in;
  int64_t out;
};

// Padded to keep the size, and without a bias, since a batch norm follows.
Conv2dConfig square(int64_t kernel, Channels channels, int64_t stride = 1) {
  return {channels.in, channels.out, kernel, stride, /*padding=*/kernel / 2, /*dilation=*/1, false};
}

struct BlockShape {
  int64_t in;
  int64_t width;
  int64_t out;
  int64_t stride;
};

// The identity, or a projection where the block changes the shape.
class Shortcut {
 public:
  Shortcut(const Weights& weights, const BlockShape& shape) {
    if (shape.stride == 1 && shape.in == shape.out) return;
    conv_.emplace(weights / 0, square(1, {shape.in, shape.out}, shape.stride));
    bn_.emplace(weights / 1, shape.out);
  }

  Tensor operator()(const Tensor& x) const { return conv_ ? (*bn_)((*conv_)(x)) : x; }

 private:
  std::optional<Conv2d> conv_;
  std::optional<BatchNorm2d> bn_;
};

class BasicBlock {
 public:
  BasicBlock(const Weights& weights, const BlockShape& shape)
      : path_(weights.path()),
        conv1_(weights / "conv1", square(3, {shape.in, shape.width}, shape.stride)),
        bn1_(weights / "bn1", shape.width),
        conv2_(weights / "conv2", square(3, {shape.width, shape.out})),
        bn2_(weights / "bn2", shape.out),
        shortcut_(weights / "downsample", shape) {}

  Tensor operator()(const Tensor& x) const {
    const LayerScope scope(path_);
    Tensor y = relu(bn1_(conv1_(x)));
    y = bn2_(conv2_(y));
    y = y + shortcut_(x);
    return relu(y);
  }

 private:
  std::string path_;
  Conv2d conv1_;
  BatchNorm2d bn1_;
  Conv2d conv2_;
  BatchNorm2d bn2_;
  Shortcut shortcut_;
};

class Bottleneck {
 public:
  Bottleneck(const Weights& weights, const BlockShape& shape)
      : path_(weights.path()),
        conv1_(weights / "conv1", square(1, {shape.in, shape.width})),
        bn1_(weights / "bn1", shape.width),
        conv2_(weights / "conv2", square(3, {shape.width, shape.width}, shape.stride)),
        bn2_(weights / "bn2", shape.width),
        conv3_(weights / "conv3", square(1, {shape.width, shape.out})),
        bn3_(weights / "bn3", shape.out),
        shortcut_(weights / "downsample", shape) {}

  Tensor operator()(const Tensor& x) const {
    const LayerScope scope(path_);
    Tensor y = relu(bn1_(conv1_(x)));
    y = relu(bn2_(conv2_(y)));
    y = bn3_(conv3_(y));
    y = y + shortcut_(x);
    return relu(y);
  }

 private:
  std::string path_;
  Conv2d conv1_;
  BatchNorm2d bn1_;
  Conv2d conv2_;
  BatchNorm2d bn2_;
  Conv2d conv3_;
  BatchNorm2d bn3_;
  Shortcut shortcut_;
};

template <class Block>
std::vector<Block> make_blocks(const Weights& weights, const ResNetConfig& config) {
  std::vector<Block> blocks;
  int64_t in = config.width;
  for (int stage = 0; stage < std::ssize(config.depths); ++stage) {
    const Weights layer = weights / ("layer" + std::to_string(stage + 1));
    const int64_t width = config.width << stage;
    const int64_t out = width * config.expansion();
    for (int index = 0; index < config.depths[stage]; ++index) {
      const int64_t stride = stage > 0 && index == 0 ? 2 : 1;
      blocks.emplace_back(layer / index, BlockShape{in, width, out, stride});
      in = out;
    }
  }
  return blocks;
}

template <class Block>
class ResNet {
 public:
  ResNet(const Weights& weights, const ResNetConfig& config)
      : conv1_(weights / "conv1", square(7, {3, config.width}, 2)),
        bn1_(weights / "bn1", config.width),
        blocks_(make_blocks<Block>(weights, config)),
        fc_(weights / "fc", config.features(), config.classes) {}

  Tensor operator()(const Tensor& images) const {
    Tensor x = stem(images);
    for (const Block& block : blocks_) x = block(x);
    return fc_(global_pool(x));
  }

 private:
  Tensor stem(const Tensor& images) const {
    const LayerScope activation("relu");
    Tensor x = bn1_(conv1_(images));
    x = relu(x);
    const LayerScope pool("maxpool");
    return max_pool2d(x, {.window = 3, .stride = 2, .padding = 1});
  }

  static Tensor global_pool(const Tensor& x) {
    const LayerScope scope("avgpool");
    return mean(x, {2, 3});
  }

  Conv2d conv1_;
  BatchNorm2d bn1_;
  std::vector<Block> blocks_;
  Linear fc_;
};

}  // namespace

Classifier make_forward(const Weights& weights, const ResNetConfig& config) {
  if (config.block == ResNetConfig::Block::basic) return ResNet<BasicBlock>(weights, config);
  return ResNet<Bottleneck>(weights, config);
}

}  // namespace tenscope::detail
