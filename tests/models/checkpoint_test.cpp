#include <array>

#include "models/files.hpp"

namespace tenscope::testing {
namespace {

namespace fs = std::filesystem;

// The tensors of torchvision's ResNets with basic blocks.
Shapes basic_resnet(const std::array<int, 4>& depths) {
  Shapes shapes = {{"fc.weight", {1000, 512}}, {"fc.bias", {1000}}};
  const auto add = [&](const std::string& conv, const std::string& norm, const Shape& shape) {
    shapes[conv + ".weight"] = shape;
    for (const char* leaf : {".weight", ".bias", ".running_mean", ".running_var"}) {
      shapes[norm + leaf] = {shape[0]};
    }
    shapes[norm + ".num_batches_tracked"] = {};
  };
  add("conv1", "bn1", {64, 3, 7, 7});
  int64_t in = 64;
  for (int stage = 0; stage < 4; ++stage) {
    const int64_t out = 64 << stage;
    for (int index = 0; index < depths[stage]; ++index, in = out) {
      const std::string block = fmt::format("layer{}.{}.", stage + 1, index);
      add(block + "conv1", block + "bn1", {out, in, 3, 3});
      add(block + "conv2", block + "bn2", {out, out, 3, 3});
      if (in != out) add(block + "downsample.0", block + "downsample.1", {out, in, 1, 1});
    }
  }
  return shapes;
}

std::string refusal_as(std::string_view model, const Shapes& shapes) {
  const TempDir dir;
  return refusal(dir, [&] { detail::make_network(model, {.weights = write_zeros(dir, shapes)}); });
}

std::string refusal_as(const detail::Architecture& architecture, const Shapes& shapes) {
  const TempDir dir;
  write_zeros(dir, shapes);
  return refusal_of(architecture, dir);
}

TEST_CASE("another model's checkpoint is refused and named") {
  const Shapes resnet18 = basic_resnet({2, 2, 2, 2});
  CHECK(refusal_as("resnet18", resnet18) == "no exception");
  CHECK(refusal_as("resnet50", resnet18) ==
        R"(model.safetensors: "fc.weight" is [1000, 512], but resnet50 needs [classes, 2048]. )"
        "This looks like resnet18.");
  CHECK(refusal_as("vit_b_16", resnet18) ==
        R"(model.safetensors: "head.weight" is missing, but vit_b_16 needs [classes, 768]. )"
        R"(The nearest key is "bn1.weight". )"
        "This looks like resnet18.");
}

TEST_CASE("a deeper model's checkpoint is refused, though it has all that is needed") {
  CHECK(refusal_as("resnet18", basic_resnet({3, 4, 6, 3})) ==
        R"(model.safetensors: resnet18 has no place for "layer1.2.bn1.bias", )"
        R"("layer1.2.bn1.running_mean", "layer1.2.bn1.running_var" and 77 more. )"
        "This looks like resnet34, which is not built in.");
}

TEST_CASE("a mismatch is reported with the file's own name and shape") {
  Shapes shapes = shapes_of("vit_transformers");
  shapes["vit.encoder.layer.1.attention.attention.key.weight"] = {24, 25};
  CHECK(refusal_as(kTinyVit, shapes) ==
        R"(model.safetensors: "vit.encoder.layer.1.attention.attention.key.weight" is [24, 25], )"
        "but tiny_vit needs [24, 24].");
  shapes = shapes_of("vit_torchvision");
  shapes.erase("module.encoder.ln.bias");
  shapes["module.encoder.ln.beta"] = {24};
  CHECK(refusal_as(kTinyVit, shapes) ==
        R"(model.safetensors: "module.encoder.ln.bias" is missing, but tiny_vit needs [24]. )"
        R"(The nearest key is "module.encoder.ln.beta".)");
  shapes = shapes_of("vit_timm");
  shapes["pos_embed"] = {1, 18, 24};
  CHECK(contains(refusal_as(kTinyVit, shapes), R"("pos_embed" is [1, 18, 24])"));
  shapes["head.weight"] = {0, 24};
  CHECK(contains(refusal_as(kTinyVit, shapes), "is [0, 24], but tiny_vit needs [classes, 24]"));
}

// "^" stands for the start of a key.
Shapes renamed(const Shapes& shapes, std::string_view from, std::string_view to) {
  Shapes result;
  for (const auto& [key, shape] : shapes)
    result[replaced(replaced("^" + key, from, to), "^", "")] = shape;
  return result;
}

TEST_CASE("a checkpoint loads whatever training code wrapped it in") {
  const Shapes plain = basic_resnet({2, 2, 2, 2});
  for (const char* prefix : {"model.", "state_dict.net.module.", "_orig_mod.backbone."})
    CHECK(refusal_as("resnet18", renamed(plain, "^", prefix)) == "no exception");
  CHECK(refusal_as("resnet18", renamed(plain, "layer1.", "layer1._orig_mod.")) == "no exception");
  CHECK(refusal_as(kTinyVit, renamed(shapes_of("vit_transformers"), "^", "model.")) ==
        "no exception");

  Shapes all = renamed(plain, "^", "model.");
  all.merge(renamed(plain, "^", "model_ema.module."));
  all.insert({{"criterion.weight", {1000}}, {"epoch", {}}, {"model.layer1.total_ops", {1}}});
  const TempDir dir;
  CHECK(detail::make_network("resnet18", {.weights = write_zeros(dir, all)}).warnings ==
        std::vector<std::string>{
            R"(Left out tensors that are no part of resnet18: "criterion.weight", "epoch", )"
            R"("model.layer1.total_ops" and 122 more.)"});
  all.merge(renamed(plain, "^", "teacher."));
  CHECK(contains(refusal_as("resnet18", all), "holds several models"));
}

TEST_CASE("an extra tensor that could change the result is refused, and a miss names its like") {
  Shapes shapes = renamed(basic_resnet({2, 2, 2, 2}), "^", "model.");
  shapes["model.act1.weight"] = {1};
  CHECK(contains(refusal_as("resnet18", shapes), R"(has no place for "model.act1.weight")"));
  CHECK(contains(refusal_as("resnet18", renamed(shapes, "layer2.0.conv1.", "layer2.0.conv_one.")),
                 R"(The nearest key is "model.layer2.0.conv_one.weight".)"));
}

TEST_CASE("what the libraries ignore is ignored") {
  Shapes shapes = shapes_of("vit_transformers");
  shapes["vit.pooler.dense.weight"] = {24, 24};
  CHECK(refusal_as(kTinyVit, shapes) == "no exception");
}

TEST_CASE("weights that are not floats are refused before a run") {
  const TempDir dir;
  const std::string bytes = read_bytes(fixture("models/resnet_basic/model.safetensors"));
  dir.write("model.safetensors", replaced(bytes, R"("F16")", R"("I16")"));
  CHECK(contains(refusal_of(kTinyResNet, dir), R"(has the type "I16", but must be F32, F16 or)"));
}

TEST_CASE("a folder is searched for its weights") {
  const TempDir dir;
  const Shapes shapes = shapes_of("resnet_basic");
  CHECK(refusal_of(kTinyResNet, dir) == ".: holds no .safetensors file");
  dir.write("snapshots/main/README.md", "");
  CHECK(contains(refusal_of(kTinyResNet, dir), "name one of the folders in its snapshots"));
  dir.write("pytorch_model.bin", "PK");
  CHECK(contains(refusal_of(kTinyResNet, dir), R"(only "pytorch_model.bin". Convert it)"));
  write_zeros(dir, shapes, "best.safetensors");
  dir.write("._best.safetensors", "");
  CHECK(load(kTinyResNet, dir).weights_source == dir.path().string());
  write_zeros(dir, {}, "last.safetensors");
  CHECK(refusal_of(kTinyResNet, dir) ==
        R"(.: holds "best.safetensors" and "last.safetensors"; name the one to use)");
  write_zeros(dir, {});
  CHECK(refusal_of(kTinyResNet, dir) == "model.safetensors: holds no tensors");
  write_zeros(dir, shapes);
  CHECK(refusal_of(kTinyResNet, dir) == "no exception");
}

TEST_CASE("a download cache's links are followed, and configs are found beside the links") {
  const TempDir dir;
  fs::create_directories(dir.path() / "snapshot");
  int blob = 0;
  for (const auto& file : fs::directory_iterator(fixture("models/vit_transformers"))) {
    const std::string target = fmt::format("blobs/{}", blob++);
    dir.write(target, read_bytes(file.path()));
    fs::create_symlink("../" + target, dir.path() / "snapshot" / file.path().filename());
  }
  for (const char* path : {"snapshot", "snapshot/", "snapshot/model.safetensors.index.json",
                           "snapshot/model-00002-of-00002.safetensors"}) {
    CHECK(detail::build_network(kTinyVit, {.weights = dir.path() / path}).labels.size() == 7);
  }
}

TEST_CASE("a fault among shards is named") {
  const TempDir dir;
  fs::copy(fixture("models/vit_transformers"), dir.path());
  const std::string index = "model.safetensors.index.json";
  const std::string first = "model-00001-of-00002.safetensors";
  const std::string second = "model-00002-of-00002.safetensors";
  const auto edit_index = [&](std::string_view from, std::string_view to) {
    dir.write(index, replaced(read_bytes(dir.path() / index), from, to));
  };
  std::string expected;
  SUBCASE("a missing shard") {
    fs::remove(dir.path() / second);
    expected = second + ": No such file";
  }
  SUBCASE("a missing index") {
    fs::remove(dir.path() / index);
    expected = "holds shards, but not their index";
  }
  SUBCASE("an index without a map") {
    edit_index("weight_map", "map");
    expected = R"("weight_map" is missing)";
  }
  SUBCASE("a shard outside the folder") {
    edit_index(second, "../" + second);
    expected = "must name a file in the model's folder";
  }
  SUBCASE("a tensor that no shard has") {
    edit_index("classifier.bias", "classifier.gain");
    expected = first + R"(: lacks "classifier.gain")";
  }
  SUBCASE("a tensor in two shards") {
    write_zeros(dir, shapes_of("vit_transformers"), first);
    expected = "is also in " + first;
  }
  const std::string message = refusal_of(kTinyVit, dir);
  CHECK_MESSAGE(contains(message, expected), message);
}

}  // namespace
}  // namespace tenscope::testing
