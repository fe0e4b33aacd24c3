// What a sweep feeds a model: the shapes that its options ask for, and the values.
#pragma once

#include <vector>

#include "tenscope/detail/signature.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::detail {

class ModelInputs {
 public:
  /// Throws `InvalidInput` if the options don't suit the model.
  ModelInputs(const Model& model, const SweepOptions& options);

  /// Throws `InvalidInput` for a batch size that the model cannot take.
  Signature::Types types(int64_t batch) const { return signature_.with_batch(sample_, batch); }
  /// The batch size that the model, the input, the photos or the shapes set, if any does.
  std::optional<int64_t> own_batch() const { return own_batch_; }
  /// The sweep's photos as the model takes them, if it has any.
  const Tensor& images() const { return images_; }

  /// New CPU tensors.
  std::vector<Tensor> make(int64_t batch, uint64_t seed) const;

 private:
  void take_given(const NamedTensors& tensors, const SweepOptions& options);
  void take_photos(const Model& model, const SweepOptions& options);
  void require_batch() const;
  void check_size(Size2d size) const;

  const Signature& signature_;
  Signature::Types sample_;
  std::optional<int64_t> own_batch_;
  std::vector<Tensor> given_;
  Tensor images_;
};

/// Throws `InvalidInput` for options about inputs that exclude each other or suit no model.
void check_input_options(const std::vector<Model>& models, const SweepOptions& options);

/// Fills `batch` with `images` from the one at `first` on, starting over when they run out.
void fill_with_images(const Tensor& batch, const Tensor& images, int64_t first);

}  // namespace tenscope::detail
