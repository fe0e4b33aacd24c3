// Profiles code that has no tensors: it finds the commonest word of each file. This program links
// tenscope::profiler alone.
//
//   profiler_alone FILE...
#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <span>
#include <sstream>
#include <string>
#include <tenscope/profiler.hpp>
#include <tenscope/scope.hpp>

namespace {

std::string read_all(std::istream& file) {
  TENSCOPE_SCOPE("read", {.tag = tenscope::Tag::io});
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

std::map<std::string, int64_t> count_words(const std::string& text) {
  TENSCOPE_SCOPE("count", {.bytes = std::ssize(text)});
  std::map<std::string, int64_t> counts;
  std::istringstream words(text);
  for (std::string word; words >> word;) ++counts[word];
  TENSCOPE_EVENT("different words", static_cast<double>(counts.size()));
  return counts;
}

std::string commonest_word(std::istream& file) {
  TENSCOPE_SCOPE("commonest word");
  const std::string text = read_all(file);
  tenscope::record_alloc(text.data(), std::ssize(text), "text");
  const auto counts = count_words(text);
  tenscope::record_free(text.data());
  const auto top = std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; });
  return top == counts.end() ? "" : top->first;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: profiler_alone FILE...\n";
    return 2;
  }
  const tenscope::Profiler profiler({.name = "words"});
  const tenscope::Profiler::Binding binding(profiler);
  for (const char* path : std::span(argv + 1, argv + argc)) {
    std::ifstream file(path);
    if (!file) {
      std::cerr << "profiler_alone: cannot read " << path << '\n';
      return 1;
    }
    const tenscope::Profiler::Run run(profiler);
    std::cout << path << ": " << commonest_word(file) << '\n';
  }
  std::cout << '\n' << profiler.report();
}
