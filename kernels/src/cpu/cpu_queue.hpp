// The one pool that all CPU kernels are threaded by.
#pragma once

#include <memory>

#include "tenscope/detail/backend.hpp"
#include "tenscope/detail/function_ref.hpp"

namespace tenscope::detail::cpu {

std::unique_ptr<Queue> make_queue(int threads);

/// The most threads that the pool will run at once in this process.
int pool_thread_limit();

/// Calls `body(task, worker)` for each task, and returns when all are done. `worker` is below the
/// queue's thread count, and no two calls with the same one overlap, so it can index scratch
/// memory. Inside `body`, subnormal numbers are flushed to zero, and events go to the caller's
/// profiling session.
void parallel_for(const Launch& launch, int64_t tasks, FunctionRef<void(int64_t, int)> body);

/// The most tasks that one `parallel_for` on the queue has had.
int64_t most_tasks(const Queue& queue);

/// Elements of light work that repay handing a task to another thread.
inline constexpr int64_t kTaskElements = 16384;

/// Calls `body(item)` for each item, in tasks of about `kTaskElements`.
template <class Body>
void for_each_item(const Launch& launch, int64_t items, int64_t elements_per_item, Body body) {
  const int64_t grain = divide_up(kTaskElements, elements_per_item);
  parallel_for(launch, divide_up(items, grain), [&](int64_t task, int /*worker*/) {
    const int64_t end = std::min(items, (task + 1) * grain);
    for (int64_t item = task * grain; item < end; ++item) body(item);
  });
}

struct Range {
  int64_t begin;
  int64_t end;
  int64_t size() const { return end - begin; }
};

/// [0, size) cut into nearly equal parts, at multiples of `unit`.
class Split {
 public:
  /// There are fewer parts than asked for if there are not that many units.
  Split(int64_t size, int64_t unit, int64_t parts)
      : size_(size), unit_(unit), parts_(std::clamp<int64_t>(parts, 1, divide_up(size, unit))) {}

  int64_t parts() const { return parts_; }
  int64_t largest() const { return (*this)[0].size(); }
  Range operator[](int64_t part) const { return {start(part), start(part + 1)}; }

 private:
  // The longer parts are spread evenly, so that a thread's share of the parts is the same share of
  // the tensor in every step, and stays in its cache.
  int64_t start(int64_t part) const {
    const int64_t units = divide_up(size_, unit_);
    return std::min(size_,
                    unit_ * (units / parts_ * part + divide_up(units % parts_ * part, parts_)));
  }

  int64_t size_;
  int64_t unit_;
  int64_t parts_;
};

/// Divides a kernel's scratch memory into arrays, each on cache lines of its own.
class ScratchLayout {
 public:
  template <class T>
  struct Array {
    int64_t offset_bytes = 0;
    int64_t stride_bytes = 0;
    T* in(const Launch& launch, int64_t copy = 0) const {
      return reinterpret_cast<T*>(static_cast<std::byte*>(launch.scratch) + offset_bytes +
                                  copy * stride_bytes);
    }
  };

  /// `copies` arrays of `count` elements, usually one per worker.
  template <class T>
  Array<T> add(int64_t count, int64_t copies = 1) {
    const Array<T> array{bytes_, round_up(count * int64_t{sizeof(T)}, 64)};
    bytes_ += array.stride_bytes * copies;
    return array;
  }

  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

}  // namespace tenscope::detail::cpu
