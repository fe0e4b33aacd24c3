// Models with a Loop node.
#pragma once

#include "onnx_writer.hpp"

namespace tenscope::testing {

/// Doubles its input "x", one number, for as long as that is below `limit`.
inline OnnxWriter doubling_below(float limit) {
  OnnxWriter body(20, "body_");
  body.input("turn", {}, OnnxWriter::kInt64);
  body.input("goes_on", {}, OnnxWriter::kBool);
  const std::string doubled = body("Add", {body.input("so_far", {1}), "so_far"});
  body.output(body("Less", {doubled, "limit"}));
  body.output(doubled);
  OnnxWriter g;
  g.weight(Tensor::full({}, limit), "limit");
  g.output(g("Loop", {"", g("Less", {g.input("x", {1}), "limit"}), "x"}, {{"body", body.graph()}}));
  return g;
}

/// A loop without a count or a condition, which depends on no input.
inline OnnxWriter endless_loop() {
  OnnxWriter body(20, "body_");
  body.input("turn", {}, OnnxWriter::kInt64);
  body.output(body("Identity", {body.input("goes_on", {}, OnnxWriter::kBool)}));
  body.output(body("Sin", {body.input("so_far", {1})}));
  OnnxWriter g;
  g.output(g("Loop", {"", "", g.input("x", {1})}, {{"body", body.graph()}}));
  return g;
}

/// The same, but each turn's condition comes from the data, and is always true.
inline OnnxWriter endless_loop_on_data() {
  OnnxWriter body(20, "body_");
  body.input("turn", {}, OnnxWriter::kInt64);
  body.input("goes_on", {}, OnnxWriter::kBool);
  const std::string next = body("Sin", {body.input("so_far", {1})});
  body.output(body("Less", {next, body.number(2)}));
  body.output(next);
  OnnxWriter g;
  g.output(
      g("Loop", {"", g("Less", {g.input("x", {1}), g.number(99)}), "x"}, {{"body", body.graph()}}));
  return g;
}

}  // namespace tenscope::testing
