#include <algorithm>
#include <cmath>
#include <vector>

#include "models/files.hpp"
#include "tenscope/model.hpp"

namespace tenscope::testing {
namespace {

using detail::build_network;
using detail::canonical_network_name;
using detail::make_network;

// Summing in another order gives about 1e-6. A wrong epsilon gives a thousand times that.
constexpr double kTolerance = 2e-5;

double error_of(Model& model, const TinyModel& tiny, const std::string& size) {
  const Tensor logits = model.run(TinyModel::input(size));
  CHECK(logits.shape() == tiny.logits(size).shape());
  return relative_error(logits.to_vector(), tiny.logits(size).to_vector());
}

using Renames = std::vector<std::pair<std::string, std::string>>;

// The error of a tiny model after it was saved again as one F32 file, under other names.
double error_when_renamed(const TinyModel& tiny, const Renames& renames,
                          std::string_view config = "{}") {
  std::vector<std::pair<std::string, Tensor>> tensors;
  for (const auto& entry : std::filesystem::directory_iterator(fixture("models") / tiny.name)) {
    if (entry.path().extension() != ".safetensors") continue;
    const detail::SafetensorsFile file(entry.path());
    for (const auto& [name, stored] : file.tensors()) {
      if (stored.dtype == "I64") continue;
      std::string key = "^" + name;
      for (const auto& [from, to] : renames) key = replaced(key, from, to);
      tensors.emplace_back(replaced(key, "^", ""), load_tensor(entry.path(), name));
    }
  }
  const TempDir dir;
  dir.write("model.safetensors", serialize_safetensors(tensors));
  dir.write("config.json", config);
  Model model(load(tiny.architecture, dir), {});
  return error_of(model, tiny, "16x16");
}

TEST_CASE("tiny models give PyTorch's logits") {
  for (const TinyModel& tiny : tiny_models()) {
    CHECK(tiny.network().parameters == tiny.parameters);
    for (const std::string kernels : {"tuned", "blas"}) {
      for (const bool eager : {false, true}) {
        Model model(tiny.network(), {.kernels = kernels, .eager = eager});
        for (const std::string& size : tiny.sizes) {
          INFO(tiny.name, " at ", size, " on ", kernels, ", eager: ", eager);
          CHECK(error_of(model, tiny, size) < kTolerance);
        }
      }
    }
  }
}

TEST_CASE("other spellings of the same keys give the same logits") {
  for (const TinyModel& tiny : tiny_models()) {
    CAPTURE(tiny.name);
    CHECK(error_when_renamed(tiny, {{"^module.", "^"}}) < kTolerance);
    CHECK(error_when_renamed(tiny, {{"^", "_orig_mod.module."}}) < kTolerance);
  }
  const Renames old_torchvision = {{"mlp.0.", "mlp.linear_1."}, {"mlp.3.", "mlp.linear_2."}};
  CHECK(error_when_renamed(tiny_model("vit_torchvision"), old_torchvision) < kTolerance);
  const Renames transformers5 = {{"encoder.layer.", "layers."},
                                 {"attention.query", "q_proj"},
                                 {"attention.key", "k_proj"},
                                 {"attention.value", "v_proj"},
                                 {"attention.output.dense", "attention.o_proj"},
                                 {"intermediate.dense", "mlp.fc1"},
                                 {"output.dense", "mlp.fc2"}};
  CHECK(error_when_renamed(tiny_model("vit_transformers"), transformers5) < kTolerance);
}

TEST_CASE("a config's epsilon is used") {
  const TinyModel tiny = tiny_model("vit_transformers");
  CHECK(error_when_renamed(tiny, {}, R"({"layer_norm_eps": 1e-12})") < kTolerance);
  CHECK(error_when_renamed(tiny, {}, R"({"layer_norm_eps": 1e-6})") > 100 * kTolerance);
}

TEST_CASE("the built-in models have torchvision's parameter counts") {
  std::map<std::string_view, int64_t> counts;
  for (const auto& info : detail::list_networks()) {
    counts[info.name] = make_network(info.name).parameters;
  }
  CHECK(counts == decltype(counts){{"resnet18", 11'689'512},
                                   {"resnet50", 25'557'032},
                                   {"vit_b_16", 86'567'656},
                                   {"vit_l_16", 304'326'632}});
}

TEST_CASE("model names are forgiving, and an unknown one gets the nearest") {
  for (const char* name : {"vit_b_16", "ViT-B-16", "ViTB16", "ViT-B/16"}) {
    CHECK(canonical_network_name(name) == "vit_b_16");
  }
  CHECK(make_network("ResNet-50").name == "resnet50");
  const auto message = [](const char* name) {
    return message_of<InvalidInput>([&] { make_network(name); });
  };
  CHECK(message("resnet5") == R"(unknown model "resnet5"; did you mean resnet50? )"
                              "The models are resnet18, resnet50, vit_b_16, vit_l_16");
  CHECK(contains(message("vit_l_32"), "did you mean vit_l_16?"));
  CHECK(contains(message("resnet34"), "unknown model"));
  CHECK(contains(message(""), "unknown model"));
}

TEST_CASE("an input that a model cannot take is refused") {
  const detail::Network vit = make_network("vit_b_16");
  const auto message = [&](const Shape& shape) {
    return message_of<InvalidInput>([&] { vit.forward(std::array{Tensor::empty(shape)}); });
  };
  CHECK(message({1, 3, 230, 230}) ==
        "the input size 230x230 is no multiple of the model's 16-pixel patches; use 224 or 240");
  CHECK(message({1, 3, 8, 8}).ends_with("; use 16"));
  CHECK(message({1, 3, 32, 50}).ends_with("use a height of 32 and a width of 48 or 64"));
  CHECK(message({1, 32, 32, 3}) ==
        "the input is [1, 32, 32, 3], but vit_b_16 needs [batch, 3, height, width]");
  CHECK(message({3, 32, 32}).starts_with("the input is [3, 32, 32]"));
}

TEST_CASE("a seed decides the random weights") {
  const auto logits = [](uint64_t seed) {
    Model model(build_network(kTinyResNet, {.seed = seed}), {});
    return model.run(TinyModel::input("16x16")).to_vector();
  };
  CHECK(logits(1) == logits(1));
  CHECK(logits(1) != logits(2));
  CHECK(make_network("resnet18", {.seed = 5}).weights_source == "random (seed 5)");
}

TEST_CASE("random weights keep activations moderate through the deepest models") {
  // Weights are scaled by their fan-in, so a narrow model with ViT-L's depth behaves as ViT-L does.
  const detail::Architecture narrow = {"narrow", detail::VitConfig{16, 128, 24, 2, 512}};
  for (const auto& network : {make_network("resnet50"), build_network(narrow)}) {
    CAPTURE(network.name);
    Model model(network, {});
    const Tensor logits = model.run(Tensor::random({2, 3, 64, 64}));
    const std::vector<float> first = logits.select(0, 0).to_vector();
    CHECK(std::ranges::all_of(first, [](float value) { return std::abs(value) < 50; }));
    // The biases alone stay under 0.1, and would be the same for both images.
    CHECK(std::ranges::max(first) > 1);
    CHECK(relative_error(logits.select(0, 1).to_vector(), first) > 0.01);
  }
}

}  // namespace
}  // namespace tenscope::testing
