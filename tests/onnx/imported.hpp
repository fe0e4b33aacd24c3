// A model that a test has written, as the importer sees it.
#pragma once

#include <doctest/doctest.h>

#include "models/files.hpp"
#include "onnx_writer.hpp"
#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/onnx.hpp"
#include "tenscope/model.hpp"

namespace tenscope::testing {

using Value = std::string;
using Integers = OnnxWriter::Integers;

class Imported {
 public:
  explicit Imported(const OnnxWriter& writer) : path_(dir_.write("model.onnx", writer.bytes())) {}

  detail::Network network() const { return detail::import_onnx(path_); }
  Model model(bool eager = false) const {
    return load_model(path_.string(), {.threads = 1, .eager = eager});
  }

  /// The ops that a plan is made from, without views.
  std::vector<detail::Call> ops(const NamedTensors& inputs) const {
    const detail::Network imported = network();
    std::vector<detail::Graph::Input> types;
    for (const detail::DeclaredInput& input : imported.imported.value().inputs) {
      types.push_back({input.name, detail::type_of(inputs.at(input.name))});
    }
    detail::Graph graph = detail::capture(types, [&](detail::Inputs symbols) {
      std::vector<detail::Graph::Output> outputs;
      for (const Tensor& y : imported.imported.value().forward(symbols)) outputs.push_back({"", y});
      return outputs;
    });
    detail::optimize(graph);
    std::erase_if(graph.nodes,
                  [](const auto& node) { return !node.op || node.origin.kind == "view"; });
    return graph.nodes;
  }

  /// The same in words, each op with those that it absorbed: "conv2d+relu add".
  std::string steps(const NamedTensors& inputs) const {
    std::string text;
    for (const detail::Call& node : ops(inputs)) {
      text += (text.empty() ? "" : " ") + node.origin.kind;
      for (const detail::Origin& origin : node.absorbed) text += "+" + origin.kind;
    }
    return text;
  }

  /// Compares the first output, planned and eager.
  void check(const NamedTensors& inputs, const Tensor& expected) const {
    for (const bool eager : {false, true}) {
      const Model loaded = model(eager);
      const Tensor actual = loaded.run_named(inputs).at(loaded.output_names()[0]);
      CHECK(actual.shape() == expected.shape());
      CHECK(relative_error(actual.to_vector(), expected.to_vector()) < 1e-5);
    }
  }

 private:
  TempDir dir_;
  std::filesystem::path path_;
};

/// The steps of a model with the one input `x`, whose output is checked.
inline std::string steps_of(OnnxWriter& g, const Value& output, const Tensor& x,
                            const Tensor& expected) {
  g.output(output);
  const Imported imported(g);
  imported.check({{"x", x}}, expected);
  return imported.steps({{"x", x}});
}

/// The error of loading a file and planning it for an input "x", with paths relative to `dir`.
inline std::string refusal_of(const TempDir& dir, std::string_view bytes, const Shape& x = {2}) {
  const std::string path = dir.write("model.onnx", bytes);
  return refusal(dir, [&] { load_model(path).output_shapes({{"x", x}}); });
}

inline std::string refusal_of(const OnnxWriter& writer, const Shape& x = {2}) {
  return refusal_of(TempDir(), writer.bytes(), x);
}

}  // namespace tenscope::testing
