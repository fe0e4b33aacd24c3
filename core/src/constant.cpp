#include <fmt/format.h>

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "constant_storage.hpp"
#include "dispatch.hpp"
#include "tenscope/detail/user_op.hpp"

namespace tenscope::detail {
namespace {

// The computed forms of one weight, by device and recipe. They go when the weight does.
class Memo {
 public:
  std::shared_ptr<Storage> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(key);
    return entry == entries_.end() ? nullptr : entry->second.shared.lock();
  }

  void store(const std::string& key, const std::shared_ptr<Storage>& storage, bool keep) {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [](const auto& entry) { return entry.second.shared.expired(); });
    entries_[key] = {storage, keep ? storage : nullptr};
  }

 private:
  struct Entry {
    std::weak_ptr<Storage> shared;
    std::shared_ptr<Storage> kept;
  };
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

struct Constant final : Storage {
  static constexpr Kind kKind = Kind::constant;
  Constant() : Storage(kKind, {}) {}

  std::string key;
  TensorType type;
  Order order;
  /// Null if no weight goes into this constant.
  std::shared_ptr<Memo> memo;
  /// Whether it is one weight, perhaps rearranged. A weight has few such forms, so they can be
  /// kept; it has endless sums, multiples and results of users' ops.
  bool one_source = true;
  double operations = 0;
  /// Whether it is a caller's memory, which its memo must not keep alive.
  bool borrowed = false;

  // The recipe: either `produce`, or `op` on `inputs`.
  std::function<Tensor()> produce;
  OpPtr op;
  std::vector<Tensor> inputs;
  Origin origin;

  std::string key_in(const Runtime& runtime) const {
    return fmt::format("{} {} {}", to_string(runtime.backend().device()), runtime.weight_group(),
                       key);
  }
};

Tensor tensor_of(std::shared_ptr<Constant> constant) {
  const Constant& facts = *constant;
  return TensorAccess::dense(std::move(constant), facts.type, facts.order);
}

std::shared_ptr<Constant> make_leaf(const TensorType& type, std::function<Tensor()> produce) {
  static std::atomic<uint64_t> next_id = 0;
  auto leaf = std::make_shared<Constant>();
  leaf->key = fmt::format("#{}", next_id++);
  leaf->type = type;
  leaf->operations = static_cast<double>(type.shape.elements());
  leaf->order = row_major(type.shape.rank());
  leaf->memo = std::make_shared<Memo>();
  leaf->produce = std::move(produce);
  return leaf;
}

// Each capture freezes a model's plain tensors anew. They get the same key and memo each time, so
// that plans share their packed forms.
void identify_by_memory(Constant& leaf, const Tensor& tensor) {
  struct Identity {
    std::string key;
    std::shared_ptr<Memo> memo;
  };
  struct Known {
    std::mutex mutex;
    std::map<std::weak_ptr<Storage>, Identity, std::owner_less<>> by_storage;
  };
  static auto* const known = new Known;
  const std::lock_guard lock(known->mutex);
  std::erase_if(known->by_storage, [](const auto& entry) { return entry.first.expired(); });
  const Identity& identity =
      known->by_storage.try_emplace(TensorAccess::storage(tensor), Identity{leaf.key, leaf.memo})
          .first->second;
  leaf.key = fmt::format("{}+{}:{}/{}", identity.key, TensorAccess::offset_bytes(tensor),
                         fmt::join(tensor.shape(), ","), fmt::join(tensor.strides(), ","));
  leaf.memo = identity.memo;
}

Tensor compute(const Constant& constant, Runtime& host, Keeper keeper) {
  const Runtime::Task task(host, {.use = MemoryUse::weights});
  if (constant.produce) return constant.produce();
  std::vector<Tensor> inputs;
  inputs.reserve(constant.inputs.size());
  for (const Tensor& input : constant.inputs) {
    inputs.push_back(materialize(input, host, constant.one_source ? Keeper::caller : keeper));
  }
  return run_now({constant.op, std::move(inputs), constant.type, constant.origin}, host);
}

std::shared_ptr<Storage> compute_on(const Constant& constant, Runtime& runtime, Keeper keeper) {
  if (runtime.backend().device().is_cpu()) {
    return TensorAccess::storage(compute(constant, runtime, keeper));
  }
  const Tensor on_host = compute(constant, Runtime::current({}), keeper);
  auto memory = runtime.allocator().allocate(constant.type.bytes(), MemoryUse::weights);
  runtime.queue().upload(memory->data(), address_of(on_host), constant.type.bytes());
  return memory;
}

}  // namespace

Tensor make_constant(const Shape& shape, std::function<void(std::span<float>)> fill) {
  return make_typed_constant(
      {DType::f32, shape}, [fill = std::move(fill)](std::span<std::byte> to) {
        fill({reinterpret_cast<float*>(to.data()), to.size() / sizeof(float)});
      });
}

Tensor make_typed_constant(const TensorType& type, std::function<void(std::span<std::byte>)> fill) {
  return tensor_of(make_leaf(type, [type, fill = std::move(fill)] {
    Tensor tensor = Tensor::empty(type.shape, type.dtype);
    fill({address_of(tensor), static_cast<size_t>(type.bytes())});
    return tensor;
  }));
}

Tensor filled_constant(const Shape& shape, float value) {
  auto leaf = make_leaf({DType::f32, shape}, [=] { return Tensor::full(shape, value); });
  leaf->key = fmt::format("{}{}", value, to_string(shape));
  leaf->memo = nullptr;
  return tensor_of(std::move(leaf));
}

Tensor literal_constant(const TensorType& type, std::vector<std::byte> bytes) {
  std::string key = to_string(type.dtype) + to_string(type.shape);
  for (const std::byte byte : bytes) key += fmt::format("{:02x}", std::to_integer<int>(byte));
  auto leaf = make_leaf(type, [type, bytes = std::move(bytes)] {
    Tensor tensor = Tensor::empty(type.shape, type.dtype);
    std::ranges::copy(bytes, address_of(tensor));
    return tensor;
  });
  leaf->key = std::move(key);
  leaf->memo = nullptr;
  return tensor_of(std::move(leaf));
}

bool is_constant(const Tensor& tensor) { return storage_as<Constant>(tensor) != nullptr; }

RecipeCost recipe_cost(const Tensor& constant) {
  const Constant& facts = *storage_as<Constant>(constant);
  return {std::ssize(facts.key), facts.operations};
}

Tensor derive_constant(OpPtr op, std::vector<Tensor> inputs, const TensorType& type, Where where) {
  auto derived = std::make_shared<Constant>();
  derived->key = fmt::format("{} {}(", op->kind(), op->attributes());
  derived->one_source = inputs.size() == 1 && dynamic_cast<const UserOp*>(op.get()) == nullptr;
  const Cost cost = op->cost(inputs, type.shape);
  derived->operations =
      static_cast<double>(type.shape.elements() + cost.macs + cost.elementwise_flops);
  for (const Tensor& input : inputs) {
    derived->key += ';';
    const auto* source = storage_as<Constant>(input);
    if (source == nullptr) continue;
    fmt::format_to(std::back_inserter(derived->key), "{}+{}:{}/{}", source->key,
                   TensorAccess::offset_bytes(input), fmt::join(input.shape(), ","),
                   fmt::join(input.strides(), ","));
    derived->one_source = derived->one_source && source->one_source;
    derived->operations += source->operations;
    if (!derived->memo) derived->memo = source->memo;
  }
  derived->key += ')';
  derived->type = type;
  derived->order = op->fixed_order().value_or(row_major(type.shape.rank()));
  derived->origin = {std::string(op->kind()), std::string(current_layer()), where};
  derived->op = std::move(op);
  derived->inputs = std::move(inputs);
  return tensor_of(std::move(derived));
}

Tensor frozen(const Tensor& tensor) {
  if (storage_as<Memory>(tensor) == nullptr) return tensor;
  auto leaf = make_leaf(type_of(tensor), [tensor] {
    // A recipe's result must start its storage, which a view may not.
    const bool whole = tensor.is_contiguous() && TensorAccess::offset_bytes(tensor) == 0;
    return (whole ? tensor : dense_copy(tensor, Where::current())).to(Device{});
  });
  leaf->borrowed = true;
  identify_by_memory(*leaf, tensor);
  return tensor_of(std::move(leaf));
}

Tensor materialize(const Tensor& tensor, Runtime& runtime, Keeper keeper) {
  const auto* constant = storage_as<Constant>(tensor);
  if (constant == nullptr) return tensor;
  const std::string key = constant->key_in(runtime);
  std::shared_ptr<Storage> storage = constant->memo ? constant->memo->find(key) : nullptr;
  if (!storage) {
    storage = compute_on(*constant, runtime, keeper);
    if (constant->memo) {
      constant->memo->store(
          key, storage, keeper == Keeper::weight && constant->one_source && !constant->borrowed);
    }
  }
  return TensorAccess::rebased(tensor, std::move(storage));
}

ConstantFacts describe_constant(const Tensor& constant) {
  const Constant& facts = *storage_as<Constant>(constant);
  return {facts.key, facts.type.bytes()};
}

bool is_in_memory(const Tensor& tensor, const Runtime& runtime) {
  const auto* constant = storage_as<Constant>(tensor);
  return constant == nullptr || (constant->memo && constant->memo->find(constant->key_in(runtime)));
}

}  // namespace tenscope::detail
