// One list of op cases for every back end, checked against the double-precision reference.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "support/reference.hpp"
#include "tenscope/context.hpp"

namespace tenscope::testing {

/// How an operand lies in memory.
enum class Layout : uint8_t {
  dense,
  /// Dense, with the axes in reverse order.
  reversed,
  /// Dense, with axis 1 innermost.
  channels_last,
  /// Axes 1 and 2 swapped, as attention's operands are in a model.
  heads_inside,
  /// Cut from a larger tensor whose other elements are NaN.
  sliced,
  first_axis_repeated,
  last_axis_repeated,
};

/// An operand's values are uniform in [low, high).
struct OperandSpec {
  Shape shape;
  Layout layout = Layout::dense;
  /// As a model's weights are.
  bool constant = false;
  float low = -1.7F;
  float high = 1.7F;
};

struct OpCase {
  /// `formula` takes a vector of tensors or of reference arrays.
  template <class Formula>
  OpCase(std::string title, std::vector<OperandSpec> specs, Formula formula)
      : OpCase(std::move(title), std::move(specs), formula, formula) {}
  template <class Op, class Definition>
  OpCase(std::string title, std::vector<OperandSpec> specs, Op op, Definition definition)
      : name(std::move(title)),
        operands(std::move(specs)),
        run(std::move(op)),
        reference(std::move(definition)) {}

  std::string name;
  std::vector<OperandSpec> operands;
  std::function<Tensor(const std::vector<Tensor>&)> run;
  std::function<reference::Array(const std::vector<reference::Array>&)> reference;
};

/// The same list on every machine.
std::vector<OpCase> op_cases();

struct Tolerance {
  /// The error's norm over the result's.
  double norm = 1e-5;
  /// The worst element's error over the result's largest magnitude.
  double element = 2e-5;
};

/// How `actual` misses `expected`, or nothing if it is close. NaN and infinity must match exactly.
std::string difference(const Tensor& actual, const reference::Array& expected, Tolerance tolerance);

struct OpCheck {
  /// One line each.
  std::vector<std::string> failures;
  /// The names of the kernels that ran.
  std::set<std::string> kernels;
};

/// Runs each case whose name starts with `prefix`, eagerly and through an optimised plan. Every
/// kernel gets a result and scratch that are filled with NaN and have guard bytes on both sides.
OpCheck check_all_ops(const ContextOptions& options, Tolerance tolerance = {},
                      std::string_view prefix = {});

}  // namespace tenscope::testing
