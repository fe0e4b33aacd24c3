#include "tenscope/detail/origin.hpp"

#include <utility>

#include "tenscope/detail/stream.hpp"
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
  return {std::string(kind), std::move(layer), open_scopes.where.value_or(where),
          open_scopes.node != nullptr ? *open_scopes.node : nullptr};
}

const OriginState& open_origin() { return open_scopes; }

void rethrow_at(const ImportedNode* node) {
  if (node == nullptr) throw;
  // Computing a constant for one node may have failed at another, which is then named already.
  const auto located = [&](const Error& error) {
    const std::string_view message = error.what();
    if (message.find(": node ") != std::string_view::npos) throw;
    return node->place + error.what() + node->operands;
  };
  try {
    throw;
  } catch (const DeviceLost&) {
    throw;
  } catch (const InvalidInput& error) {
    throw InvalidInput(located(error));
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(located(error));
  } catch (const Unavailable& error) {
    throw Unavailable(located(error));
  }
}

OriginScope::OriginScope(const Origin& origin)
    : OriginScope(OriginState{.layer = origin.layer, .where = origin.where, .node = &origin.node}) {
}

OriginScope::OriginScope(const OriginState& state) : outer_(std::exchange(open_scopes, state)) {}

OriginScope::~OriginScope() { open_scopes = outer_; }

}  // namespace detail

LayerScope::LayerScope(std::string_view path)
    : outer_(std::exchange(detail::open_scopes.layer, path)) {}

LayerScope::~LayerScope() { detail::open_scopes.layer = outer_; }

}  // namespace tenscope
