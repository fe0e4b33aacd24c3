#include "tenscope/detail/dataset.hpp"

#include <fmt/format.h>

#include <numeric>

#include "data/class_index.hpp"
#include "image/preprocess.hpp"
#include "tenscope/detail/image_file.hpp"
#include "tenscope/detail/photo_folder.hpp"
#include "tenscope/detail/safetensors.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

namespace fs = std::filesystem;

Dataset::Source photo_source(const fs::path& folder, const Dataset::Options& options) {
  const Network& network = options.network;
  Preprocessing preprocessing = network.preprocessing;
  preprocessing.size = options.size;
  check_preprocessing(preprocessing);
  PhotoFormat format;
  if (!network.inputs.empty()) format = photo_format(network.inputs[0]).value_or(format);
  format.size = options.size;
  format.batched = true;  // as samples are stacked
  const TensorType type{format.dtype, format.shape(1)};
  const Signature signature(network);
  try {
    TensorType batch = type;
    batch.shape[0] = signature.fixed_batch().value_or(1);
    if (network.inputs.size() != 1) throw InvalidInput("it takes " + signature.describe_inputs());
    signature.check({batch});
  } catch (const InvalidInput& error) {
    throw InvalidInput(
        fmt::format("{}: photos do not suit {}: {}; give a safetensors file of its inputs",
                    folder.string(), network.name, error.what()));
  }
  PhotoFolder found = list_photos(folder, options.classes > 0);
  Dataset::Source source{
      .size = std::ssize(found.photos), .types = {type}, .warnings = found.warnings};
  if (options.classes > 0) {
    const ClassIndex index(network, *options.classes);
    for (const auto& [label, origin] : found.labels)
      source.labels.push_back(index.find(label, origin));
  }
  std::ranges::copy(network.photo_warnings(), std::back_inserter(source.warnings));
  source.read = [=, photos = std::move(found.photos)](size_t /*input*/, int64_t index) {
    Tensor pixels = Tensor::empty(type.shape, type.dtype);
    load_image(photos[index], preprocessing, pixels);
    return pixels;
  };
  return source;
}

bool has_batch(const DeclaredInput& input, const Signature& signature) {
  if (!input.dimensions) return true;
  if (input.dimensions->empty()) return false;
  const int64_t size = input.dimensions->front().size;
  return size < 0 || size == signature.fixed_batch();
}

using ReadRows = std::function<Tensor(size_t input, std::optional<int64_t> index)>;

// `rows` gives one sample, or all, of an input whose whole type is in `stacked`.
Dataset::Source stacked_source(const Network& network, Signature::Types stacked,
                               const ReadRows& rows) {
  const Signature signature(network);
  Dataset::Source source;
  for (size_t i = 0; i < stacked.size(); ++i) {
    auto& [dtype, shape] = stacked[i];
    const DType declared = network.inputs[i].dtype;
    if (is_floating(dtype) == is_floating(declared) &&
        size_in_bytes(dtype) < size_in_bytes(declared)) {
      dtype = declared;
    }
    source.types.push_back(stacked[i]);
    if (!has_batch(network.inputs[i], signature)) {
      source.shared[i] = rows(i, {}).to(dtype);
      continue;
    }
    if (source.size == 0 && shape.rank() > 0) source.size = shape[0];
    if (shape.rank() == 0 || shape[0] != source.size || source.size == 0) {
      throw InvalidInput(
          fmt::format("{} is {}, but each input must have the same samples along its first axis",
                      in_quotes(network.inputs[i].name), to_string(shape)));
    }
    source.types.back().shape[0] = 1;
    shape[0] = signature.fixed_batch().value_or(1);
  }
  if (source.size == 0)
    throw InvalidInput("the model has no input that samples could be stacked in");
  signature.check(stacked);
  source.read = [rows, types = source.types](size_t input, int64_t index) {
    return rows(input, index).to(types[input].dtype);
  };
  return source;
}

std::vector<int64_t> stored_labels(const SafetensorsFile& file, int64_t samples, int64_t classes) {
  const Tensor stored = read_tensor(file, "labels");
  if (stored.elements() != samples || !is_integer(stored.dtype())) {
    throw InvalidInput(fmt::format("\"labels\" is {} {}, but must be {} whole numbers",
                                   to_string(stored.dtype()), to_string(stored.shape()), samples));
  }
  const Tensor wide = stored.to(DType::i64);
  const std::span<const int64_t> labels = wide.data<const int64_t>();
  for (const int64_t label : labels) {
    if (label >= 0 && label < classes) continue;
    throw InvalidInput(fmt::format("the label {} matches none of the {} classes", label, classes));
  }
  return {labels.begin(), labels.end()};
}

Dataset::Source file_source(const fs::path& path, const Dataset::Options& options) {
  const auto file = std::make_shared<const SafetensorsFile>(path);
  std::vector<std::string> names;
  Signature::Types stacked;
  for (const DeclaredInput& input : options.network.inputs) {
    stacked.push_back(stored_tensor_type(*file, names.emplace_back(input.name)));
  }
  try {
    Dataset::Source source =
        stacked_source(options.network, stacked, [=](size_t input, std::optional<int64_t> index) {
          return read_tensor(*file, names[input], index);
        });
    if (options.classes > 0 && file->tensors().contains("labels")) {
      source.labels = stored_labels(*file, source.size, *options.classes);
    }
    return source;
  } catch (const InvalidInput& error) {
    file->file().reject(error.what());
  }
}

}  // namespace

Dataset::Dataset(Source source)
    : source_(std::make_shared<Source>(std::move(source))), indices_(source_->size) {
  std::iota(indices_.begin(), indices_.end(), 0);
}

Dataset Dataset::open(const fs::path& path, const Options& options) {
  std::error_code absent;
  if (fs::is_directory(path, absent)) return Dataset(photo_source(path, options));
  if (is_photo_name(path) || lowercase_extension(path) == ".csv") {
    throw InvalidInput(fmt::format("{}: give the folder that holds the photos", path.string()));
  }
  return Dataset(file_source(path, options));
}

Dataset Dataset::of(const Network& network, std::vector<Tensor> stacked) {
  Signature::Types types;
  for (const Tensor& input : stacked) {
    if (!input.defined()) throw InvalidInput("the samples are an undefined tensor");
    types.push_back(type_of(input));
  }
  return Dataset(stacked_source(
      network, types, [all = std::move(stacked)](size_t input, std::optional<int64_t> index) {
        return (index ? all[input].slice(0, *index, *index + 1) : all[input])
            .to(Device{})
            .contiguous();
      }));
}

Dataset Dataset::one_batch(std::vector<Tensor> inputs) {
  Source source{.size = 1};
  for (Tensor& input : inputs) {
    source.types.push_back(type_of(input));
    source.shared.emplace(source.types.size() - 1, std::move(input));
  }
  return Dataset(std::move(source));
}

std::pair<Dataset, Dataset> Dataset::split(int64_t count) const {
  std::pair parts{*this, *this};
  parts.first.indices_.clear();
  parts.second.indices_.clear();
  for (int64_t i = 0; i < size(); ++i) {
    const bool taken = i * count % size() < count;
    (taken ? parts.first : parts.second).indices_.push_back(indices_[i]);
  }
  return parts;
}

Signature::Types Dataset::types(int64_t batch) const {
  Signature::Types types = source_->types;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!source_->shared.contains(i)) types[i].shape[0] = batch;
  }
  return types;
}

void Dataset::for_each_batch(int64_t batch,
                             const std::function<void(Inputs, int64_t, int64_t)>& use) const {
  std::vector<Tensor> inputs;
  for (const TensorType& type : types(batch)) {
    const auto shared = source_->shared.find(inputs.size());
    inputs.push_back(shared != source_->shared.end() ? shared->second
                                                     : Tensor::empty(type.shape, type.dtype));
  }
  for (int64_t first = 0; first < size(); first += batch) {
    const int64_t count = std::min(batch, size() - first);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t bytes = source_->types[i].bytes();
      for (int64_t slot = 0; slot < batch && !source_->shared.contains(i); ++slot) {
        const Tensor sample = slot < count ? source_->read(i, indices_[first + slot]) : inputs[i];
        std::copy_n(address_of(sample), bytes, address_of(inputs[i]) + slot * bytes);
      }
    }
    use(inputs, first, count);
  }
}

}  // namespace tenscope::detail
