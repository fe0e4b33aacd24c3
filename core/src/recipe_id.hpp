#pragma once

#include <memory>
#include <string>
#include <vector>

namespace tenscope::detail {

/// Stands for one way to compute a constant. Ids are interned, so two that are alive at once have
/// the same address if and only if they mean the same.
class RecipeId {
 public:
  using Ptr = std::shared_ptr<const RecipeId>;

  /// Equal to no other.
  static Ptr unique();
  /// `key` names the ids in `sources` by their addresses, so the result keeps those alive.
  static Ptr intern(std::string key, std::vector<Ptr> sources = {});

  RecipeId(std::string key, std::vector<Ptr> sources)
      : key_(std::move(key)), sources_(std::move(sources)) {}
  RecipeId(const RecipeId&) = delete;
  RecipeId& operator=(const RecipeId&) = delete;
  ~RecipeId();

 private:
  std::string key_;
  std::vector<Ptr> sources_;
};

}  // namespace tenscope::detail
