#include "checkpoint/checkpoint_source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

// Counters and indices are not weights, and transformers' classifier ignores the pooler too.
bool may_go_unused(std::string_view key, const StoredTensor& tensor) {
  const bool is_float = tensor.dtype.starts_with('F') || tensor.dtype == "BF16";
  return !is_float || key.ends_with("num_batches_tracked") || key.starts_with("vit.pooler.");
}

std::string without_digits(std::string key) {
  std::erase_if(key, [](char c) { return c >= '0' && c <= '9'; });
  return key;
}

}  // namespace

CheckpointSource::CheckpointSource(Checkpoint checkpoint, KeyNaming naming, std::string model)
    : checkpoint_(std::move(checkpoint)), naming_(std::move(naming)), model_(std::move(model)) {}

Fill CheckpointSource::find(const WeightRequest& request) {
  const std::vector<std::string> keys = naming_.keys_of(request.name);
  Shape part_shape = request.shape;
  if (keys.size() > 1) part_shape[0] /= std::ssize(keys);
  std::vector<Checkpoint::Entry> parts;
  for (const std::string& key : keys) {
    const Checkpoint::Entry* entry = checkpoint_.find(key);
    if (entry == nullptr || entry->tensor->shape != part_shape) {
      reject_key(key, to_string(part_shape));
    }
    entry->file->require_readable(*entry->tensor);
    parts.push_back(*entry);
    used_.insert(key);
  }
  return [parts = std::move(parts)](std::span<float> values) {
    const size_t size = values.size() / parts.size();
    for (size_t i = 0; i < parts.size(); ++i) {
      parts[i].file->read(*parts[i].tensor, values.subspan(i * size, size));
    }
  };
}

void CheckpointSource::check_all_used() const {
  std::vector<std::string> unused;
  for (const auto& [key, entry] : checkpoint_.entries()) {
    if (used_.contains(key) || may_go_unused(key, *entry.tensor)) continue;
    unused.push_back(entry.tensor->name);
  }
  if (unused.empty()) return;
  throw CheckpointMismatch(fmt::format("{}: {} has no place for {}.", checkpoint_.path().string(),
                                       model_, some_in_quotes(unused)));
}

std::optional<Shape> CheckpointSource::shape_of(std::string_view name) const {
  const Checkpoint::Entry* entry = checkpoint_.find(naming_.keys_of(name).front());
  if (entry == nullptr) return std::nullopt;
  return entry->tensor->shape;
}

void CheckpointSource::reject(std::string_view name, std::string_view needed) const {
  reject_key(naming_.keys_of(name).front(), needed);
}

void CheckpointSource::reject_key(const std::string& key, std::string_view needed) const {
  const Checkpoint::Entry* entry = checkpoint_.find(key);
  const std::filesystem::path& file = entry ? entry->file->file().path() : checkpoint_.path();
  throw CheckpointMismatch(
      fmt::format("{}: {} is {}, but {} needs {}.{}", file.string(),
                  in_quotes(entry ? entry->tensor->name : checkpoint_.prefix() + key),
                  entry ? to_string(entry->tensor->shape) : "missing", model_, needed,
                  entry ? "" : nearest_to(key, needed)));
}

// Among those of the right shape, if it can. Keys that are in use, or that are the same one of
// another layer, are the last resort.
std::string CheckpointSource::nearest_to(const std::string& key, std::string_view shape) const {
  const auto distance = [&, pattern = without_digits(key)](const auto& entry) {
    const std::string& other = entry.first;
    return std::tuple(used_.contains(other) || without_digits(other) == pattern,
                      to_string(entry.second.tensor->shape) != shape,
                      edit_distance(key, shortened(other)));
  };
  const auto nearest = std::ranges::min_element(checkpoint_.entries(), {}, distance);
  if (nearest == checkpoint_.entries().end()) return "";
  return fmt::format(" The nearest key is {}.", in_quotes(nearest->second.tensor->name));
}

}  // namespace tenscope::detail
