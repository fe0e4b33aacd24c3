// Quantised models through the public API.
#include "small_models.hpp"
#include "tenscope/detail/devices.hpp"

namespace tenscope::testing {
namespace {

std::vector<OpStats> steps_of_run(const Model& model, const Tensor& input) {
  model.run(input);
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  model.run(input);
  return profiler.report().results.at(0).ops;
}

TEST_CASE("a CNN in int8 is near fp32, and stays 8-bit from its first convolution to its last") {
  const Tensor x = varied_images(4, 1);
  const Model model = small_cnn({.precision = "int8", .scales = small_cnn_scales()});
  const double error = relative_error(model.run(x).to_vector(), small_cnn({}).run(x).to_vector());
  CHECK(error < 0.03);
  CHECK(error > 1e-4);
  std::string kinds;
  for (const OpStats& op : steps_of_run(model, x)) {
    kinds += op.kind + ":" + op.precision.value_or("") + " ";
  }
  CHECK(kinds ==
        "quantize:fp32 conv2d:int8 max_pool2d:int8 conv2d:int8 conv2d:int8 conv2d:int8 conv2d:int8 "
        "mean:fp32 dynamic_quantize:fp32 linear:int8 ");
}

TEST_CASE("a transformer needs no scales, and all its products are int8") {
  const Tensor x = Tensor::random({3, 20, 64});
  const Model model = small_encoder({.precision = "int8"});
  CHECK(relative_error(model.run(x).to_vector(), small_encoder({}).run(x).to_vector()) < 0.02);
  const auto steps = steps_of_run(model, x);
  CHECK(std::ranges::count(steps, "int8", &OpStats::precision) == 4);
  for (const OpStats& op : steps) CHECK((op.flops > 0) == (op.precision == "int8"));
}

TEST_CASE("int8 outputs depend neither on the threads nor on the batch") {
  const Int8Scales scales = small_cnn_scales();
  for (const bool cnn : {true, false}) {
    const Tensor x = cnn ? varied_images(5, 1) : Tensor::random({5, 20, 64});
    const auto model = [&](int threads) {
      return cnn ? small_cnn({.precision = "int8", .threads = threads, .scales = scales})
                 : small_encoder({.precision = "int8", .threads = threads});
    };
    const Tensor all = model(1).run(x);
    for (const int threads : {2, 3}) CHECK(model(threads).run(x).to_vector() == all.to_vector());
    CHECK(model(2).run(x.slice(0, 3, 4)).to_vector() == all.slice(0, 3, 4).to_vector());
  }
}

TEST_CASE("nor do those of a separable block that stays in float depend on the threads") {
  const std::vector<Tensor> w = {seeded_weight({32, 4, 1, 1}, 1), seeded_weight({32, 1, 3, 3}, 2),
                                 seeded_weight({4, 32, 1, 1}, 3)};
  const auto forward = [&](const Tensor& x) {
    const LayerScope layer("block");
    return conv2d(conv2d(relu(conv2d(x, w[0])), w[1], {}, {1, 1, 1, 32}), w[2]);
  };
  const Tensor x = Tensor::random({2, 4, 14, 14});
  const Int8Scales scales = Int8Scales::calibrate(Model("net", forward), NamedTensors{{"input", x}})
                                .with_float_layers({"block"});
  const auto run = [&](int threads, const Tensor& images) {
    return Model("net", forward, {.precision = "int8", .threads = threads, .scales = scales})
        .run(images)
        .slice(0, 0, 1)
        .to_vector();
  };
  CHECK(run(4, x.slice(0, 0, 1)) == run(1, x.slice(0, 0, 1)));
  CHECK(run(4, x.slice(0, 0, 1)) == run(4, x));
}

TEST_CASE("a CNN's int8 outputs have the same bits on every target") {
  const Int8Scales scales = small_cnn_scales();
  const Tensor x = varied_images(2, 1);
  const std::vector<float> best =
      small_cnn({.precision = "int8", .scales = scales}).run(x).to_vector();
  for (const std::string& target : detail::int8_targets()) {
    CAPTURE(target);
    CHECK(small_cnn({.kernels = "tuned:" + target, .precision = "int8", .scales = scales})
              .run(x)
              .to_vector() == best);
  }
}

TEST_CASE(
    "one set of scales serves every input size and batch, with patches and a position embedding") {
  const std::vector<Tensor> w = {seeded_weight({16, 3, 4, 4}, 1), seeded_weight({16, 16, 3, 3}, 2),
                                 seeded_weight({16, 16, 1, 1}, 3), Tensor::random({1, 16, 4, 4})};
  const auto forward = [&](const Tensor& images) {
    const Tensor patches = relu(conv2d(images, w[0], {}, {.stride = 4}) + w[3]);
    return conv2d(conv2d(patches, w[1], {}, {.padding = 1}) + w[3], w[2]);
  };
  const Model exact("patches", forward);
  const Model model("patches", forward,
                    {.precision = "int8",
                     .scales = Int8Scales::calibrate(
                         exact, NamedTensors{{"input", Tensor::random({30, 3, 16, 16})}})});
  const Tensor x = Tensor::random({3, 3, 18, 19}, 7);
  CHECK(relative_error(model.run(x).to_vector(), exact.run(x).to_vector()) < 0.04);
  CHECK(model.run(x.slice(0, 2, 3)).to_vector() == model.run(x).slice(0, 2, 3).to_vector());
}

TEST_CASE("saved scales give the same bits, and layers in float are fp32's") {
  const TempDir dir;
  const Tensor x = varied_images(2, 1);
  const auto run = [&](const Int8Scales& scales) {
    return small_cnn({.precision = "int8", .scales = scales}).run(x).to_vector();
  };
  const Int8Scales scales = small_cnn_scales().with_float_layers({"block"});
  scales.save(dir.path() / "scales.json");
  const Int8Scales loaded = Int8Scales::load(dir.path() / "scales.json");
  CHECK(loaded.samples() == 16);
  CHECK(loaded.float_layers() == std::vector<std::string>{"block"});
  CHECK(run(loaded) == run(scales));
  CHECK(run(loaded) != run(small_cnn_scales()));
  CHECK(relative_error(run(scales.with_float_layers(
                           {"stem", "block", "expand", "depthwise", "grouped", "head"})),
                       small_cnn({}).run(x).to_vector()) < 1e-6);
}

TEST_CASE("a scales file of version 1 opens whole") {
  const Int8Scales scales = Int8Scales::load(fixture("scales/version_1.json"));
  CHECK(scales.to_json() == read_bytes(fixture("scales/version_1.json")));
  const Tensor x = varied_images(4, 1);
  CHECK(relative_error(small_cnn({.precision = "int8", .scales = scales}).run(x).to_vector(),
                       small_cnn({}).run(x).to_vector()) < 0.03);
}

TEST_CASE("scales that are missing, damaged, newer or another model's are refused by name") {
  const Tensor x = varied_images(1, 1);
  CHECK(contains(message_of<InvalidInput>([&] { small_cnn({.precision = "int8"}).run(x); }),
                 "need scales"));
  CHECK(contains(message_of<InvalidInput>([&] {
                   small_cnn({.precision = "int8", .scales = small_cnn_scales()}, 50).run(x);
                 }),
                 "other weights"));
  const TempDir dir;
  const auto refusal = [&](std::string_view from, std::string_view to) {
    std::string text = read_bytes(fixture("scales/version_1.json"));
    text.replace(text.find(from), from.size(), to);
    return message_of<InvalidInput>([&] {
      small_cnn({.precision = "int8", .scales = Int8Scales::load(dir.write("s.json", text))})
          .run(x);
    });
  };
  CHECK(contains(refusal(R"("version": 1)", R"("version": 2)"), "upgrade tenscope"));
  CHECK(contains(refusal("tenscope scales", "report"), "is not a file of scales"));
  CHECK(contains(refusal(R"("scale": )", R"("scale": -)"), "must be above 0"));
  CHECK(contains(refusal(R"("stem":)", R"("other":)"), R"(they lack "stem")"));
  CHECK(contains(refusal(R"(["head"])", R"(["haed"])"), R"(it has no layer "haed")"));
}

TEST_CASE("int8 is refused where it cannot run, and never becomes fp32") {
  CHECK_THROWS_AS(small_encoder({.kernels = "blas", .precision = "int8"}), Unavailable);
  CHECK_THROWS_AS(small_encoder({.precision = "int8", .eager = true}), Unavailable);
  CHECK_THROWS_AS(small_encoder({.device = "cuda", .precision = "int8"}), Unavailable);
}

TEST_CASE("calibration refuses samples that are not finite") {
  const Tensor x = varied_images(3, 1);
  x.data()[x.elements() / 2] = NAN;
  CHECK(contains(message_of<InvalidInput>([&] {
                   Int8Scales::calibrate(small_cnn({}), NamedTensors{{"input", x}});
                 }),
                 "sample 2 leads to NaN"));
}

TEST_CASE("a rare outlier is clipped, and a uniform range is not") {
  const auto input_scale = [](const Tensor& x) {
    const std::string json =
        Int8Scales::calibrate(small_cnn({}), NamedTensors{{"input", x}}).to_json();
    return std::stod(
        json.substr(json.find(':', json.find("\"scale\"", json.find("\"stem\""))) + 1));
  };
  const Tensor x = Tensor::random({8, 3, 200, 200});
  CHECK(input_scale(x) == doctest::Approx(2 * std::sqrt(3.0) / 255).epsilon(0.01).scale(0));
  x.data()[0] = 10;
  CHECK(input_scale(x) < 0.7 * (10 + std::sqrt(3.0)) / 255);
}

}  // namespace
}  // namespace tenscope::testing
