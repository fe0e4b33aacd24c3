// What training code puts around a model's own keys.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "checkpoint/checkpoint.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

// The levels that DataParallel, torch.compile, FSDP and activation checkpointing add, at any depth.
std::string without_wrapper_levels(std::string_view key) {
  std::string plain = "." + std::string(key);
  for (const std::string_view level :
       {".module.", "._orig_mod.", "._fsdp_wrapped_module.", "._checkpoint_wrapped_module."}) {
    for (size_t at = 0; (at = plain.find(level)) != std::string::npos;)
      plain.erase(at, level.size() - 1);
  }
  return plain.substr(1);
}

// What stands before a key that each library's ResNet or ViT has once, at its top level.
std::optional<std::string> prefix_of(const std::string& key) {
  for (const std::string_view anchor :
       {"layer1.0.conv1.weight", "patch_embed.proj.weight", "conv_proj.weight",
        "resnet.embedder.embedder.convolution.weight", "vit.embeddings.cls_token"}) {
    if (key == anchor || key.ends_with(fmt::format(".{}", anchor)))
      return key.substr(0, key.size() - anchor.size());
  }
  return std::nullopt;
}

// As in "model_ema." or "ema.module.".
bool is_moving_average(std::string prefix) {
  std::ranges::replace(prefix, '_', '.');
  return ("." + prefix).find(".ema.") != std::string::npos;
}

// Training state, as opposed to a tensor that the model's result could depend on.
bool is_bookkeeping(std::string_view key, const StoredTensor& tensor) {
  const auto starts = [&](std::string_view word) { return key.starts_with(word); };
  const auto ends = [&](std::string_view word) { return key.ends_with(word); };
  if (std::ranges::any_of(std::array{"optim", "scheduler", "lr_scheduler", "scaler", "loss",
                                     "criterion", "metric", "train_", "val_", "test_"},
                          starts)) {
    return true;
  }
  return tensor.shape.elements() == 1 && !ends("num_batches_tracked") &&
         std::ranges::none_of(std::array{"weight", "bias", "gamma", "_mean", "_var"}, ends);
}

}  // namespace

std::vector<std::string> Checkpoint::keep_classifier() {
  std::set<std::string> prefixes;
  for (const auto& entry : entries_) {
    if (auto prefix = prefix_of(without_wrapper_levels(entry.first))) prefixes.insert(*prefix);
  }
  const std::vector<std::string> models(prefixes.begin(), prefixes.end());
  if (models.size() > 1) {
    std::erase_if(prefixes, is_moving_average);
    if (prefixes.size() != 1) {
      throw InvalidInput(fmt::format("{}: holds several models, under {}; save one of them alone",
                                     path_.string(), some_in_quotes(models)));
    }
  }
  const std::string prefix = prefixes.empty() ? "" : *prefixes.begin();
  const auto in_another_model = [&](const std::string& key) {
    return std::ranges::any_of(models, [&](const std::string& other) {
      return other.size() > prefix.size() && key.starts_with(other);
    });
  };
  Entries kept;
  std::vector<std::string> left_out;
  for (const auto& [stored, entry] : entries_) {
    const std::string key = without_wrapper_levels(stored);
    if (!key.starts_with(prefix) || in_another_model(key) ||
        is_bookkeeping(key.substr(prefix.size()), *entry.tensor)) {
      left_out.push_back(entry.tensor->name);
    } else if (const auto [at, added] = kept.emplace(key.substr(prefix.size()), entry); !added) {
      throw InvalidInput(fmt::format("{}: {} and {} are one tensor", path_.string(),
                                     in_quotes(at->second.tensor->name),
                                     in_quotes(entry.tensor->name)));
    }
  }
  entries_ = std::move(kept);
  prefix_ += prefix;
  return left_out;
}

}  // namespace tenscope::detail
