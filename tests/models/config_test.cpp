#include <array>
#include <vector>

#include "models/files.hpp"

namespace tenscope::testing {
namespace {

using Filter = Preprocessing::Filter;
using Labels = std::vector<std::string>;
using Triple = std::array<float, 3>;

// A folder with a tiny model's tensors and no config yet.
struct Folder {
  explicit Folder(std::string_view model) : architecture(tiny_model(model).architecture) {
    write_zeros(dir, shapes_of(model));
  }
  detail::Network with(std::string_view text, std::string_view file = "config.json") const {
    dir.write(file, text);
    return load(architecture, dir);
  }
  Preprocessing with_processor(std::string_view text) const {
    return with(text, "preprocessor_config.json").preprocessing;
  }
  std::string refusal_with(std::string_view text, std::string_view file = "config.json") const {
    return refusal(dir, [&] { with(text, file); });
  }

  TempDir dir;
  detail::Architecture architecture;
};

int64_t resized_side(const Preprocessing& preprocessing) {
  return static_cast<int64_t>(static_cast<double>(preprocessing.size.height) /
                              preprocessing.crop_fraction);
}

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST_CASE("labels come from transformers' and from timm's configs") {
  CHECK(tiny_model("resnet_bottleneck").network().labels ==
        Labels{"ant", "bee", "crab", "dodo", "eel", "flamingo 🦩", "gnu, \"wildebeest\""});
  const Folder folder("resnet_basic");
  CHECK(folder.with(R"({"architecture": "resnet18", "pretrained_cfg": {}})").labels.empty());
  CHECK(folder
            .with(R"({"label_names": ["n0", "n1", "c", "d", "e", "f", 1999],
                        "label_descriptions": {"n0": "tench", "n1": "goldfish"}})")
            .labels == Labels{"tench", "goldfish", "c", "d", "e", "f", "1999"});
}

TEST_CASE("labels follow their indices, and the class count follows the checkpoint") {
  const Folder folder("resnet_basic");
  Shapes shapes = shapes_of("resnet_basic");
  shapes["fc.weight"] = {12, 32};
  shapes["fc.bias"] = {12};
  write_zeros(folder.dir, shapes);
  const detail::Network network = folder.with(R"({"id2label": {"0": "a", "1": "b", "10": "k",
      "11": "l", "2": "c", "3": "d", "4": "e", "5": "f", "6": "g", "7": "h", "8": "i", "9": "j"}})");
  CHECK(fmt::to_string(fmt::join(network.labels, "")) == "abcdefghijkl");
  CHECK(network.parameters == 21467 + 5 * 33);

  const detail::Network stale = folder.with(R"({"id2label": {"0": "cat", "1": "dog"}})");
  CHECK(stale.labels.empty());
  CHECK(contains(stale.photo_warnings().back(), "2 labels in config.json do not match"));
}

TEST_CASE("a config reads the same however it was saved") {
  const Folder folder("resnet_basic");
  const Labels expected = {"é", "🦩", "猫", "d", "e", "f", "g"};
  CHECK(folder
            .with("\xef\xbb\xbf{\r\n"
                  R"("label_names": ["é","🦩","猫","d","e","f","g"])"
                  "\r\n}\r\n")
            .labels == expected);
  const std::u16string text =
      uR"({"label_names": ["é","🦩","猫","d","e","f","g"]})"
      u"\r\n";
  for (const bool big_endian : {false, true}) {
    CHECK(folder.with(as_utf16(text, big_endian)).labels == expected);
    CHECK(folder.with(as_utf16(u"\ufeff" + text, big_endian)).labels == expected);
  }
}

TEST_CASE("a broken config is refused by file and place") {
  const Folder folder("vit_transformers");
  CHECK(folder.refusal_with("{\n  \"a\": 1,\n}") ==
        "config.json: is not valid JSON (line 3, column 1)");
  CHECK(folder.refusal_with("{}\n x") == "config.json: is not valid JSON (line 2, column 2)");
  CHECK(folder.refusal_with("") == "config.json: is empty");
  CHECK(folder.refusal_with("[]") == "config.json: is not a JSON object");
  CHECK(contains(folder.refusal_with("<!doctype html>"), "config.json: is a web page"));
  CHECK(folder.refusal_with(R"({"layer_norm_eps": "small"})") ==
        R"(config.json: "layer_norm_eps" is "small", but must be a number)");
  CHECK(contains(folder.refusal_with(R"({"layer_norm_eps": -1})"), "must not be negative"));
  CHECK(contains(folder.refusal_with(R"({"id2label": {"cat": "0"}})"), "must be a class index"));
}

TEST_CASE("a config that asks for another computation is refused") {
  const Folder vit("vit_transformers");
  CHECK(vit.refusal_with(R"({"hidden_act": "gelu_new"})") ==
        R"(config.json: "hidden_act" is "gelu_new", but tiny_vit implements only "gelu")");
  CHECK(vit.refusal_with(R"({"num_attention_heads": 6})") ==
        R"(config.json: "num_attention_heads" is 6, but tiny_vit implements only 3)");
  const auto refuses = [](const Folder& folder, std::string_view key, std::string_view members) {
    const std::string message =
        folder.refusal_with(fmt::format(R"({{"pretrained_cfg": {{}}, {}}})", members));
    return message.starts_with(fmt::format(R"(config.json: "{}" is )", key));
  };
  CHECK(refuses(vit, "model_type", R"("model_type": "vit_msn")"));
  CHECK(refuses(vit, "global_pool", R"("global_pool": "avg")"));
  CHECK(refuses(vit, "model_args.num_heads", R"("model_args": {"num_heads": 4})"));
  const Folder resnet("resnet_bottleneck");
  CHECK(refuses(resnet, "downsample_in_bottleneck", R"("downsample_in_bottleneck": true)"));
  CHECK(refuses(resnet, "downsample_in_first_stage", R"("downsample_in_first_stage": true)"));
  CHECK(refuses(resnet, "hidden_act", R"("hidden_act": "silu")"));
  CHECK(refuses(resnet, "architecture", R"("architecture": "resnetblur50")"));
  CHECK(refuses(resnet, "model_args.output_stride", R"("model_args": {"output_stride": 8})"));
  CHECK(refuses(resnet, "model_args.aa_layer", R"("model_args": {"aa_layer": "avg"})"));
  CHECK(resnet.refusal_with(R"({"architecture": "resnet50", "pretrained_cfg": {},
      "model_args": {"drop_path_rate": 0.1, "num_classes": 7, "aa_layer": null}})") ==
        "no exception");
}

TEST_CASE("timm's preprocessing") {
  const Folder folder("resnet_basic");
  // As in timm/resnet18.a1_in1k.
  const detail::Network a1 = folder.with(R"({"architecture": "resnet18", "pretrained_cfg": {
      "input_size": [3, 224, 224], "test_input_size": [3, 288, 288], "interpolation": "bicubic",
      "crop_pct": 0.95, "test_crop_pct": 1.0, "crop_mode": "center",
      "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}})");
  CHECK(a1.photo_warnings().empty());
  CHECK(a1.preprocessing.size == Size2d(224));
  CHECK(resized_side(a1.preprocessing) == 235);
  CHECK(a1.preprocessing.filter == Filter::bicubic);
  CHECK_FALSE(a1.preprocessing.squash);

  const Preprocessing flat = folder
                                 .with(R"({"architecture": "resnet18", "input_size": [3, 96, 128],
      "crop_mode": "squash", "interpolation": "bilinear", "mean": [0, 1, 2], "std": [4]})")
                                 .preprocessing;
  CHECK(flat.size == Size2d(96, 128));
  CHECK(flat.squash);
  CHECK(flat.filter == Filter::bilinear);
  CHECK(flat.mean == Triple{0, 1, 2});
  CHECK(flat.std == Triple{4, 4, 4});
  CHECK(contains(folder.refusal_with(R"({"pretrained_cfg": {"crop_mode": "border"}})"), "border"));
  CHECK(contains(folder.refusal_with(R"({"pretrained_cfg": {"crop_pct": 0}})"), "crop_pct"));
}

TEST_CASE("the preprocessing of transformers' ResNet") {
  const Folder folder("resnet_bottleneck");
  // As in microsoft/resnet-50.
  const Preprocessing published = folder.with_processor(R"({"crop_pct": 0.875, "resample": 3,
      "feature_extractor_type": "ConvNextFeatureExtractor", "size": 224,
      "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]})");
  CHECK(resized_side(published) == 256);
  CHECK_FALSE(published.squash);
  CHECK(published.filter == Filter::bicubic);
  CHECK(published.std == Triple{0.229F, 0.224F, 0.225F});
  const Preprocessing large = folder.with_processor(R"({"size": {"shortest_edge": 384}})");
  CHECK(large.squash);
  CHECK(resized_side(large) == 384);
}

TEST_CASE("the preprocessing of transformers' ViT") {
  const Folder folder("vit_transformers");
  // As in google/vit-base-patch16-224.
  const Preprocessing published = folder.with_processor(R"({"do_normalize": true, "size": 224,
      "do_resize": true, "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]})");
  CHECK(published.squash);
  CHECK(resized_side(published) == 224);
  CHECK(published.filter == Filter::bilinear);
  CHECK(published.mean == Triple{0.5F, 0.5F, 0.5F});

  const Preprocessing raw = folder.with_processor(
      R"({"size": {"height": 32, "width": 48}, "do_normalize": false, "do_rescale": false})");
  CHECK(raw.size == Size2d(32, 48));
  CHECK(raw.rescale == 1);
  CHECK(raw.mean == Triple{0, 0, 0});
  CHECK(raw.std == Triple{1, 1, 1});
  for (int side = 224; side < 300; ++side) {
    const Preprocessing cropped = folder.with_processor(fmt::format(
        R"({{"size": {{"shortest_edge": {}}}, "do_center_crop": true, "crop_size": 224}})", side));
    CHECK(resized_side(cropped) == side);
    CHECK_FALSE(cropped.squash);
  }
  for (const char* text : {R"({"resample": 5})", R"({"image_std": [1, 0, 1]})", R"({"size": 0})",
                           R"({"image_mean": [0, 0]})", R"({"do_resize": false})",
                           R"({"size": 200, "do_center_crop": true, "crop_size": 224})"}) {
    CHECK(folder.refusal_with(text, "preprocessor_config.json")
              .starts_with("preprocessor_config.json: "));
  }
}

TEST_CASE("without a config, the library's usual preprocessing is assumed, with a warning") {
  const auto assumed = [](std::string_view model, std::string_view library) {
    const Folder folder(model);
    const detail::Network network = load(folder.architecture, folder.dir);
    REQUIRE(network.photo_warnings().size() == 1);
    CHECK(contains(network.photo_warnings()[0], library));
    return network.preprocessing;
  };
  CHECK(resized_side(assumed("resnet_basic", "torchvision")) == 256);
  CHECK(assumed("resnet_bottleneck", "transformers").filter == Filter::bicubic);
  CHECK(assumed("vit_transformers", "transformers").squash);
  CHECK(assumed("vit_timm", "timm").crop_fraction == 0.9);
  CHECK(assumed("vit_torchvision", "torchvision").size == Size2d(16));
}

TEST_CASE("a config can tell of a position embedding that is not square") {
  const Folder folder("vit_transformers");
  CHECK(folder.with(R"({"image_size": [8, 32]})").preprocessing.size == Size2d(8, 32));
  CHECK(folder.with(R"({"image_size": 224})").preprocessing.size == Size2d(16));
}

}  // namespace
}  // namespace tenscope::testing
