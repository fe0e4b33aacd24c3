// From a label as people write it to one of a model's classes.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tenscope/detail/network.hpp"

namespace tenscope::detail {

/// In lower case, with blanks for underscores and hyphens.
std::string comparable_name(std::string_view name);

class ClassIndex {
 public:
  /// A model that has 1,000 classes and names none is taken to have ImageNet's.
  ClassIndex(const Network& network, int64_t classes);

  /// By a name, one of its synonyms, a synset or an index. Throws `InvalidInput`, after `origin`,
  /// unless exactly one class matches.
  int64_t find(const std::string& label, const std::string& origin) const;

 private:
  void add_names(std::string_view names, int64_t index);

  std::string model_;
  int64_t classes_;
  /// A whole name is preferred to a synonym.
  std::map<std::string, std::set<int64_t>> names_, synonyms_;
};

}  // namespace tenscope::detail
