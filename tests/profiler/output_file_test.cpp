#include "tenscope/report.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "support/checks.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
using namespace detail;
namespace fs = std::filesystem;

namespace {

auto entries_in(const TempDir& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

std::string write_refusal(const fs::path& path) {
  std::string message = message_of<InvalidInput>([&] { check_writable(path); });
  CHECK(message_of<InvalidInput>([&] { write_file(path, "x"); }) == message);
  return message;
}

}  // namespace

TEST_CASE("a file is replaced whole, with its permissions, and a check leaves no trace") {
  const TempDir folder;
  const auto path = folder.write("report.json", "old");
  fs::permissions(path, fs::perms(0640));
  check_writable(path);
  check_writable(folder.path() / "new.json");
  CHECK(read_bytes(path) == "old");
  CHECK(entries_in(folder) == 1);

  std::ifstream reader(path);
  const std::string bytes("a\0b", 3);
  write_file(path, bytes);
  CHECK(read_bytes(path) == bytes);
  CHECK(std::string(std::istreambuf_iterator<char>(reader), {}) == "old");
  CHECK(fs::status(path).permissions() == fs::perms(0640));
  CHECK(entries_in(folder) == 1);
}

TEST_CASE("symbolic links are followed, dangling ones too") {
  const TempDir folder;
  fs::create_directory(folder.path() / "real");
  fs::create_symlink("real/target", folder.path() / "link");
  for (const char* text : {"first", "second"}) {
    write_file(folder.path() / "link", text);
    CHECK(fs::is_symlink(folder.path() / "link"));
    CHECK(read_bytes(folder.path() / "real/target") == text);
  }
}

TEST_CASE("pipes and open descriptors are just written") {
  const TempDir folder;
  const auto fifo = folder.path() / "fifo";
  REQUIRE(mkfifo(fifo.c_str(), 0600) == 0);
  check_writable(fifo);  // returns, though nobody reads yet
  const int reader = open(fifo.c_str(), O_RDONLY | O_NONBLOCK);
  write_file(fifo, "abc");
  std::array<char, 8> buffer{};
  CHECK(read(reader, buffer.data(), buffer.size()) == 3);
  CHECK(fs::is_fifo(fifo));
  close(reader);

  const auto log = folder.write("log", "before ");
  const int appender = open(log.c_str(), O_WRONLY | O_APPEND);
  write_file("/dev/fd/" + std::to_string(appender), "after");
  close(appender);
  CHECK(read_bytes(log) == "before after");

  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  close(ends[0]);
  const auto write_to_nobody = [&] { write_file("/dev/fd/" + std::to_string(ends[1]), "x"); };
  CHECK(contains(message_of<InvalidInput>(write_to_nobody), "Broken pipe"));
  close(ends[1]);
}

TEST_CASE("a path that cannot be written is refused by name") {
  const TempDir folder;
  CHECK(contains(write_refusal(folder.path() / "missing/report.json"),
                 "missing/report.json\": its folder does not exist"));
  CHECK(contains(write_refusal(folder.path()), "Is a directory"));
  CHECK(contains(write_refusal(folder.write("file", "") / "below"), "Not a directory"));
  CHECK(contains(write_refusal(""), "cannot write"));
  fs::create_symlink("loop", folder.path() / "loop");
  CHECK(contains(write_refusal(folder.path() / "loop"), "symbolic links"));
  if (geteuid() != 0) {
    const auto locked = folder.write("locked", "kept");
    fs::permissions(locked, fs::perms::owner_read);
    CHECK(contains(write_refusal(locked), "Permission denied"));
    CHECK(read_bytes(locked) == "kept");
  }
}

}  // namespace tenscope::testing
