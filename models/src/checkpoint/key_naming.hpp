// What each library calls the tensors of the built-in models.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/checkpoint.hpp"

namespace tenscope::detail {

/// Our own names are torchvision's for ResNet, which timm shares, and timm's for ViT.
class KeyNaming {
 public:
  enum class Library : uint8_t { same_as_ours, torchvision, transformers };

  /// Replaces the start of a name. In `ours`, # matches a number. In `theirs`, # is the next of
  /// those numbers, @ is that number less one, and {a,b} makes a key for each of a and b.
  struct Rule {
    std::string_view ours;
    std::string_view theirs;
  };

  /// Leaves every name as it is.
  KeyNaming() = default;
  static KeyNaming detect(const Checkpoint& checkpoint);

  Library library() const { return library_; }
  /// The keys whose tensors, joined along their first axis, make our tensor `name`.
  std::vector<std::string> keys_of(std::string_view name) const;

 private:
  KeyNaming(Library library, std::span<const Rule> rules, std::span<const Rule> more_rules = {});

  Library library_ = Library::same_as_ours;
  std::vector<Rule> rules_;
};

}  // namespace tenscope::detail
