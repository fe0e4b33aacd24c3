// The plans of the stages after a model's first, by the values that led to them.
#pragma once

#include <list>
#include <map>

#include "plan/programs.hpp"
#include "tenscope/detail/executor.hpp"

namespace tenscope::detail {

/// Thread-safe. Finding a known program never waits for a new one's making.
class LaterPrograms {
 public:
  /// Beyond this weight in all, the one that was used least recently goes. A program weighs its
  /// steps and its stage's `weight`.
  static constexpr int64_t kMostWeight = 32768;
  /// Likewise for their own constants, such as a table as long as the data made it. This limit
  /// spares the latest few, whose constants may be the model's weights.
  static constexpr int64_t kMostBytes = 256 << 20;
  static constexpr size_t kSpared = 64;

  std::shared_ptr<Program> after(const Program& earlier, Inputs deciding,
                                 FunctionRef<std::shared_ptr<Program>()> make);
  LaterPlanning planning() const;

 private:
  using Key = std::pair<uint64_t, std::string>;
  struct Entry {
    Key key;
    std::shared_ptr<Program> program;
    int64_t weight;
  };

  std::shared_ptr<Program> find(const Key& key);

  std::mutex make_mutex_;
  mutable std::mutex mutex_;
  /// The most recently used first.
  std::list<Entry> entries_;
  std::map<Key, std::list<Entry>::iterator> by_key_;
  int64_t weight_ = 0;
  int64_t bytes_ = 0;
  LaterPlanning planning_;
};

}  // namespace tenscope::detail
