// Which layer and source line an op belongs to.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tenscope/tensor.hpp"

namespace tenscope::detail {

/// A node of a model's file.
struct ImportedNode {
  std::string name;
  std::string op;
  /// What an error's message gets before it, and after it.
  std::string place;
  std::string operands;
};

using ImportedNodePtr = std::shared_ptr<const ImportedNode>;

struct Origin {
  std::string kind;
  std::string layer;
  Where where;
  ImportedNodePtr node = {};
};

/// For a handler: throws its exception again, naming `node` if there is one.
[[noreturn]] void rethrow_at(const ImportedNode* node);

/// The origin of an op that this thread applies now, called from `where`.
Origin current_origin(std::string_view kind, Where where);

/// What the scopes that are open on a thread say.
struct OriginState {
  std::string_view prefix;
  std::string_view layer;
  std::optional<Where> where;
  const ImportedNodePtr* node = nullptr;
  /// What reports call the ops that spell a node out, in place of their own kinds.
  std::string_view kind = {};
};

const OriginState& open_origin();

/// While this lives, the thread's ops get the layer and line of `origin`, whichever line calls
/// them. It is for code that applies ops on the model's behalf. `origin` must outlive it.
class OriginScope {
 public:
  explicit OriginScope(const Origin& origin);
  explicit OriginScope(const OriginState& state);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

 private:
  OriginState outer_;
};

}  // namespace tenscope::detail
