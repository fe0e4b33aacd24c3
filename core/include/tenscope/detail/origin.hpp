// Which layer and source line an op belongs to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tenscope/tensor.hpp"

namespace tenscope::detail {

struct Origin {
  std::string kind;
  std::string layer;
  Where where;
};

/// The origin of an op that this thread applies now, called from `where`.
Origin current_origin(std::string_view kind, Where where);

/// What the scopes that are open on a thread say.
struct OriginState {
  std::string_view prefix;
  std::string_view layer;
  std::optional<Where> where;
};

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
