// A model's files are read as shapes need them, so they must stay as they were.

#include "models/files.hpp"
#include "tenscope/model.hpp"

namespace tenscope::testing {
namespace {

struct CopiedVit {
  CopiedVit() {
    std::filesystem::last_write_time(
        file, std::filesystem::last_write_time(file) - std::chrono::hours(1));
  }
  std::string other_weights() const { return bytes.substr(0, bytes.size() - 4) + "0000"; }

  TinyModel tiny = tiny_model("vit_timm");
  TempDir folder;
  std::string bytes = read_bytes(fixture("models/vit_timm/model.safetensors"));
  std::filesystem::path file = folder.write("model.safetensors", bytes);
};

TEST_CASE_FIXTURE(CopiedVit, "a file that is overwritten in place is an error at the next shape") {
  const Model model(load(tiny.architecture, folder), {.threads = 1});
  const std::vector<float> logits = model.run(tiny.input("16x16")).to_vector();
  folder.write("model.safetensors", other_weights());
  CHECK(contains(refusal(folder, [&] { model.run(tiny.input("28x28")); }),
                 "model.safetensors: has changed since it was opened"));
  CHECK(model.run(tiny.input("16x16")).to_vector() == logits);
}

TEST_CASE_FIXTURE(CopiedVit, "a file that is replaced by a rename goes on giving the old weights") {
  const Model model(load(tiny.architecture, folder), {.threads = 1});
  std::filesystem::rename(folder.write("new", other_weights()), file);
  CHECK(relative_error(model.run(tiny.input("28x28")).to_vector(),
                       tiny.logits("28x28").to_vector()) < 1e-4);
}

TEST_CASE_FIXTURE(CopiedVit, "a file that is opened again for a read must be the same version") {
  const auto version = detail::InputFile(file).version();
  CHECK(detail::InputFile(file, version).head(8) == bytes.substr(0, 8));
  folder.write("model.safetensors", other_weights());
  CHECK_THROWS_AS(detail::InputFile(file, version).head(8), InvalidInput);
}

}  // namespace
}  // namespace tenscope::testing
