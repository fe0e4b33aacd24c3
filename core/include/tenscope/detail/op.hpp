// What an op is, and the one call that applies it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeindex>
#include <vector>

#include "tenscope/detail/storage.hpp"

namespace tenscope::detail {

/// An op's operands. An optional one that is left out is an undefined tensor.
using Inputs = std::span<const Tensor>;

struct Cost {
  /// Multiply-adds of convolutions and matrix products.
  int64_t macs = 0;
  /// All other arithmetic. A comparison, a division or a function such as exp counts as one.
  int64_t elementwise_flops = 0;
};

/// The types of an op's results. Most ops have one.
struct ResultTypes : std::vector<TensorType> {
  ResultTypes() = default;
  ResultTypes(const TensorType& only) : vector{only} {}
  ResultTypes(DType dtype, const Shape& shape) : vector{TensorType{dtype, shape}} {}
  ResultTypes(std::initializer_list<TensorType> all) : vector(all) {}
};

/// An op's attributes, shape rule and cost. Its kernels live in the back ends.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string_view kind() const = 0;
  /// Checks the operands' shapes and types, and gives the results'.
  virtual ResultTypes infer(Inputs inputs) const = 0;
  /// `output` is the shape of the first result.
  virtual Cost cost(Inputs /*inputs*/, const Shape& /*output*/) const { return {}; }
  /// What a kernel has to read of the operands, given as it wants them.
  virtual int64_t bytes_read(Inputs inputs, const Shape& output) const;
  /// Text that differs between any two ops of a kind that compute different things.
  virtual std::string attributes() const { return {}; }
  /// The layout of the result, for an op whose purpose is that layout.
  virtual std::optional<Order> fixed_order() const { return std::nullopt; }
  /// Whether the optimiser can fuse it into a product that feeds it.
  virtual bool fusable() const { return false; }
  /// The class under which a back end lists its algorithms.
  virtual std::type_index algorithm_key() const { return typeid(*this); }
};

/// An op whose attributes are a public options struct. Back ends know it by this base, so its own
/// class needs no header unless a pass looks for it.
template <class Options>
struct OpWith : Op {
  explicit OpWith(const Options& value) : options(value) {}
  Options options;

  std::type_index algorithm_key() const final { return typeid(OpWith); }
};

using OpPtr = std::shared_ptr<const Op>;

/// Runs the op now, adds it to the graph that its inputs belong to, or derives constants.
std::vector<Tensor> apply_all(OpPtr op, std::vector<Tensor> inputs, Where where);
/// The same for an op with one result.
Tensor apply(OpPtr op, std::vector<Tensor> inputs, Where where = {});

/// `tensor`, or a copy if it is not dense in `order` or has another type.
Tensor with_layout(const Tensor& tensor, const Order& order, DType dtype, Where where);

}  // namespace tenscope::detail
