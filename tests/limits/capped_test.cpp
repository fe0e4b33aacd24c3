// The limits of docs/limits.md, as a user of profile_models meets them with 2 GiB of memory.
#include <fmt/format.h>

#include "models/files.hpp"
#include "support/program.hpp"

// Sanitizers reserve terabytes of address space.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace tenscope::testing {
namespace {

// The limit on CPU time is ten times what the slowest case takes, and only stops a runaway.
Outcome run_capped(const std::string& arguments, const TempDir& folder) {
  return run_shell("ulimit -v 2097152; ulimit -t 30; exec \"$PROGRAM\" " + arguments, folder);
}

std::string repeated(std::string_view piece, size_t count) {
  std::string text;
  text.reserve(piece.size() * count);
  while (count-- > 0) text += piece;
  return text;
}

// Members "0":VALUE, "1":VALUE and so on.
std::string members(int count, std::string_view value) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format("{}\"{}\":{}", i > 0 ? "," : "", i, value);
  return text;
}

std::string one_tensor(std::string_view name, std::string_view sizes) {
  return fmt::format(R"({{"{}":{{"dtype":"F32","shape":[{}],"data_offsets":[0,0]}}}})", name,
                     sizes);
}

struct Capped {
  TempDir folder;

  Outcome measure(const std::string& arguments) const {
    return run_capped("--model resnet18" + kQuick + arguments, folder);
  }
  Outcome load_header(const std::string& header) const {
    folder.write("model.safetensors", safetensors_bytes(header));
    return measure("--weights .");
  }
  Outcome load_config(const std::string& config) const {
    folder.write("config.json", config);
    return load_header(one_tensor("x", "0"));
  }
  Outcome load_report(const std::string& report_members) const {
    folder.write("report.json", R"({"schema_version":1,)" + report_members + "}");
    return run_capped("report report.json", folder);
  }
  // The rest is a hole, which costs nothing.
  void write_large(std::string_view name, std::string_view head, uint64_t bytes) const {
    std::filesystem::resize_file(folder.write(name, head), bytes);
  }
};

// The fixture with another size in its frame header.
std::string jpeg_claiming(std::string_view name, std::string_view marker, std::string_view size) {
  std::string bytes = read_bytes(fixture("images/decode") / name);
  return bytes.replace(bytes.find(marker) + 5, size.size(), size);
}

TEST_CASE_FIXTURE(Capped, "a normal run works under the cap, in both kernel sets") {
  const Outcome outcome = run_capped(
      "--model resnet18 --batch-sizes 2 --kernels tuned,blas --threads 2 --warmup 0 --iterations 1",
      folder);
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(contains(outcome.out, "blas"));
}

TEST_CASE_FIXTURE(Capped, "rank and element count") {
  check_refused(load_header(one_tensor("x", "0,1,1,1,1,1,1,1,1")), 2, "at most 8 axes");
  check_refused(load_header(one_tensor("x", "0,1,1,1,1,1,1,1")), 2, "resnet18 needs");
  for (const auto& [batch, cause] : {std::pair{"1000000", "not enough memory on cpu"},
                                     {"100000000000", "no memory can hold a tensor of shape"}}) {
    const Outcome outcome = measure(std::string("--batch-sizes ") + batch);
    CHECK(outcome.status == 3);
    CHECK_MESSAGE(contains(outcome.err, cause), outcome.err);
  }
}

TEST_CASE_FIXTURE(Capped, "the width of a sweep") {
  check_refused(run_capped("--model resnet18 --threads 4097", folder), 2, "4096");
  check_refused(measure("--concurrency 1025"), 2, "from 1 to 1024");
}

TEST_CASE_FIXTURE(Capped, "the size of a model's header and JSON files") {
  write_large("model.safetensors", std::string("\x01\xe1\xf5\x05\0\0\0\0{", 9), 3'000'000'000);
  check_refused(measure("--weights ."), 2, "a header of 100000001 bytes; the limit is 100000000");
  folder.write("model.safetensors", safetensors_bytes(one_tensor("x", "0")));
  write_large("config.json", "{", 100'000'001);
  check_refused(measure("--weights ."), 2, "the limit is 100 MB");
}

TEST_CASE_FIXTURE(Capped, "nesting") {
  const auto nested = [](size_t lists) {
    return R"("x":)" + std::string(lists, '[') + std::string(lists, ']');
  };
  check_refused(load_header("{" + nested(40'000'000) + "}"), 2, "nested over 64 levels");
  check_refused(load_config("{" + nested(64) + "}"), 2, "config.json: is nested over 64 levels");
  check_refused(load_config("{" + nested(63) + "}"), 2, "resnet18 needs");
  check_refused(load_report(R"("results":[],)" + nested(64)), 2, "nested over 64 levels");
  CHECK(load_report(R"("results":[],)" + nested(63)).status == 0);
  // Brackets in a text are no levels, even after an escaped quote.
  CHECK(load_report(R"("results":[],"label":"\")" + std::string(99, '[') + '"').status == 0);
}

TEST_CASE_FIXTURE(Capped, "a model's JSON of tiny values stays in proportion") {
  const auto objects = [](size_t count) { return R"({"x":[)" + repeated("{},", count) + "0]}"; };
  check_refused(load_header(objects(33'000'000)), 2, "over 5,000,000 keys and values");
  check_refused(load_config(objects(2'499'000)), 2, "resnet18 needs");
  check_refused(load_header("{" + members(1'000'001, "0") + "}"), 2, "the limit is 1000000 keys");
}

TEST_CASE_FIXTURE(Capped, "a long name is not copied for each value, nor shown whole") {
  const Outcome outcome =
      load_header(one_tensor(std::string(8'000'000, 'n'), repeated("1,", 999'999) + "1"));
  check_refused(outcome, 2, "at most 8 axes");
  CHECK(outcome.err.size() < 1000);
  check_refused(load_header(one_tensor(repeated("module.", 1'000'000), "0")), 2, "resnet18 needs");
}

TEST_CASE_FIXTURE(Capped, "the size of an image") {
  for (const char* name : {"huge.png", "long.png"}) {
    check_refused(measure("--image " + (fixture("images/refused") / name).string()), 2,
                  "the limit is 250 megapixels, and 1000000 on a side");
  }
  write_large("large.jpg", "\xff\xd8\xff", (1 << 30) + 1);
  check_refused(measure("--image large.jpg"), 2, "the limit is 1 GiB");
  // 15,800 pixels on a side are just allowed. A progressive image takes 3 bytes more for each.
  folder.write("most.jpg", jpeg_claiming("baseline.jpg", "\xff\xc0", "\x3d\xb8\x3d\xb8"));
  check_refused(measure("--image most.jpg"), 2, "JPEG image");
  folder.write("most.jpg", jpeg_claiming("progressive.jpg", "\xff\xc2", "\x3d\xb8\x3d\xb8"));
  check_refused(measure("--image most.jpg"), 2, "JPEG image");
  check_refused(run_capped("--model resnet18 --input-size 16385 --image most.jpg", folder), 2,
                "from 1 to 16384 on each side");
}

TEST_CASE_FIXTURE(Capped, "the size of a saved report") {
  write_large("large.json", "{", 3'000'000'000);
  check_refused(run_capped("report large.json", folder), 2, "1 GiB or more");
  CHECK(load_report(R"("results":[],)" + members(100'000, "0")).status == 0);
  check_refused(load_report(R"("results":[)" + repeated("{},", 1'000'000) + "{}]"), 2,
                "the report's lists take over 256 MiB");
}

TEST_CASE_FIXTURE(Capped,
                  "a report with the millions of samples that the first release saved opens") {
  const Outcome outcome =
      load_report(R"("results":[{"samples_ms":[)" + repeated("1,", 16'000'000) + "1]}]");
  CHECK(outcome.status == 0);
  CHECK(outcome.peak_rss_bytes < int64_t{512} << 20);
}

}  // namespace
}  // namespace tenscope::testing

#endif
