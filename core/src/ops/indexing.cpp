// Ops that work by position along one axis: gather, scatter, cumsum and topk.
#include "tenscope/detail/ops/indexing.hpp"
#include "ops/checks.hpp"

namespace tenscope {
namespace detail {
namespace {

void require_numbers(std::string_view op, const Tensor& x) {
  if (x.dtype() == DType::boolean) reject(op, "x holds bool, but must hold numbers");
}

// Its axis counts from the front, and `k` is that axis of the results.
struct TopKOp final : OpWith<TopKOptions> {
  TopKOp(int64_t count, const TopKOptions& how) : OpWith(how), k(count) {}
  int64_t k;

  std::string_view kind() const override { return "topk"; }

  ResultTypes infer(Inputs inputs) const override {
    require_numbers(kind(), inputs[0]);
    Shape shape = inputs[0].shape();
    if (k < 0 || k > shape[options.axis]) {
      reject(kind(), "k is {}, but axis {} of {} allows 0 to {}", k, options.axis, to_string(shape),
             shape[options.axis]);
    }
    shape[options.axis] = k;
    return {TensorType{inputs[0].dtype(), shape}, TensorType{DType::i64, shape}};
  }

  // One comparison for each element is the least.
  Cost cost(Inputs inputs, const Shape& /*output*/) const override {
    return {0, inputs[0].elements()};
  }

  std::string attributes() const override {
    return fmt::format("{} {} {}", k, options.axis, options.largest);
  }
};

}  // namespace

ResultTypes GatherOp::infer(Inputs inputs) const {
  const Tensor& table = inputs[0];
  const Tensor& indices = inputs[1];
  require_defined(kind(), "the indices", indices);
  if (indices.dtype() != DType::i32 && indices.dtype() != DType::i64) {
    reject(kind(), "the indices hold {}, but must hold i32 or i64", to_string(indices.dtype()));
  }
  if (table.rank() - 1 + indices.rank() > Shape::kMaxRank) {
    reject(kind(), "indices {} into table {} would give more than {} axes",
           to_string(indices.shape()), to_string(table.shape()), Shape::kMaxRank);
  }
  Shape shape = sub_shape(table.shape(), 0, axis);
  for (const int64_t size : indices.shape()) shape.push_back(size);
  for (int i = axis + 1; i < table.rank(); ++i) shape.push_back(table.shape()[i]);
  return {table.dtype(), shape};
}

// One row of the table for each index.
int64_t GatherOp::bytes_read(Inputs inputs, const Shape& output) const {
  return std::min(distinct_bytes(inputs[0]), TensorType{inputs[0].dtype(), output}.bytes()) +
         distinct_bytes(inputs[1]);
}

std::string GatherOp::attributes() const { return fmt::to_string(axis); }

ResultTypes ScatterOp::infer(Inputs inputs) const {
  require_rank(kind(), "the table", inputs[0], 2, "[rows, width]");
  require_shape(kind(), "the updates", inputs[2], {inputs[1].elements(), inputs[0].size(1)});
  require_one_type(kind(), inputs[0], inputs[2]);
  if (combine) require_numbers(kind(), inputs[0]);
  return type_of(inputs[0]);
}

Cost ScatterOp::cost(Inputs inputs, const Shape& /*output*/) const {
  return {0, combine ? inputs[2].elements() : 0};
}

std::string ScatterOp::attributes() const {
  return std::string(combine ? ArithmeticOp(*combine).kind() : "");
}

ResultTypes CumulativeSumOp::infer(Inputs inputs) const {
  require_numbers(kind(), inputs[0]);
  return type_of(inputs[0]);
}

Cost CumulativeSumOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, output.elements()};
}

std::string CumulativeSumOp::attributes() const { return fmt::to_string(axis); }

}  // namespace detail

using namespace detail;

Tensor gather(TensorRef input, const Tensor& indices, int axis, Where where) {
  const Tensor& table = input.tensor;
  require_defined("gather", "the table", table);
  return apply(std::make_shared<GatherOp>(checked_axis("gather", axis, table.shape())),
               {table, indices}, where);
}

Tensor cumsum(TensorRef input, int axis, Where where) {
  const Tensor& x = input.tensor;
  require_defined("cumsum", "x", x);
  return apply(std::make_shared<CumulativeSumOp>(checked_axis("cumsum", axis, x.shape())), {x},
               where);
}

TopK topk(TensorRef input, int64_t k, const TopKOptions& options, Where where) {
  const Tensor& x = input.tensor;
  require_defined("topk", "x", x);
  const TopKOptions from_front{checked_axis("topk", options.axis, x.shape()), options.largest};
  const std::vector<Tensor> results =
      apply_all(std::make_shared<TopKOp>(k, from_front), {x}, where);
  return {results[0], results[1]};
}

}  // namespace tenscope
