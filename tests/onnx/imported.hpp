// A model that a test has written, as the importer sees it.
#pragma once

#include <doctest/doctest.h>

#include "models/files.hpp"
#include "onnx_writer.hpp"
#include "support/steps.hpp"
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

  /// What a plan is made from.
  detail::Graph graph(const NamedTensors& inputs) const {
    const detail::Network imported = network();
    std::vector<detail::TensorType> types;
    types.reserve(imported.inputs.size());
    for (const auto& input : imported.inputs)
      types.push_back(detail::type_of(inputs.at(input.name)));
    return optimized_graph(types, imported.forward);
  }

  /// Its ops, without views.
  std::vector<detail::GraphNode> ops(const NamedTensors& inputs) const {
    std::vector<detail::GraphNode> nodes = graph(inputs).nodes;
    std::erase_if(nodes, [](const auto& node) { return !node.op || node.origin.kind == "view"; });
    return nodes;
  }

  std::string steps(const NamedTensors& inputs) const { return steps_in(graph(inputs)); }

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
