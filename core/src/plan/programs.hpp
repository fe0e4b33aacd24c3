// A model's plans, by the types of their inputs.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "tenscope/detail/plan.hpp"
#include "tenscope/detail/quantizer.hpp"
#include "tenscope/detail/stage.hpp"

namespace tenscope::detail {

/// A stage of the model at one set of input shapes. An eager model's plan is never run: it holds
/// the packed weights, and gives a lower bound on the memory needed.
struct Program {
  Program(Stage code, const Graph& graph, std::shared_ptr<const Backend> backend)
      : stage(std::move(code)),
        plan(graph, std::move(backend)),
        fallbacks(float_fallbacks(graph)) {}
  Stage stage;
  Plan plan;
  std::vector<std::string> fallbacks;
  /// For a later stage: its constants that no other plan held when it was made.
  int64_t new_bytes = 0;
  std::atomic<bool> loaded = false;
};

/// Thread-safe. Finding a known program allocates nothing, and never waits for a new one's making.
class Programs {
 public:
  /// Beyond this many that are not pinned, the one that was used least recently goes.
  static constexpr int64_t kMostUnpinned = 256;

  /// Whether a back end that tunes may do so for a new program.
  enum class Tune : uint8_t { no, yes };
  using Maker = std::function<std::shared_ptr<Program>(const std::vector<TensorType>&, Tune)>;
  explicit Programs(Maker make) : make_(std::move(make)) {}

  std::shared_ptr<Program> for_types(const std::vector<TensorType>& types, Tune tune = Tune::yes);
  std::shared_ptr<Program> for_tensors(Inputs inputs);
  /// Keeps the program for good.
  void pin(const std::shared_ptr<Program>& program);

 private:
  struct Entry {
    uint64_t hash;
    uint64_t last_use;
    std::shared_ptr<Program> program;
    bool pinned = false;
  };

  template <class Items>
  std::shared_ptr<Program> find(const Items& inputs);
  std::shared_ptr<Program> take_stalest();

  Maker make_;
  std::mutex make_mutex_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace tenscope::detail
