// A back end's ways to compute each op, and the rule that picks one.
#pragma once

#include <fmt/core.h>

#include <typeindex>
#include <unordered_map>

#include "tenscope/detail/backend.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {

/// What an algorithm's operands may hold. Floats are those that its back end computes in.
enum class Accepts : uint8_t { floats, numbers, anything };

/// An estimate of what an algorithm has to do.
struct Work {
  /// Of its matrix products.
  double flops = 0;
  /// What it must bring from main memory, beyond what any algorithm for the op must.
  double memory_bytes = 0;
  /// The arithmetic that takes as long as the rest of its work.
  double overhead_flops = 0;
};

/// `Target` is what a back end's algorithms are built for. It has
///   kDevice, kFloatTypes    words for an error message
///   computes_in(dtype)      whether a floating type is one of those
///   flops_per_byte()        the arithmetic that takes as long as reading a byte from main memory
template <class Target>
class AlgorithmTable {
 public:
  template <class Kind>
  struct Algorithm {
    /// Shown in reports as the step's kernel.
    std::string_view name;
    /// Only this may change the operands, so the others can be asked of any candidate.
    Kernel (*build)(const Kind&, Operands&, const Target&);
    Accepts accepts = Accepts::floats;
    /// Null for always.
    bool (*applies)(const Kind&, const Operands&, const Target&) = nullptr;
    /// Null for the op's own cost.
    Work (*estimate)(const Kind&, const Operands&, const Target&) = nullptr;
  };

  template <class Kind>
  void add(const Algorithm<Kind>& algorithm) {
    rows_[typeid(Kind)].push_back(std::make_unique<RowFor<Kind>>(algorithm));
  }

  class Row {
   public:
    Row(std::string_view title, Accepts types) : name(title), accepts(types) {}
    virtual ~Row() = default;
    virtual bool applies(const Op& op, const Operands& operands, const Target& target) const = 0;
    virtual Work estimate(const Op& op, const Operands& operands, const Target& target) const = 0;
    virtual Kernel build(const Op& op, Operands& operands, const Target& target) const = 0;

    std::string_view name;
    Accepts accepts;
  };

  /// The selector: of the algorithms that apply, the first with the least estimated time. It times
  /// nothing, so a machine always gets the same plan. Throws `Unavailable` if there is none.
  const Row& select(const Op& op, const Operands& operands, const Target& target) const {
    const auto cost = [&](const Row& row) {
      const Work work = row.estimate(op, operands, target);
      return work.flops + work.overhead_flops + work.memory_bytes * target.flops_per_byte();
    };
    const Row* best = nullptr;
    std::optional<DType> refused;
    if (const auto rows = rows_.find(op.algorithm_key()); rows != rows_.end()) {
      for (const std::unique_ptr<Row>& row : rows->second) {
        if (!row->applies(op, operands, target)) continue;
        if (const std::optional<DType> dtype = refused_type(row->accepts, operands)) {
          refused = dtype;
        } else if (best == nullptr || cost(*row) < cost(*best)) {
          best = row.get();
        }
      }
    }
    if (best != nullptr) return *best;
    throw Unavailable(
        refused
            ? fmt::format("{}: {} computes in {}, but an operand holds {}", op.kind(),
                          Target::kDevice, Target::kFloatTypes, to_string(*refused))
            : fmt::format("{} has no kernel for the op {}", Target::kDevice, in_quotes(op.kind())));
  }

  /// All that apply, in the order in which they were added.
  std::vector<const Row*> applicable(const Op& op, const Operands& operands,
                                     const Target& target) const {
    std::vector<const Row*> found;
    if (const auto rows = rows_.find(op.algorithm_key()); rows != rows_.end()) {
      for (const std::unique_ptr<Row>& row : rows->second) {
        if (row->applies(op, operands, target) && !refused_type(row->accepts, operands))
          found.push_back(row.get());
      }
    }
    return found;
  }

  Kernel make_kernel(const Op& op, Operands& operands, const Target& target) const {
    return select(op, operands, target).build(op, operands, target);
  }

 private:
  template <class Kind>
  class RowFor final : public Row {
   public:
    explicit RowFor(const Algorithm<Kind>& algorithm)
        : Row(algorithm.name, algorithm.accepts), algorithm_(algorithm) {}

    bool applies(const Op& op, const Operands& operands, const Target& target) const override {
      return !algorithm_.applies || algorithm_.applies(cast(op), operands, target);
    }
    Work estimate(const Op& op, const Operands& operands, const Target& target) const override {
      if (algorithm_.estimate) return algorithm_.estimate(cast(op), operands, target);
      return {2 * static_cast<double>(op.cost(operands.inputs, operands.output().shape).macs)};
    }
    Kernel build(const Op& op, Operands& operands, const Target& target) const override {
      Kernel kernel = algorithm_.build(cast(op), operands, target);
      kernel.name = algorithm_.name;
      return kernel;
    }

   private:
    static const Kind& cast(const Op& op) { return static_cast<const Kind&>(op); }
    Algorithm<Kind> algorithm_;
  };

  static std::optional<DType> refused_type(Accepts accepts, const Operands& operands) {
    if (accepts == Accepts::anything) return std::nullopt;
    for (const Tensor& input : operands.inputs) {
      const DType dtype = input.dtype();
      if (is_floating(dtype) ? !Target::computes_in(dtype) : accepts == Accepts::floats)
        return dtype;
    }
    return std::nullopt;
  }

  std::unordered_map<std::type_index, std::vector<std::unique_ptr<Row>>> rows_;
};

}  // namespace tenscope::detail
