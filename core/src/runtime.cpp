#include "tenscope/detail/runtime.hpp"

#include <pthread.h>

#include <atomic>
#include <utility>

#include "step_sites.hpp"
#include "tenscope/detail/stream.hpp"

namespace tenscope {
namespace detail {
namespace {

thread_local Runtime::Binding* innermost_binding = nullptr;

constinit BackendFactory backend_factory = nullptr;

std::shared_ptr<const Backend> backend_for(const ContextOptions& options) {
  if (backend_factory == nullptr) {
    throw Unavailable("no back end was linked; link the CMake target tenscope::tenscope");
  }
  return backend_factory(options);
}

using Runtimes = std::vector<std::unique_ptr<Runtime>>;

// A key's value outlives the thread's thread-local objects, and on the main thread the static ones
// too, so their destructors can run ops.
Runtimes& runtimes_of_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    if (pthread_key_create(&made, [](void* value) { delete static_cast<Runtimes*>(value); }) != 0) {
      throw std::bad_alloc();
    }
    return made;
  }();
  if (void* known = pthread_getspecific(key)) return *static_cast<Runtimes*>(known);
  auto runtimes = std::make_unique<Runtimes>();
  if (pthread_setspecific(key, runtimes.get()) != 0) throw std::bad_alloc();
  return *runtimes.release();
}

Runtime& default_runtime(Device device) {
  Runtimes& runtimes = runtimes_of_thread();
  for (const auto& runtime : runtimes) {
    if (runtime->backend().device() == device) return *runtime;
  }
  return *runtimes.emplace_back(
      std::make_unique<Runtime>(backend_for({.device = to_string(device)})));
}

}  // namespace

uint64_t new_weight_group() {
  static constinit std::atomic<uint64_t> next = 1;
  return next++;
}

void set_backend_factory(BackendFactory factory) { backend_factory = factory; }

Runtime::Runtime(std::shared_ptr<const Backend> backend, uint64_t weight_group)
    : backend_(std::move(backend)),
      allocator_(std::make_shared<Allocator>(backend_->make_memory())),
      queue_(backend_->make_queue()),
      sites_(std::make_unique<StepSites>()),
      weight_group_(weight_group) {}

Runtime::~Runtime() { allocator_->close(); }

Runtime* Runtime::bound(Device device) {
  for (const Binding* binding = innermost_binding; binding != nullptr; binding = binding->outer_) {
    if (binding->runtime_.backend().device() == device) return &binding->runtime_;
  }
  return nullptr;
}

Runtime& Runtime::current(Device device) {
  Runtime* runtime = bound(device);
  return runtime != nullptr ? *runtime : default_runtime(device);
}

bool Runtime::is_running_eagerly(Device device) {
  const Runtime* runtime = bound(device);
  return runtime != nullptr && runtime->purpose_.next_step >= 0;
}

void Runtime::wait() {
  if (Stream* stream = queue_->stream()) stream->wait();
}

// A model's code may open a context or run another model, which then reads its unfinished results.
Runtime::Binding::Binding(Runtime& runtime) : runtime_(runtime), outer_(innermost_binding) {
  for (const Binding* binding = outer_; binding != nullptr; binding = binding->outer_) {
    Runtime& other = binding->runtime_;
    if (&other != &runtime && other.purpose_.next_step >= 0 &&
        other.backend().device() == runtime.backend().device()) {
      other.wait();
    }
  }
  innermost_binding = this;
}

// Contexts held by pointer can end in any order, so this one may not be the innermost.
Runtime::Binding::~Binding() {
  Binding** link = &innermost_binding;
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link == this) *link = outer_;
}

Runtime::Task::Task(Runtime& runtime, Purpose purpose)
    : binding_(runtime), runtime_(runtime), outer_(std::exchange(runtime.purpose_, purpose)) {}

Runtime::Task::~Task() {
  runtime_.purpose_ = outer_;
  set_step_end({});
  runtime_.spare_hold_.reset();
}

Tensor Runtime::allocate(const TensorType& type, const Order& order, const OpSite* origin) {
  return TensorAccess::dense(allocator_->allocate(type.bytes(), purpose_.use, origin), type, order);
}

}  // namespace detail

struct Context::State {
  explicit State(const ContextOptions& options) : runtime(detail::backend_for(options)) {}
  detail::Runtime runtime;
  detail::Runtime::Binding binding{runtime};
};

Context::Context(const ContextOptions& options) : state_(std::make_unique<State>(options)) {}

Context::~Context() = default;

}  // namespace tenscope
