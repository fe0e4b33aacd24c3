#include "model_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "tenscope/detail/model_access.hpp"
#include "tenscope/detail/photo_folder.hpp"
#include "tenscope/detail/random.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t kMostPhotosInOneBatch = 32;
constexpr int64_t kBatchOfManyPhotos = 8;

Tensor random_input(const DeclaredInput& input, const Shape& shape, uint64_t seed) {
  if (is_floating(input.dtype)) return Tensor::random(shape, seed).to(input.dtype);
  Tensor values = Tensor::full(shape, 1);
  if (input.index_limit > 0) {
    // Floats hold whole numbers exactly up to this.
    const auto limit = static_cast<float>(std::min<int64_t>(input.index_limit, 1 << 24));
    fill_uniform(values.data(), seed, 0, limit);
    for (float& value : values.data()) value = std::min(value, limit - 1);
  }
  return values.to(input.dtype);
}

// A type is changed only where no value can be lost, but a C++ model takes any type as f32.
Tensor in_declared_type(const Tensor& tensor, const DeclaredInput& input) {
  const bool widens = (is_floating(tensor.dtype()) && input.dtype == DType::f32) ||
                      (tensor.dtype() == DType::i32 && input.dtype == DType::i64) ||
                      (!input.dimensions && input.dtype == DType::f32);
  return tensor.to(Device{}).to(widens ? input.dtype : tensor.dtype()).contiguous();
}

void check_shapes(const std::vector<Model>& models, const NamedShapes& shapes) {
  for (const auto& [name, shape] : shapes) {
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
      throw InvalidInput(fmt::format("the shape of {} is {}, which has a negative size",
                                     in_quotes(name), to_string(shape)));
    }
    const auto knows = [&wanted = name](const Model& model) {
      return ModelAccess::signature(model).knows(wanted);
    };
    if (std::ranges::none_of(models, knows)) {
      throw InvalidInput(fmt::format("no input or free dimension is named {}; {} takes {}",
                                     in_quotes(name), models[0].name(),
                                     ModelAccess::signature(models[0]).describe_inputs()));
    }
  }
}

}  // namespace

Tensor copy_of(const Tensor& tensor) {
  Tensor copy = Tensor::empty(tensor.shape(), tensor.dtype());
  std::copy_n(address_of(tensor), tensor.bytes(), address_of(copy));
  return copy;
}

std::vector<InputSizes> input_sizes_of(const SweepOptions& options) {
  std::vector<std::optional<Size2d>> images(options.input_sizes.begin(), options.input_sizes.end());
  if (images.empty()) images = {options.input_size};
  std::vector<NamedShapes> sets = options.shape_sets;
  if (sets.empty()) sets.emplace_back();
  std::vector<InputSizes> all;
  for (const std::optional<Size2d>& image : images) {
    for (NamedShapes shapes : sets) {
      shapes.insert(options.shapes.begin(), options.shapes.end());
      all.push_back({image, std::move(shapes)});
    }
  }
  return all;
}

ModelInputs::ModelInputs(const Model& model, const SweepOptions& options, InputSizes asked)
    : signature_(ModelAccess::signature(model)),
      asked_(std::move(asked)),
      own_batch_(signature_.fixed_batch()) {
  if (options.input.defined()) {
    if (signature_.inputs().size() != 1) signature_.require_single("SweepOptions::inputs");
    take_given({{signature_.input_names()[0], options.input}}, options);
  } else if (!options.inputs.empty()) {
    take_given(options.inputs, options);
  } else {
    sample_ = signature_.resolve(asked_.shapes, asked_.image.value_or(model.preprocessing().size));
    if (signature_.sets_batch(asked_.shapes)) own_batch_ = signature_.batch_of(sample_);
    require_batch();
  }
  if (asked_.image) check_size(*asked_.image);
  if (options.fill_input && sample_.size() != 1) signature_.require_single("SweepOptions::inputs");
  if (!options.images.empty()) take_photos(model, options);
  name_sizes(asked_.shapes);
}

void ModelInputs::take_given(const NamedTensors& tensors, const SweepOptions& options) {
  append_in_order(tensors, signature_.input_names(), "input", given_);
  for (size_t i = 0; i < given_.size(); ++i) {
    const Shape& shape = given_[i].shape();
    if (!signature_.inputs()[i].dimensions && (shape.rank() == 0 || shape.elements() == 0)) {
      throw InvalidInput(fmt::format("the input is {}, which holds no batch", to_string(shape)));
    }
    given_[i] = in_declared_type(given_[i], signature_.inputs()[i]);
    sample_.push_back(type_of(given_[i]));
  }
  signature_.check(sample_);
  require_batch();
  const int64_t batch = signature_.batch_of(sample_);
  if (std::ranges::any_of(options.batch_sizes, [&](int64_t size) { return size != batch; })) {
    throw InvalidInput(fmt::format("the input is {}, so the batch size can only be {}",
                                   to_string(sample_[0].shape), batch));
  }
  own_batch_ = batch;
}

void ModelInputs::require_batch() const {
  if (signature_.batch_of(sample_) > 0) return;
  throw InvalidInput("the input's batch size is 0, but must be at least 1");
}

std::optional<Size2d> ModelInputs::image_size() const {
  if (sample_.empty()) return std::nullopt;
  const Shape& shape = sample_[0].shape;
  if (const auto format = photo_format(signature_.inputs()[0], shape)) return format->size;
  return shape.rank() == 4 ? std::optional(Size2d(shape[2], shape[3])) : std::nullopt;
}

void ModelInputs::check_size(Size2d size) const {
  const Shape shape = sample_.empty() ? Shape{} : sample_[0].shape;
  if (image_size() == size) return;
  throw InvalidInput(fmt::format("the input is {}, so its size cannot be {}x{}", to_string(shape),
                                 size.height, size.width));
}

void ModelInputs::take_photos(const Model& model, const SweepOptions& options) {
  if (sample_.size() != 1) {
    throw InvalidInput(fmt::format("{} takes {}, but photos fill one input", model.name(),
                                   signature_.describe_inputs()));
  }
  const auto& [dtype, shape] = sample_[0];
  const std::optional<PhotoFormat> format = photo_format(signature_.inputs()[0], shape);
  if (!format) {
    throw InvalidInput(
        fmt::format("{} takes {} {}, but photos are f32 or u8 [batch, 3, height, width], or the "
                    "same with the channels last",
                    model.name(), to_string(dtype), to_string(shape)));
  }
  format_ = *format;
  for (const std::filesystem::path& path : options.images) {
    std::error_code absent;
    const PhotoFolder found = std::filesystem::is_directory(path, absent) ? list_photos(path, false)
                                                                          : PhotoFolder{{path}};
    photos_.insert(photos_.end(), found.photos.begin(), found.photos.end());
    warnings_.insert(warnings_.end(), found.warnings.begin(), found.warnings.end());
  }
  preprocessing_ = model.preprocessing();
  preprocessing_.size = format_.size;
  check_images(photos_, preprocessing_);
  splits_photos_ = signature_.fixed_batch().value_or(photo_count()) < photo_count();
  if (own_batch_) return;
  const bool many = photo_count() > kMostPhotosInOneBatch;
  own_batch_ = many ? kBatchOfManyPhotos : photo_count();
  splits_photos_ = many && options.batch_sizes.empty();
}

void ModelInputs::fill_with_photos(const Tensor& input, int64_t first) const {
  const Tensor batch = format_.batched ? input : input.reshape(format_.shape_of_one());
  for (int64_t i = 0; i < batch.size(0); ++i) {
    const Tensor slot = batch.select(0, i);
    if (i < photo_count()) {
      load_image(photos_[(first + i) % photo_count()], preprocessing_, slot);
    } else {
      std::copy_n(address_of(batch.select(0, i - photo_count())), slot.bytes(), address_of(slot));
    }
  }
}

// The batch is what changes with the batch size. A dimension with no name, or with a placeholder
// such as "?", goes by its place.
void ModelInputs::name_sizes(const NamedShapes& given) {
  const int64_t batch = signature_.batch_of(sample_);
  const Signature::Types other = signature_.fixed_batch() ? sample_ : types(batch == 1 ? 2 : 1);
  std::set<std::string> seen;
  for (size_t i = 0; i < sample_.size(); ++i) {
    const DeclaredInput& input = signature_.inputs()[i];
    for (int axis = 0; input.dimensions && axis < sample_[i].shape.rank(); ++axis) {
      const auto& [declared, name] = (*input.dimensions)[axis];
      const int64_t size = sample_[i].shape[axis];
      if (declared >= 0 || size != other[i].shape[axis]) continue;
      const bool has_name = std::ranges::any_of(
          name, [](unsigned char c) { return std::isalpha(c) != 0 || c > 127; });
      NamedSize named{!has_name ? fmt::format("{}[{}]", input.name, axis) : name, size};
      if (seen.insert(fmt::format("{}={}", named.name, size)).second)
        sizes_.push_back(std::move(named));
    }
  }
  std::ranges::stable_partition(sizes_,
                                [&](const NamedSize& size) { return given.contains(size.name); });
}

std::vector<Tensor> ModelInputs::random(int64_t batch, uint64_t seed) const {
  std::vector<Tensor> tensors;
  for (const TensorType& type : types(batch)) {
    const size_t i = tensors.size();
    tensors.push_back(random_input(signature_.inputs()[i], type.shape, seed + i));
  }
  return tensors;
}

std::vector<Tensor> ModelInputs::make(int64_t batch, uint64_t seed) const {
  std::vector<Tensor> tensors = given_.empty() ? random(batch, seed) : std::vector<Tensor>();
  for (const Tensor& given : given_) tensors.push_back(copy_of(given));
  if (!photos_.empty()) fill_with_photos(tensors[0], 0);
  return tensors;
}

void check_input_options(const std::vector<Model>& models, const SweepOptions& options) {
  const int tensors = int{options.input.defined()} + int{!options.inputs.empty()};
  if (tensors + int{!options.images.empty()} + int{bool(options.fill_input)} > 1) {
    throw InvalidInput("give one of an input tensor, images or an input callback");
  }
  if (options.input_size && !options.input_sizes.empty()) {
    throw InvalidInput("give one input size or a list of them, not both");
  }
  for (const InputSizes& sizes : input_sizes_of(options)) {
    if (tensors > 0 && !sizes.shapes.empty()) {
      throw InvalidInput("give the input's values or its shape, not both");
    }
    if (const auto size = sizes.image; size && std::min(size->height, size->width) < 1) {
      throw InvalidInput(fmt::format("the input size is {}, but must be at least 1",
                                     std::min(size->height, size->width)));
    }
    check_shapes(models, sizes.shapes);
  }
}

}  // namespace tenscope::detail
