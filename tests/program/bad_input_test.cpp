#include "support/program.hpp"
#include "tenscope/detail/safetensors.hpp"

namespace tenscope::testing {
namespace {

TEST_CASE("a bad flag gets one line and status 2") {
  for (const auto& [arguments, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--model resnet5", "resnet50"},
           {"--model mine.onnx", "mine.onnx"},
           {"--model mine.onnx --weights w.safetensors", "brings its own weights"},
           {"--shape 1x128", "a name and up to eight sizes"},
           {"--shape input=1x", "a name and up to eight sizes"},
           {"--shape input=1x-3", "negative size"},
           {"--shape input=0x3x32x32", "batch size is 0"},
           {"--shape ids=1x128", "no input or free dimension is named \"ids\""},
           {"--batch-sizes 0", "batch size is 0"},
           {"--batch-sizes 1,-4", "batch size is -4"},
           {"--batch-sizes 1.5", "--batch-sizes takes a whole number"},
           {"--batch-sizes ,", "--batch-sizes takes one value"},
           {"--iterations 0", "iterations is 0"},
           {"--warmup -1", "warm-up runs is -1"},
           {"--threads 0", "thread count is 0"},
           {"--concurrency 0", "concurrency is 0"},
           {"--max-time nan", "--max-time takes a number"},
           {"--input-size 12y", "--input-size takes a size"},
           {"--input-size 0", "input size is 0"},
           {"--model vit_b_16 --input-size 100", "96"},
           {"--kernels fast", "unknown kernel set \"fast\""},
           {"--precision int4", "unknown precision \"int4\""},
           {"--device tpu", "unknown device \"tpu\""},
           {"--by colour", "--by takes op, layer"},
           {"--memory-budget lots", "--memory-budget takes an amount"},
           {"--frobnicate", "unknown argument \"--frobnicate\""},
           {"--json", "--json"},
           {"--json --eager", "--json needs a value"},
           {"--weights w.safetensors", "exactly one --model"},
           {"--save-output o.safetensors", "--model needs one value"},
           {"--model resnet18 --json - --save-output -", "only one output"},
           {"--json missing/report.json", "missing/report.json"}}) {
    INFO(std::string(arguments));
    check_refused(run_program(arguments), 2, cause);
  }
}

TEST_CASE("a file that is not what the flag takes gets one line and status 2") {
  const TempDir folder;
  const std::string checkpoint = read_bytes(fixture("models/resnet_basic/model.safetensors"));
  folder.write("small.safetensors", checkpoint);
  folder.write("cut.safetensors", checkpoint.substr(0, checkpoint.size() - 100));
  folder.write("model.pth", std::string("PK\x03\x04", 4) + std::string(100, 'x'));
  folder.write("page.safetensors", "<!DOCTYPE html>\n<html><body>Sign in</body></html>");
  folder.write("pointer.safetensors",
               "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 46807446\n");
  folder.write("notes.jpg", "these are not pixels");
  folder.write("grey.safetensors",
               serialize_safetensors({{"input", Tensor::zeros({1, 1, 32, 32})}}));
  for (const auto& [arguments, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--weights small.safetensors", "\"fc.weight\" is [7, 32]"},
           {"--weights small.safetensors", "resnet18 needs [classes, 512]"},
           {"--weights cut.safetensors", "truncated"},
           {"--weights model.pth", "torch.load"},
           {"--weights page.safetensors", "web page"},
           {"--weights pointer.safetensors", "Git LFS pointer"},
           {"--weights absent.safetensors", "absent.safetensors"},
           {"--image notes.jpg", "notes.jpg"},
           {"--input small.safetensors", "\"input\""},
           {"--input grey.safetensors", "[1, 1, 32, 32]"},
           {"--input grey.safetensors --batch-sizes 2", "batch size can only be 1"},
           {"--input grey.safetensors --save-output ./grey.safetensors", "would be overwritten"}}) {
    INFO(std::string(arguments));
    check_refused(run_program(std::string("--model resnet18 ") + arguments, folder), 2, cause);
  }
}

TEST_CASE("what is not there gets one line and status 3, and an old report is kept") {
  const TempDir folder;
  const auto report = folder.write("report.json", "the last good report");
  for (const auto& [arguments, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--device cuda:99", "CUDA"},
           {"--device metal", "not supported"},
           {"--precision fp16", "the CPU has no fp16"},
           {"--kernels tuned:mmx", "no SIMD target \"mmx\""},
           {"--model resnet18 --batch-sizes 100000000", "memory"}}) {
    INFO(std::string(arguments));
    check_refused(run_program(std::string("--json report.json ") + arguments, folder), 3, cause);
  }
  CHECK(read_bytes(report) == "the last good report");
}

// Sanitizers reserve terabytes of address space.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("what an address-space limit forbids gets status 3, and the other results are kept") {
  for (const auto& [arguments, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--kernels tuned,blas", "OpenBLAS needs"},
           {"--concurrency 1,100", "cannot start a thread"}}) {
    const Outcome outcome = run_shell(
        "ulimit -s 8192; ulimit -v 250000; exec timeout -s KILL 60 \"$PROGRAM\" --model resnet18 "
        "--batch-sizes 1" +
            kQuick + arguments,
        TempDir());
    INFO(outcome.err);
    CHECK(outcome.status == 3);
    CHECK(contains(outcome.err, cause));
    CHECK(contains(outcome.out, "Latency"));
  }
}

TEST_CASE("OpenBLAS is refused where a limit on data has no room for its buffer") {
  const Outcome outcome = run_shell(
      "ulimit -d 100000; ulimit -t 60; exec \"$PROGRAM\" --model resnet18 --kernels blas" + kQuick,
      TempDir());
  check_refused(outcome, 3, "raise ulimit -d");
}
#endif

}  // namespace
}  // namespace tenscope::testing
