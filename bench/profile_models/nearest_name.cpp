#include "nearest_name.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "values.hpp"

namespace tenscope::cli {
namespace {

std::string bare(const std::string& name) {
  return lowercase(name.substr(std::min(name.find_first_not_of('-'), name.size())));
}

// The fewest insertions, deletions and replacements that turn `typed` into each prefix of `name`.
std::vector<size_t> edits_to_prefixes(std::string_view typed, std::string_view name) {
  std::vector<size_t> edits(name.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  for (const char letter : typed) {
    const std::vector<size_t> before = edits;
    ++edits[0];
    for (size_t i = 1; i < edits.size(); ++i) {
      edits[i] = std::min(
          {before[i - 1] + size_t{letter != name[i - 1]}, before[i] + 1, edits[i - 1] + 1});
    }
  }
  return edits;
}

}  // namespace

std::optional<std::string> nearest_name(const std::string& typed,
                                        std::span<const std::string> names) {
  const std::string wanted = bare(typed);
  if (wanted.size() < 2) return {};
  std::optional<std::string> nearest;
  size_t least = std::max<size_t>(wanted.size() / 3, wanted.size() > 3 ? 2 : 1) + 1;
  for (const std::string& name : names) {
    const std::vector<size_t> edits = edits_to_prefixes(wanted, bare(name));
    // Leaving off the end counts as one slip.
    const size_t distance = std::min(edits.back(), std::ranges::min(edits) + 1);
    if (distance >= least) continue;
    least = distance;
    nearest = name;
  }
  return nearest;
}

}  // namespace tenscope::cli
