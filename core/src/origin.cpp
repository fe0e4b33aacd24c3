#include "tenscope/detail/origin.hpp"

#include <utility>

#include "tenscope/ops.hpp"

namespace tenscope {
namespace detail {
namespace {

constinit thread_local OriginState open_scopes;

}  // namespace

Origin current_origin(std::string_view kind, Where where) {
  std::string layer(open_scopes.prefix);
  if (!layer.empty() && !open_scopes.layer.empty()) layer += '.';
  layer += open_scopes.layer;
  return {std::string(kind), std::move(layer), open_scopes.where.value_or(where)};
}

OriginScope::OriginScope(const Origin& origin)
    : OriginScope(OriginState{.layer = origin.layer, .where = origin.where}) {}

OriginScope::OriginScope(const OriginState& state) : outer_(std::exchange(open_scopes, state)) {}

OriginScope::~OriginScope() { open_scopes = outer_; }

}  // namespace detail

LayerScope::LayerScope(std::string_view path)
    : outer_(std::exchange(detail::open_scopes.layer, path)) {}

LayerScope::~LayerScope() { detail::open_scopes.layer = outer_; }

}  // namespace tenscope
