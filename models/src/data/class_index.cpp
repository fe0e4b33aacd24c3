#include "data/class_index.hpp"

#include <fmt/format.h>

#include <charconv>

#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

// In the order of the classes: a synset, a blank, and its names.
constexpr const char* kImageNetClasses[] = {
#include "data/imagenet_classes.inc"
};
constexpr size_t kSynsetLength = 9;

// A spreadsheet may write 7 as "7.0".
std::optional<int64_t> as_index(std::string_view label) {
  if (label.ends_with(".0")) label.remove_suffix(2);
  int64_t index = 0;
  const auto [end, error] = std::from_chars(label.data(), label.data() + label.size(), index);
  if (error != std::errc() || end != label.data() + label.size()) return std::nullopt;
  return index;
}

}  // namespace

std::string comparable_name(std::string_view name) {
  std::string plain(name);
  for (char& c : plain) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (c == '_' || c == '-') c = ' ';
  }
  return plain;
}

ClassIndex::ClassIndex(const Network& network, int64_t classes)
    : model_(network.name), classes_(classes) {
  const std::vector<std::string>& labels = network.labels;
  for (int64_t i = 0; i < std::min(classes, std::ssize(labels)); ++i) add_names(labels[i], i);
  if (classes != std::ssize(kImageNetClasses)) return;
  // Names that say nothing, such as LABEL_0, leave it open too.
  if (!labels.empty() && !synonyms_.contains("tench") && !names_.contains("label 0")) return;
  for (int64_t i = 0; i < classes; ++i) {
    const std::string_view entry = kImageNetClasses[i];
    add_names(entry.substr(0, kSynsetLength), i);
    add_names(entry.substr(kSynsetLength + 1), i);
  }
}

void ClassIndex::add_names(std::string_view names, int64_t index) {
  names_[comparable_name(names)].insert(index);
  for (size_t begin = 0; begin < names.size();) {
    const size_t end = std::min(names.find(", ", begin), names.size());
    synonyms_[comparable_name(names.substr(begin, end - begin))].insert(index);
    begin = end + 2;
  }
}

int64_t ClassIndex::find(const std::string& label, const std::string& origin) const {
  const std::string name = comparable_name(label);
  // A synset may have a name after it, as in "n01440764-tench".
  const bool after_synset = name.starts_with('n') && name.find(' ') == kSynsetLength &&
                            as_index(name.substr(1, kSynsetLength - 1));
  for (const auto* table : {&names_, &synonyms_}) {
    const auto found = table->find(after_synset ? name.substr(0, kSynsetLength) : name);
    if (found == table->end()) continue;
    if (found->second.size() == 1) return *found->second.begin();
    throw InvalidInput(
        fmt::format("{}: the label {} matches the classes {} of {}; give an index or a synset",
                    origin, in_quotes(label), fmt::join(found->second, " and "), model_));
  }
  if (const auto index = as_index(label); index && *index >= 0 && *index < classes_) return *index;
  throw InvalidInput(fmt::format(
      "{}: the label {} matches no class of {}; give {}an index from 0 to {}", origin,
      in_quotes(label), model_, names_.empty() ? "" : "a class's name, or ", classes_ - 1));
}

}  // namespace tenscope::detail
