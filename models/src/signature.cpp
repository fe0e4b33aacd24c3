#include "tenscope/detail/signature.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tenscope/detail/image_file.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

using Dimension = DeclaredInput::Dimension;
using Sizes = std::map<std::string, int64_t, std::less<>>;

std::span<const Dimension> dimensions_of(const DeclaredInput& input) {
  return input.dimensions ? std::span(*input.dimensions) : std::span<const Dimension>();
}

bool is_named_batch(const Dimension& dimension) {
  const std::string& name = dimension.name;
  return dimension.size < 0 &&
         std::ranges::any_of(std::array{"batch", "Batch", "BATCH"},
                             [&](auto word) { return name.starts_with(word); });
}

bool names_a_batch(const DeclaredInput& input) {
  return std::ranges::any_of(dimensions_of(input), is_named_batch);
}

// What the inputs together say of the names of their first dimensions.
struct DimensionNames {
  explicit DimensionNames(std::span<const DeclaredInput> all)
      : has_batch(std::ranges::any_of(all, names_a_batch)) {
    for (const DeclaredInput& input : all) {
      const std::span<const Dimension> own = dimensions_of(input);
      for (size_t axis = 1; axis < own.size(); ++axis) inner.insert(own[axis].name);
    }
  }

  bool has_batch;
  std::set<std::string_view> inner;
};

// The dimension that is called the batch. Or else the first one, unless its name shows it to be
// something else: some input's inner one, or not the one that is called the batch.
int find_batch_axis(const DeclaredInput& input, const DimensionNames& names) {
  if (!input.dimensions) return 0;
  const std::span<const Dimension> own = dimensions_of(input);
  const auto named = std::ranges::find_if(own, is_named_batch);
  if (named != own.end()) return static_cast<int>(named - own.begin());
  if (const auto axis = input.batch_axis) return *axis >= 0 && own[*axis].size < 0 ? *axis : -1;
  if (own.empty() || own[0].size >= 0) return -1;
  const std::string& name = own[0].name;
  if (name.empty()) return 0;
  return names.has_batch || names.inner.contains(name) ? -1 : 0;
}

// A plain list, such as positions, follows the batch of other inputs but does not set it.
std::optional<size_t> find_lead(std::span<const DeclaredInput> all, std::span<const int> axes) {
  const auto named = std::ranges::find_if(all, names_a_batch);
  if (named != all.end()) return named - all.begin();
  const auto has_rows = [](const DeclaredInput& input) {
    return !input.dimensions || input.dimensions->size() > 1;
  };
  const bool only_lists = std::ranges::none_of(all, has_rows);
  for (size_t i = 0; i < all.size(); ++i) {
    if (axes[i] >= 0 && (only_lists || has_rows(all[i]))) return i;
  }
  return std::nullopt;
}

std::string declaration_of(const DeclaredInput& input) {
  std::vector<std::string> sizes;
  for (const auto& [size, name] : dimensions_of(input)) {
    sizes.push_back(size >= 0 ? std::to_string(size) : name.empty() ? "?" : name);
  }
  const std::string shape = escaped(fmt::format(" [{}]", fmt::join(sizes, ", ")));
  return to_string(input.dtype) + (input.dimensions ? shape : "");
}

/// The sizes of free dimensions by name, as far as `given` tells.
Sizes named_sizes(std::span<const DeclaredInput> inputs,
                  const std::map<std::string, Shape>& given) {
  Sizes sizes;
  for (const DeclaredInput& input : inputs) {
    const auto shape = given.find(input.name);
    int axis = 0;
    for (const Dimension& dimension : dimensions_of(input)) {
      const auto size = given.find(dimension.name);
      if (size != given.end() && size != shape) {
        if (size->second.rank() != 1) {
          throw InvalidInput(fmt::format("{} is one dimension, so it takes one size, not {}",
                                         in_quotes(dimension.name), to_string(size->second)));
        }
        sizes[dimension.name] = size->second[0];
      }
      if (shape != given.end() && axis < shape->second.rank()) {
        sizes.emplace(dimension.name, shape->second[axis]);
      }
      ++axis;
    }
  }
  sizes.erase("");
  return sizes;
}

/// The declared shape, with -1 for the sizes that are still open.
Shape fill_in(const DeclaredInput& input, const Sizes& sizes, Size2d image_size) {
  Shape shape;
  for (const auto& [size, name] : dimensions_of(input)) {
    const auto known = sizes.find(name);
    shape.push_back(size < 0 && known != sizes.end() ? known->second : size);
  }
  if (const auto format = photo_format(input, shape);
      format && (format->channels_last || !format->batched)) {
    PhotoFormat usual = *format;
    usual.size = image_size;
    const Shape image = usual.shape(-1);
    for (int axis = 0; axis < shape.rank(); ++axis)
      shape[axis] = shape[axis] < 0 ? image[axis] : shape[axis];
  } else if ((input.dtype == DType::f32 || input.dtype == DType::u8) && shape.rank() == 4 &&
             (shape[1] >= 0 ? shape[1] <= 3 : shape[2] < 0 && shape[3] < 0)) {
    const Shape image = {shape[0], 3, image_size.height, image_size.width};
    for (int axis = 1; axis < 4; ++axis) shape[axis] = shape[axis] < 0 ? image[axis] : shape[axis];
  }
  return shape;
}

}  // namespace

Signature::Signature(const Network& network)
    : model_(network.name),
      from_file_(!network.files.empty()),
      inputs_(network.inputs),
      output_names_(network.outputs) {
  const DimensionNames names(inputs_);
  for (const DeclaredInput& input : inputs_) {
    input_names_.push_back(input.name);
    batch_axes_.push_back(find_batch_axis(input, names));
  }
  lead_ = find_lead(inputs_, batch_axes_);
  if (!lead_) std::ranges::fill(batch_axes_, -1);
}

std::string Signature::describe_inputs() const {
  std::vector<std::string> parts;
  parts.reserve(inputs_.size());
  for (const DeclaredInput& input : inputs_) {
    parts.push_back(in_quotes(input.name) + " " + declaration_of(input));
  }
  return parts.empty() ? "no input" : fmt::to_string(fmt::join(parts, ", "));
}

void Signature::require_single(std::string_view alternative) const {
  if (inputs_.size() == 1 && output_names_.size() == 1) return;
  throw InvalidInput(fmt::format("{} takes {} and gives {}; use {}", model_,
                                 inputs_.empty() ? "nothing" : some_in_quotes(input_names_),
                                 some_in_quotes(output_names_), alternative));
}

void Signature::check(const Types& types) const {
  for (size_t i = 0; i < types.size(); ++i) check_input(i, types[i]);
}

void Signature::check_input(size_t index, const TensorType& type) const {
  const DeclaredInput& input = inputs_[index];
  if (input.unchecked) return;
  const std::span<const Dimension> dimensions = dimensions_of(input);
  const auto fits = [](const Dimension& it, int64_t size) {
    return it.size < 0 || it.size == size;
  };
  const auto fit_from = [&](int axis) {
    return std::ranges::equal(dimensions.subspan(axis),
                              sub_shape(type.shape, axis, type.shape.rank()), fits);
  };
  if (type.dtype == input.dtype) {
    if (!input.dimensions || fit_from(0)) return;
    if (fixed_batch() && !input.batch_axis &&
        std::min<int64_t>(std::ssize(dimensions), type.shape.rank()) > 1 && fit_from(1)) {
      reject_batch(type.shape[0]);
    }
  }
  throw InvalidInput(fmt::format("{}: the input {} is {} {}, but must be {}", model_,
                                 in_quotes(input.name), to_string(type.dtype),
                                 to_string(type.shape), declaration_of(input)));
}

std::optional<int64_t> Signature::fixed_batch() const {
  if (lead_) return std::nullopt;
  for (const DeclaredInput& input : inputs_) {
    const std::span<const Dimension> dimensions = dimensions_of(input);
    const int axis = input.batch_axis.value_or(0);
    if (dimensions.size() > 1) return axis < 0 ? 1 : std::max<int64_t>(dimensions[axis].size, 1);
  }
  return 1;
}

int64_t Signature::batch_of(const Types& types) const {
  if (!lead_) return fixed_batch().value_or(1);
  const Shape& shape = types[*lead_].shape;
  return batch_axes_[*lead_] < shape.rank() ? shape[batch_axes_[*lead_]] : 1;
}

bool Signature::sets_batch(const std::map<std::string, Shape>& given) const {
  if (!lead_) return false;
  const DeclaredInput& lead = inputs_[*lead_];
  return given.contains(lead.name) ||
         (lead.dimensions &&
          named_sizes(inputs_, given).contains((*lead.dimensions)[batch_axes_[*lead_]].name));
}

Signature::Types Signature::with_batch(Types types, int64_t batch) const {
  if (fixed_batch().value_or(batch) != batch) reject_batch(batch);
  const int64_t old = batch_of(types);
  for (size_t i = 0; i < types.size(); ++i) {
    const int axis = batch_axes_[i];
    Shape& shape = types[i].shape;
    if (axis >= 0 && axis < shape.rank() && shape[axis] == old) shape[axis] = batch;
  }
  return types;
}

void Signature::reject_batch(int64_t batch) const {
  if (!from_file_) {
    throw InvalidInput(
        fmt::format("{} declares a fixed batch of {}, so it cannot run a batch of {}", model_,
                    fixed_batch().value_or(1), batch));
  }
  throw InvalidInput(fmt::format(
      "{0} was exported with a fixed batch of {1}, so it cannot run a batch of {2}. "
      "Export it with a free one: "
      R"(torch.onnx.export(..., input_names=[{3}], dynamic_axes={{{3}: {{0: "batch"}}}}))",
      model_, fixed_batch().value_or(1), batch,
      in_quotes(inputs_.empty() ? "input" : inputs_[0].name)));
}

bool Signature::knows(std::string_view name) const {
  return std::ranges::any_of(inputs_, [&](const DeclaredInput& input) {
    return input.name == name ||
           std::ranges::count(dimensions_of(input), name, &Dimension::name) > 0;
  });
}

Signature::Types Signature::resolve(const std::map<std::string, Shape>& given,
                                    Size2d image_size) const {
  const Sizes sizes = named_sizes(inputs_, given);
  Types types;
  for (const DeclaredInput& input : inputs_) {
    const auto shape = given.find(input.name);
    const Shape undeclared =
        input.unchecked ? Shape{-1, 3, image_size.height, image_size.width} : Shape{-1, -1};
    types.push_back({input.dtype, shape != given.end() ? shape->second
                                  : input.dimensions   ? fill_in(input, sizes, image_size)
                                                       : undeclared});
  }
  for (size_t i = 0; i < types.size(); ++i) {
    if (given.contains(inputs_[i].name)) check_input(i, types[i]);
  }
  const int64_t batch = std::max<int64_t>(batch_of(types), 1);
  for (size_t i = 0; i < types.size(); ++i) {
    Shape& shape = types[i].shape;
    if (given.contains(inputs_[i].name)) continue;
    if (batch_axes_[i] >= 0 && shape[batch_axes_[i]] < 0) shape[batch_axes_[i]] = batch;
    if (std::ranges::count(shape, -1) == 0) continue;
    for (int axis = 0; axis < shape.rank(); ++axis)
      shape[axis] = shape[axis] < 0 ? 128 : shape[axis];
    throw InvalidInput(
        fmt::format("{}: the input {} is {}; give its sizes, as in --shape {}", model_,
                    in_quotes(inputs_[i].name), declaration_of(inputs_[i]),
                    in_quotes(fmt::format("{}={}", inputs_[i].name, fmt::join(shape, "x")))));
  }
  check(types);
  return types;
}

void reject_unknown_name(std::string_view role, const std::string& name,
                         const std::vector<std::string>& names) {
  throw InvalidInput(fmt::format("the model has no {} named {}; it has {}", role, in_quotes(name),
                                 names.empty() ? "none" : some_in_quotes(names)));
}

void reject_missing_name(std::string_view role, const std::string& name) {
  throw InvalidInput(fmt::format("the {} {} is missing", role, in_quotes(name)));
}

}  // namespace tenscope::detail
