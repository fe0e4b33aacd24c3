#include "cuda/chooser/choice_file.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "tenscope/detail/system.hpp"

namespace tenscope::detail::cuda {
namespace {

constexpr int kChoiceFormat = 1;

}  // namespace

ChoiceFile::ChoiceFile(std::string hardware) {
  std::ranges::replace_if(
      hardware, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  path_ = cache_folder() / fmt::format("cuda-v{}-{}.tsv", kChoiceFormat, hardware);
}

std::shared_ptr<void> ChoiceFile::lock() {
  std::error_code ignored;  // opening the file then fails
  std::filesystem::create_directories(path_.parent_path(), ignored);
  file_.reset(std::fopen(path_.c_str(), "ae"));
  if (!file_ || ::flock(::fileno(file_.get()), LOCK_EX) != 0) fail();

  std::ifstream text(path_);
  text.seekg(bytes_read_);
  for (std::string line; std::getline(text, line);) {
    bytes_read_ += std::ssize(line) + 1;
    if (text.eof()) {
      append("");  // ends a line that was cut short
    } else {
      apply(line);
    }
  }
  return {nullptr, [this](void*) { file_.reset(); }};
}

void ChoiceFile::begin_trial(const std::string& op, const std::string& candidate) {
  append(fmt::format("{}\t{}\tstarted\t", op, candidate));
}

void ChoiceFile::end_trial(const std::string& op, const std::string& candidate, std::string fault) {
  std::ranges::replace_if(
      fault, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  append(
      fmt::format("{}\t{}\t{}\t{}", op, candidate, fault.empty() ? "cleared" : "rejected", fault));
}

void ChoiceFile::choose(const std::string& op, const std::string& candidate) {
  append(fmt::format("{}\t{}\tchosen\t", op, candidate));
}

void ChoiceFile::append(const std::string& line) {
  apply(line);
  if (!file_) return;
  if (std::fputs((line + '\n').c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) fail();
}

void ChoiceFile::apply(const std::string& line) {
  std::istringstream in(line);
  std::array<std::string, 4> fields;
  for (std::string& field : fields) std::getline(in, field, '\t');
  const auto& [op, candidate, event, fault] = fields;
  Record& record = records_[op];
  // One unfinished trial may be the user's Ctrl-C.
  if (event == "started" && !record.unfinished.insert(candidate).second) {
    record.rejected[candidate] = "its process ended during two trials";
  }
  if (event == "rejected" || event == "cleared") record.unfinished.erase(candidate);
  if (event == "rejected") record.rejected[candidate] = fault;
  if (event == "cleared") record.rejected.erase(candidate);
  if (event == "chosen") record.chosen = candidate;
}

void ChoiceFile::fail() {
  problem_ = std::generic_category().message(errno);
  file_.reset();
}

}  // namespace tenscope::detail::cuda
