// What a sweep feeds a model: the shapes that its options ask for, and the values.
#pragma once

#include <vector>

#include "tenscope/detail/image_file.hpp"
#include "tenscope/detail/signature.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::detail {

/// One of the sizes that a sweep goes over, as its options give them.
struct InputSizes {
  std::optional<Size2d> image;
  NamedShapes shapes;
};

/// Each combination, and at least one.
std::vector<InputSizes> input_sizes_of(const SweepOptions& options);

class ModelInputs {
 public:
  /// Throws `InvalidInput` if the options don't suit the model.
  ModelInputs(const Model& model, const SweepOptions& options, InputSizes asked);

  const InputSizes& asked() const { return asked_; }

  /// Throws `InvalidInput` for a batch size that the model cannot take.
  Signature::Types types(int64_t batch) const { return signature_.with_batch(sample_, batch); }
  /// The batch size that the model, the input, the photos or the shapes set, if any does.
  std::optional<int64_t> own_batch() const { return own_batch_; }
  /// Whether the model or the given input allows no other batch size.
  bool fixed_batch() const { return signature_.fixed_batch() || !given_.empty(); }
  /// The free dimensions other than the batch, those that the options name first.
  const std::vector<NamedSize>& sizes() const { return sizes_; }

  /// Of the first input, if it holds images.
  std::optional<Size2d> image_size() const;
  /// With those of a folder in its place.
  const std::vector<std::filesystem::path>& photos() const { return photos_; }
  /// Of files in such a folder that were passed over.
  const std::vector<std::string>& warnings() const { return warnings_; }
  int64_t photo_count() const { return std::ssize(photos_); }
  /// Whether the batch size was left to the model or the photos, and they are too many for it.
  bool splits_photos() const { return splits_photos_; }
  /// Fills `input` with the photos from the one at `first` on, starting over when they run out.
  /// They are read anew, so that their number does not count in memory.
  void fill_with_photos(const Tensor& input, int64_t first) const;

  /// New CPU tensors.
  std::vector<Tensor> make(int64_t batch, uint64_t seed) const;
  /// The same, whatever input or photos the options give.
  std::vector<Tensor> random(int64_t batch, uint64_t seed) const;

 private:
  void take_given(const NamedTensors& tensors, const SweepOptions& options);
  void take_photos(const Model& model, const SweepOptions& options);
  void name_sizes(const NamedShapes& given);
  void require_batch() const;
  void check_size(Size2d size) const;

  const Signature& signature_;
  InputSizes asked_;
  Signature::Types sample_;
  std::optional<int64_t> own_batch_;
  std::vector<Tensor> given_;
  std::vector<NamedSize> sizes_;
  std::vector<std::filesystem::path> photos_;
  std::vector<std::string> warnings_;
  PhotoFormat format_;
  Preprocessing preprocessing_;
  bool splits_photos_ = false;
};

/// Of a contiguous CPU tensor, without running an op.
Tensor copy_of(const Tensor& tensor);

/// Throws `InvalidInput` for options about inputs that exclude each other or suit no model.
void check_input_options(const std::vector<Model>& models, const SweepOptions& options);

}  // namespace tenscope::detail
