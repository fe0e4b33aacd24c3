#include <fmt/format.h>

#include <map>
#include <mutex>

#include "constant_storage.hpp"
#include "dispatch.hpp"
#include "recipe_id.hpp"
#include "tenscope/detail/ops/view.hpp"
#include "tenscope/detail/user_op.hpp"

namespace tenscope::detail {
namespace {

// The computed forms of one weight. They go when the weight does.
class Memo {
 public:
  std::shared_ptr<Storage> find(const RecipeId::Ptr& id, const Runtime& runtime) {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(key_of(id, runtime));
    return entry == entries_.end() ? nullptr : entry->second.shared.lock();
  }

  void store(const RecipeId::Ptr& id, const Runtime& runtime,
             const std::shared_ptr<Storage>& storage, bool keep) {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [](const auto& entry) { return entry.second.shared.expired(); });
    entries_[key_of(id, runtime)] = {storage, keep ? storage : nullptr};
  }

 private:
  using Key = std::tuple<RecipeId::Ptr, Device::Kind, int, uint64_t>;
  struct Entry {
    std::weak_ptr<Storage> shared;
    std::shared_ptr<Storage> kept;
  };

  static Key key_of(const RecipeId::Ptr& id, const Runtime& runtime) {
    const Device device = runtime.backend().device();
    return {id, device.kind, device.index, runtime.weight_group()};
  }

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

// How a constant's storage is computed: by `produce`, or as a result of `node`.
struct Recipe {
  RecipeId::Ptr id;
  TensorType type;
  std::function<Tensor()> produce;
  GraphNode node;
  size_t result = 0;
  /// Set if it is this in every element.
  std::optional<float> filler;

  /// Null if no weight goes into it.
  std::shared_ptr<Memo> memo;
  /// Whether it is one weight, perhaps rearranged. A weight has few such forms, so they can be
  /// kept; it has endless sums, multiples and results of users' ops.
  bool one_source = true;
  /// Whether it is a caller's memory, which its memo must not keep alive.
  bool borrowed = false;
  bool immutable = true;
  /// Elements written and arithmetic done to compute it.
  double operations = 0;
};

struct Constant final : Storage {
  static constexpr Kind kKind = Kind::constant;
  Constant(std::shared_ptr<const Recipe> how, double nodes, GraphNode view_node = {})
      : Storage(kKind, {}), recipe(std::move(how)), size(nodes), view(std::move(view_node)) {}

  /// A view shares its source's.
  std::shared_ptr<const Recipe> recipe;
  double size;
  GraphNode view;
};

const Recipe& recipe_of(const Tensor& constant) { return *storage_as<Constant>(constant)->recipe; }

Tensor constant_from(Recipe recipe, double size = 1) {
  const TensorType type = recipe.type;
  const std::optional<Order> order = recipe.node.op ? recipe.node.op->fixed_order() : std::nullopt;
  return TensorAccess::dense(
      std::make_shared<Constant>(std::make_shared<Recipe>(std::move(recipe)), size), type,
      order.value_or(row_major(type.shape.rank())));
}

Recipe leaf_recipe(RecipeId::Ptr id, const TensorType& type, std::function<Tensor()> produce) {
  return {.id = std::move(id),
          .type = type,
          .produce = std::move(produce),
          .operations = static_cast<double>(type.shape.elements())};
}

std::function<Tensor()> filled_by(const TensorType& type,
                                  std::function<void(std::span<std::byte>)> fill) {
  return [type, fill = std::move(fill)] {
    Tensor tensor = Tensor::empty(type.shape, type.dtype);
    fill({address_of(tensor), static_cast<size_t>(type.bytes())});
    return tensor;
  };
}

// Names the part of a storage that a tensor shows.
std::string key_of_view(const RecipeId::Ptr& storage, const Tensor& tensor) {
  return fmt::format("{}+{}{}{}", fmt::ptr(storage), TensorAccess::offset_bytes(tensor),
                     to_string(tensor.shape()), to_string(tensor.strides()));
}

struct BorrowedMemory {
  RecipeId::Ptr id = RecipeId::unique();
  std::shared_ptr<Memo> memo = std::make_shared<Memo>();
};

// Each capture freezes a model's plain tensors anew. They get the same id and memo each time, so
// that plans share their packed forms.
BorrowedMemory borrow(const Tensor& tensor) {
  struct Known {
    std::mutex mutex;
    std::map<std::weak_ptr<Storage>, BorrowedMemory, std::owner_less<>> by_storage;
  };
  static auto* const known = new Known;
  const std::lock_guard lock(known->mutex);
  std::erase_if(known->by_storage, [](const auto& entry) { return entry.first.expired(); });
  return known->by_storage[TensorAccess::storage(tensor)];
}

Tensor compute(const Recipe& recipe, Runtime& host, Keeper keeper) {
  const Runtime::Task task(host, {.use = MemoryUse::weights});
  if (recipe.produce) return recipe.produce();
  GraphNode node = recipe.node;
  for (Tensor& input : node.inputs) {
    input = materialize(input, host, recipe.one_source ? Keeper::caller : keeper);
  }
  return run_now(node, host)[recipe.result];
}

std::shared_ptr<Storage> compute_on(const Recipe& recipe, Runtime& runtime, Keeper keeper) {
  if (runtime.backend().device().is_cpu()) {
    return TensorAccess::storage(compute(recipe, runtime, keeper));
  }
  const Tensor on_host = compute(recipe, Runtime::current({}), keeper);
  auto memory = runtime.allocator().allocate(recipe.type.bytes(), MemoryUse::weights);
  runtime.queue().upload(memory->data(), address_of(on_host), recipe.type.bytes());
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
  Recipe recipe = leaf_recipe(RecipeId::unique(), type, filled_by(type, std::move(fill)));
  recipe.memo = std::make_shared<Memo>();
  return constant_from(std::move(recipe));
}

Tensor filled_constant(const Shape& shape, float value) {
  Recipe recipe = leaf_recipe(RecipeId::intern(fmt::format("{}{}", value, to_string(shape))),
                              {DType::f32, shape}, [=] { return Tensor::full(shape, value); });
  recipe.filler = value;
  return constant_from(std::move(recipe));
}

Tensor literal_constant(const TensorType& type, std::vector<std::byte> bytes) {
  std::string key = to_string(type.dtype) + to_string(type.shape);
  key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const auto fill = [bytes = std::move(bytes)](std::span<std::byte> to) {
    std::ranges::copy(bytes, to.begin());
  };
  return constant_from(leaf_recipe(RecipeId::intern(std::move(key)), type, filled_by(type, fill)));
}

bool is_constant(const Tensor& tensor) { return storage_as<Constant>(tensor) != nullptr; }

const GraphNode* constant_node(const Tensor& constant) {
  const Constant& facts = *storage_as<Constant>(constant);
  const GraphNode& node = facts.view.op ? facts.view : facts.recipe->node;
  return node.op ? &node : nullptr;
}

bool is_immutable(const Tensor& tensor) {
  return is_constant(tensor) && recipe_of(tensor).immutable;
}

bool is_known(const Tensor& tensor) {
  constexpr double kMostOperations = 0x1p26;
  return is_immutable(tensor) &&
         recipe_of(tensor).operations + static_cast<double>(tensor.elements()) <= kMostOperations;
}

std::optional<float> scalar_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::f32 || tensor.elements() != 1 || !is_known(tensor)) return {};
  const std::optional<float> filler = recipe_of(tensor).filler;
  return filler ? *filler : tensor.to_vector()[0];
}

double expression_size(const Tensor& constant) { return storage_as<Constant>(constant)->size; }

std::vector<Tensor> derive_constants(const GraphNode& node) {
  const bool is_users = dynamic_cast<const UserOp*>(node.op.get()) != nullptr;
  const Cost cost = node.cost();
  Recipe recipe{.node = node,
                .one_source = node.inputs.size() == 1 && !is_users,
                .immutable = !is_users,
                .operations = static_cast<double>(node.output().shape.elements() + cost.macs +
                                                  cost.elementwise_flops)};
  std::string key = fmt::format("{} {}", node.op->kind(), node.op->attributes());
  std::vector<RecipeId::Ptr> sources;
  double size = 1;
  for (const Tensor& input : node.inputs) {
    key += ';';
    if (!input.defined()) continue;
    const Recipe& source = recipe_of(input);
    key += key_of_view(source.id, input);
    sources.push_back(source.id);
    size += expression_size(input);
    recipe.one_source = recipe.one_source && source.one_source;
    recipe.immutable = recipe.immutable && source.immutable;
    recipe.operations += source.operations;
    if (!recipe.memo) recipe.memo = source.memo;
  }
  std::vector<Tensor> constants;
  for (; recipe.result < node.results.size(); ++recipe.result) {
    recipe.id = RecipeId::intern(fmt::format("{} #{}", key, recipe.result), sources);
    recipe.type = node.results[recipe.result];
    constants.push_back(constant_from(recipe, size));
  }
  return constants;
}

Tensor derive_view(const Tensor& source, Tensor view, const ViewOp& op) {
  const Constant& from = *storage_as<Constant>(source);
  GraphNode node{std::make_shared<ViewOp>(op), {source}, type_of(view)};
  return TensorAccess::rebased(
      std::move(view), std::make_shared<Constant>(from.recipe, from.size + 1, std::move(node)));
}

Tensor frozen(const Tensor& tensor) {
  if (storage_as<Memory>(tensor) == nullptr) return tensor;
  const BorrowedMemory memory = borrow(tensor);
  const auto produce = [tensor] {
    // A recipe's result must start its storage, which a view may not.
    const bool whole = tensor.is_contiguous() && TensorAccess::offset_bytes(tensor) == 0;
    return (whole ? tensor : dense_copy(tensor, Where::current())).to(Device{});
  };
  Recipe recipe = leaf_recipe(RecipeId::intern(key_of_view(memory.id, tensor), {memory.id}),
                              type_of(tensor), produce);
  recipe.memo = memory.memo;
  recipe.borrowed = true;
  recipe.immutable = false;
  return constant_from(std::move(recipe));
}

Tensor materialize(const Tensor& tensor, Runtime& runtime, Keeper keeper) {
  if (!is_constant(tensor)) return tensor;
  const Recipe& recipe = recipe_of(tensor);
  std::shared_ptr<Storage> storage = recipe.memo ? recipe.memo->find(recipe.id, runtime) : nullptr;
  if (!storage) {
    storage = compute_on(recipe, runtime, keeper);
    if (recipe.memo) {
      recipe.memo->store(recipe.id, runtime, storage,
                         keeper == Keeper::weight && recipe.one_source && !recipe.borrowed);
    }
  }
  return TensorAccess::rebased(tensor, std::move(storage));
}

ConstantFacts describe_constant(const Tensor& constant) {
  const Recipe& recipe = recipe_of(constant);
  return {recipe.id.get(), recipe.type.bytes()};
}

bool is_in_memory(const Tensor& tensor, const Runtime& runtime) {
  if (!is_constant(tensor)) return true;
  const Recipe& recipe = recipe_of(tensor);
  return recipe.memo && recipe.memo->find(recipe.id, runtime);
}

}  // namespace tenscope::detail
