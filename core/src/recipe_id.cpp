#include "recipe_id.hpp"

#include <map>
#include <mutex>

namespace tenscope::detail {
namespace {

struct InternTable {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const RecipeId>> by_key;
};

// Never destroyed, so that a model may outlive the static objects.
InternTable& intern_table() {
  static auto* const table = new InternTable;
  return *table;
}

}  // namespace

RecipeId::Ptr RecipeId::unique() { return std::make_shared<RecipeId>("", std::vector<Ptr>()); }

RecipeId::Ptr RecipeId::intern(std::string key, std::vector<Ptr> sources) {
  InternTable& table = intern_table();
  // Declared before the lock, which its destructor takes.
  Ptr fresh = std::make_shared<RecipeId>(std::move(key), std::move(sources));
  const std::lock_guard lock(table.mutex);
  std::weak_ptr<const RecipeId>& entry = table.by_key[fresh->key_];
  if (Ptr known = entry.lock()) return known;
  entry = fresh;
  return fresh;
}

RecipeId::~RecipeId() {
  if (key_.empty()) return;
  InternTable& table = intern_table();
  const std::lock_guard lock(table.mutex);
  const auto entry = table.by_key.find(key_);
  if (entry != table.by_key.end() && entry->second.expired()) table.by_key.erase(entry);
}

}  // namespace tenscope::detail
