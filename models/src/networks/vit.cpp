// Dosovitskiy and others, "An Image is Worth 16x16 Words".
#include <fmt/format.h>

#include <memory>
#include <vector>

#include "networks/networks.hpp"
#include "networks/position_embedding.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

class SelfAttention {
 public:
  SelfAttention(const Weights& weights, const VitConfig& config)
      : path_(weights.path()),
        heads_(config.heads),
        qkv_(weights / "qkv", config.width, 3 * config.width),
        proj_(weights / "proj", config.width, config.width) {}

  // x is [batch, tokens, width].
  Tensor operator()(const Tensor& x) const {
    const LayerScope scope(path_);
    const Shape split = {x.size(0), x.size(1), 3, heads_, x.size(2) / heads_};
    const Tensor qkv = qkv_(x).reshape(split).permute({2, 0, 3, 1, 4});
    const Tensor heads = attention(qkv.select(0, 0), qkv.select(0, 1), qkv.select(0, 2));
    return proj_(heads.transpose(1, 2).reshape(x.shape()));
  }

 private:
  std::string path_;
  int64_t heads_;
  Linear qkv_;
  Linear proj_;
};

class Mlp {
 public:
  Mlp(const Weights& weights, const VitConfig& config)
      : path_(weights.path()),
        fc1_(weights / "fc1", config.width, config.mlp_width),
        fc2_(weights / "fc2", config.mlp_width, config.width) {}

  Tensor operator()(const Tensor& x) const {
    const LayerScope scope(path_);
    const Tensor hidden = gelu(fc1_(x));
    return fc2_(hidden);
  }

 private:
  std::string path_;
  Linear fc1_;
  Linear fc2_;
};

class EncoderBlock {
 public:
  EncoderBlock(const Weights& weights, const VitConfig& config)
      : path_(weights.path()),
        norm1_(weights / "norm1", config.width, config.epsilon),
        attention_(weights / "attn", config),
        norm2_(weights / "norm2", config.width, config.epsilon),
        mlp_(weights / "mlp", config) {}

  Tensor operator()(Tensor x) const {
    const LayerScope scope(path_);
    x = x + attention_(norm1_(x));
    return x + mlp_(norm2_(x));
  }

 private:
  std::string path_;
  LayerNorm norm1_;
  SelfAttention attention_;
  LayerNorm norm2_;
  Mlp mlp_;
};

// "224 or 240" for 230.
std::string nearest_multiples(int64_t size, int64_t patch) {
  const int64_t below = size / patch * patch;
  if (below == 0) return std::to_string(patch);
  return below == size ? std::to_string(size) : fmt::format("{} or {}", below, below + patch);
}

Size2d patch_grid(Size2d image, int64_t patch) {
  const Size2d grid(image.height / patch, image.width / patch);
  const Size2d covered(grid.height * patch, grid.width * patch);
  if (covered == image && grid.height > 0 && grid.width > 0) return grid;
  std::string nearest = nearest_multiples(image.height, patch);
  if (image.height != image.width) {
    nearest = fmt::format("a height of {} and a width of {}", nearest,
                          nearest_multiples(image.width, patch));
  }
  throw InvalidInput(
      fmt::format("the input size {}x{} is no multiple of the model's {}-pixel patches; use {}",
                  image.height, image.width, patch, nearest));
}

// Images to tokens: the class token, then one for each patch.
class Embedding {
 public:
  Embedding(const Weights& weights, const VitConfig& config)
      : patch_(config.patch),
        projection_(weights / "patch_embed.proj", {.in_channels = 3,
                                                   .out_channels = config.width,
                                                   .kernel = config.patch,
                                                   .stride = config.patch}),
        class_token_(weights.parameter("cls_token", {1, 1, config.width}, {-1, 1})),
        positions_(std::make_shared<PositionEmbedding>(
            weights, patch_grid(config.image_size, config.patch), config)) {}

  Tensor operator()(const Tensor& images) const {
    const LayerScope scope("patch_embed");
    const Size2d grid = patch_grid({images.size(2), images.size(3)}, patch_);
    const Tensor patches = projection_(images).flatten(2).transpose(1, 2);
    const Tensor class_tokens = class_token_.expand({patches.size(0), 1, patches.size(2)});
    const Tensor tokens = concat({class_tokens, patches}, 1);
    return tokens + positions_->for_grid(grid);
  }

 private:
  int64_t patch_;
  Conv2d projection_;
  Tensor class_token_;
  std::shared_ptr<PositionEmbedding> positions_;
};

class VisionTransformer {
 public:
  VisionTransformer(const Weights& weights, const VitConfig& config)
      : embedding_(weights, config),
        norm_(weights / "norm", config.width, config.epsilon),
        head_(weights / "head", config.width, config.classes) {
    for (int index = 0; index < config.depth; ++index) {
      blocks_.emplace_back(weights / "blocks" / index, config);
    }
  }

  Tensor operator()(const Tensor& images) const {
    Tensor x = embedding_(images);
    for (const EncoderBlock& block : blocks_) x = block(std::move(x));
    const Tensor class_token = norm_(x.select(1, 0));
    return head_(class_token);
  }

 private:
  Embedding embedding_;
  std::vector<EncoderBlock> blocks_;
  LayerNorm norm_;
  Linear head_;
};

}  // namespace

Classifier make_forward(const Weights& weights, const VitConfig& config) {
  return VisionTransformer(weights, config);
}

}  // namespace tenscope::detail
