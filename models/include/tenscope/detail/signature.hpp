// A model's inputs and outputs: their names, what shapes fit, and where the batch lies.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tenscope/detail/network.hpp"
#include "tenscope/detail/storage.hpp"

namespace tenscope::detail {

/// The batch of an input with no declared shape is its first axis.
class Signature {
 public:
  /// One for each input, in order.
  using Types = std::vector<TensorType>;

  explicit Signature(const Network& network);

  const std::vector<DeclaredInput>& inputs() const { return inputs_; }
  const std::vector<std::string>& input_names() const { return input_names_; }
  const std::vector<std::string>& output_names() const { return output_names_; }
  /// Each with its type and declared shape.
  std::string describe_inputs() const;
  /// Throws `InvalidInput`, naming `alternative`, if there are several inputs or outputs.
  void require_single(std::string_view alternative) const;

  /// Throws `InvalidInput` unless the types are what the model declares.
  void check(const Types& types) const;
  void check_input(size_t index, const TensorType& type) const;

  /// The batch size that the model was exported with, if it takes no other.
  std::optional<int64_t> fixed_batch() const;
  int64_t batch_of(const Types& types) const;
  /// Whether shapes and sizes, as `resolve` takes them, say what the batch is.
  bool sets_batch(const std::map<std::string, Shape>& given) const;
  /// The same inputs for another batch size. An axis of another size than the batch stays. Throws
  /// `InvalidInput` if the batch is fixed.
  Types with_batch(Types types, int64_t batch) const;

  /// Whether `name` is that of an input or of a free dimension.
  bool knows(std::string_view name) const;
  /// The inputs, from the shapes that are `given` for inputs and the sizes for dimensions. Where
  /// nothing says otherwise, the batch is 1 and images have `image_size`. Throws `InvalidInput`,
  /// saying what to give, if another size is left open.
  Types resolve(const std::map<std::string, Shape>& given, Size2d image_size) const;

 private:
  [[noreturn]] void reject_batch(int64_t batch) const;

  std::string model_;
  bool from_file_;
  std::vector<DeclaredInput> inputs_;
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  /// For each input, the free axis that counts the batch, or -1.
  std::vector<int> batch_axes_;
  /// The input whose batch axis says what the batch is; none if it is fixed.
  std::optional<size_t> lead_;
};

[[noreturn]] void reject_unknown_name(std::string_view role, const std::string& name,
                                      const std::vector<std::string>& names);
[[noreturn]] void reject_missing_name(std::string_view role, const std::string& name);

/// Appends the values of `given` to `list` in the order of `names`, which must be its keys.
/// `role` is "input" or "output".
template <class Value, class List>
void append_in_order(const std::map<std::string, Value>& given,
                     const std::vector<std::string>& names, std::string_view role, List& list) {
  list.reserve(names.size());
  auto missing = names.begin();
  for (; missing != names.end(); ++missing) {
    const auto entry = given.find(*missing);
    if (entry == given.end()) break;
    list.push_back(entry->second);
  }
  if (missing == names.end() && given.size() == names.size()) return;
  const std::set<std::string_view> known(names.begin(), names.end());
  for (const auto& entry : given) {
    if (!known.contains(entry.first)) reject_unknown_name(role, entry.first, names);
  }
  if (missing != names.end()) reject_missing_name(role, *missing);
}

}  // namespace tenscope::detail
