// Profiling an application's own code. Everything here reports to the thread's session, and does
// nothing while that is disabled.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

namespace tenscope {

/// What a scope waits for, if anything. The analysis of bottlenecks reads it.
enum class Tag : uint8_t { none, io, network, transfer, synchronization };

struct ScopeOptions {
  Tag tag = Tag::none;
  int64_t flops = 0;  ///< of this call, outside its child scopes and ops
  int64_t bytes = 0;
};

namespace detail {

struct Node;

/// The switch of this thread's session.
extern thread_local constinit const std::atomic<bool>* session_enabled;

/// An open scope. Only `node` is set while nothing is recorded.
struct Frame {
  Node* node = nullptr;
  Node* enclosing;
  uint64_t log_id;
  int64_t start_ns, outer_child_ns, flops, bytes;
};

/// Sets all of the frame but `flops` and `bytes`.
void open_scope(Frame& frame, std::string_view name, Tag tag, std::source_location where);
void close_scope(const Frame& frame) noexcept;

}  // namespace detail

/// Times its own life, which must end on the thread and under the binding where it began.
class Scope {
 public:
  explicit Scope(std::string_view name, ScopeOptions options = {},
                 std::source_location where = std::source_location::current()) {
    if (detail::session_enabled->load(std::memory_order_acquire)) {
      frame_.flops = options.flops;
      frame_.bytes = options.bytes;
      detail::open_scope(frame_, name, options.tag, where);
    }
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    if (frame_.node != nullptr) detail::close_scope(frame_);
  }

 private:
  detail::Frame frame_;
};

/// A scope that ends at this thread's `stop_scope` of the same name. Such scopes may overlap.
void start_scope(std::string_view name, const ScopeOptions& options = {},
                 std::source_location where = std::source_location::current());
/// Without a start, this is reported among the session's warnings.
void stop_scope(std::string_view name);

/// Wraps a callable so that each call is a scope. Results and exceptions pass through.
template <class Callable>
auto profiled(std::string name, Callable callable, ScopeOptions options = {},
              std::source_location where = std::source_location::current()) {
  return [name = std::move(name), callable = std::move(callable), options,
          where](auto&&... arguments) mutable -> decltype(auto) {
    const Scope scope(name, options, where);
    return std::invoke(callable, std::forward<decltype(arguments)>(arguments)...);
  };
}

/// An instant.
void record_event(std::string_view name,
                  std::source_location where = std::source_location::current());
/// A reading of the application's own, such as a queue's length.
void record_event(std::string_view name, double value,
                  std::source_location where = std::source_location::current());

void record_alloc(const void* address, int64_t bytes, std::string_view name = {},
                  std::source_location where = std::source_location::current());
/// An address that is not alive is reported among the session's warnings. Null is ignored.
void record_free(const void* address) noexcept;

}  // namespace tenscope

// With TENSCOPE_NO_PROFILING defined, the macros vanish and their arguments are not evaluated.
#ifdef TENSCOPE_NO_PROFILING
#define TENSCOPE_SCOPE(...) static_cast<void>(0)
#define TENSCOPE_EVENT(...) static_cast<void>(0)
#else
#define TENSCOPE_DETAIL_PASTE(a, b) a##b
#define TENSCOPE_DETAIL_NAME(count) TENSCOPE_DETAIL_PASTE(tenscope_scope_, count)
/// Times the rest of the block. Takes the arguments of `Scope`.
#define TENSCOPE_SCOPE(...) const ::tenscope::Scope TENSCOPE_DETAIL_NAME(__COUNTER__)(__VA_ARGS__)
#define TENSCOPE_EVENT(...) ::tenscope::record_event(__VA_ARGS__)
#endif
