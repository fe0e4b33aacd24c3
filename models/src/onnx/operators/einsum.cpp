// Einsum, as products of its operands from left to right.
#include <map>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

// A tensor, with a letter for each axis. An ellipsis stands for digits.
struct Term {
  Tensor value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int axis(char label) const { return static_cast<int>(labels.find(label)); }
  Shape sizes(std::string_view some) const {
    Shape shape;
    for (const char label : some) shape.push_back(has(label) ? value.size(axis(label)) : 1);
    return shape;
  }
  /// With the axes of `order`, which has all of its own.
  Tensor arranged(std::string_view order) const {
    Order axes;
    for (const char label : order) {
      if (has(label)) axes.push_back(axis(label));
    }
    return value.permute(axes).reshape(sizes(order));
  }
};

constexpr std::string_view kEllipsisLabels = "01234567";

std::string with_ellipsis_as(std::string labels, int64_t axes) {
  const size_t at = labels.find("...");
  if (at == std::string::npos) return labels;
  return labels.replace(
      at, 3, kEllipsisLabels.substr(kEllipsisLabels.size() - std::max<int64_t>(axes, 0)));
}

Term with_diagonals_taken(Term term) {
  for (size_t second = 0; second < term.labels.size();) {
    const int first = term.axis(term.labels[second]);
    if (std::cmp_equal(first, second)) {
      ++second;
      continue;
    }
    const int64_t size = term.value.size(first);
    if (term.value.size(static_cast<int>(second)) != size)
      refuse("a diagonal's axes differ in size");
    const int rank = term.value.rank();
    const Order order =
        with_axis_inside(with_axis_inside(row_major(rank), first), static_cast<int>(second));
    std::string labels;
    for (const int64_t axis : sub_shape(order, 0, rank - 1)) labels += term.labels[axis];
    term = {gather(term.value.permute(order).flatten(rank - 2), counting(size, size + 1), rank - 2),
            labels};
    second = 0;
  }
  return term;
}

Term summed_to(Term term, std::string_view needed) {
  for (size_t i = term.labels.size(); i-- > 0;) {
    if (needed.find(term.labels[i]) != std::string_view::npos) continue;
    const auto axis = static_cast<int>(i);
    term.value = is_floating(term.value.dtype())
                     ? sum(term.value, {axis})
                     : folded(Fold::sum, term.value, axis).select(axis, 0);
    term.labels.erase(i, 1);
  }
  return term;
}

Term contracted(Term a, Term b, const std::string& needed) {
  a = summed_to(a, needed + b.labels);
  b = summed_to(b, needed + a.labels);
  std::string batch;
  std::string rows;
  std::string depth;
  std::string columns;
  for (const char label : a.labels) {
    (!b.has(label) ? rows : needed.find(label) != std::string::npos ? batch : depth) += label;
  }
  std::ranges::copy_if(b.labels, std::back_inserter(columns),
                       [&](char label) { return !a.has(label); });
  const std::string labels = batch + rows + columns;
  if (depth.empty() || !is_floating(a.value.dtype())) {
    return summed_to({a.arranged(labels + depth) * b.arranged(labels + depth), labels + depth},
                     labels);
  }
  const auto joint = [&](const std::string& some) {
    return broadcast_shape("einsum", a.sizes(some), b.sizes(some));
  };
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    Shape shape = batch.empty() ? Shape{} : Shape{joint(batch).elements()};
    shape.push_back(joint(down).elements());
    shape.push_back(joint(across).elements());
    return term.arranged(batch + down + across).expand(joint(batch + down + across)).reshape(shape);
  };
  return {
      matrix_product(matrices(a, rows, depth), matrices(b, depth, columns)).reshape(joint(labels)),
      labels};
}

std::vector<Term> terms_of(const NodeCall& call, std::string_view equation) {
  std::vector<Term> terms;
  for (size_t begin = 0; begin <= equation.size();) {
    const size_t end = std::min(equation.find(',', begin), equation.size());
    const Tensor& x = call[terms.size()];
    const std::string written(equation.substr(begin, end - begin));
    const std::string labels = with_ellipsis_as(written, x.rank() - (std::ssize(written) - 3));
    if (std::ssize(labels) != x.rank() || labels.find('.') != std::string::npos) {
      refuse("the term {} does not suit an operand of {}", in_quotes(written),
             to_string(x.shape()));
    }
    terms.push_back({x, labels});
    begin = end + 1;
  }
  require_count("the equation's list of terms", terms.size(), call.input_count());
  return terms;
}

Results einsum(const NodeCall& call) {
  const Attribute* attribute = call.attribute("equation", Attribute::Kind::text);
  if (attribute == nullptr) refuse("the attribute equation is missing");
  std::string equation = attribute->text;
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Term> terms = terms_of(call, std::string_view(equation).substr(0, arrow));
  std::map<char, int> counts;
  for (const Term& term : terms) {
    for (const char label : term.labels) ++counts[label];
  }
  const auto is_ellipsis = [](char label) {
    return kEllipsisLabels.find(label) != std::string_view::npos;
  };
  std::string output;
  for (const auto& [label, count] : counts) {
    if (is_ellipsis(label) || (count == 1 && arrow == std::string::npos)) output += label;
  }
  if (arrow != std::string::npos)
    output = with_ellipsis_as(equation.substr(arrow + 2), std::ssize(output));

  Term result = with_diagonals_taken(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (const Term& later : std::span(terms).subspan(i + 1)) needed += later.labels;
    result = contracted(result, with_diagonals_taken(terms[i]), needed);
  }
  result = summed_to(result, output);
  if (!std::ranges::is_permutation(result.labels, output)) {
    refuse("the result of {} names an axis twice, or one that no operand has", in_quotes(equation));
  }
  return result.arranged(output);
}

using enum Operator::Takes;

constexpr Operator kEinsumOperators[] = {
    {"Einsum", spelled<einsum>, 11, numbers, 16, "equation"},
};

}  // namespace

std::span<const Operator> einsum_operators() { return kEinsumOperators; }

}  // namespace tenscope::detail::onnx
