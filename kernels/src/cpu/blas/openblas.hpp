// OpenBLAS, loaded on first use. Linking it would start its threads with every program.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace tenscope::detail::cpu {

/// A row-major matrix, or the transpose of one.
struct MatrixView {
  const float* data;
  int64_t stride;
  bool transposed = false;
};

/// out [rows, columns] = a [rows, depth] times b [depth, columns].
struct Sgemm {
  int64_t rows, columns, depth;
  MatrixView a, b;
  float* out;
  int64_t out_stride;
};

class OpenBlas {
 public:
  /// Throws `Unavailable` if the library cannot be loaded.
  static const OpenBlas& get();
  static const OpenBlas* if_loaded();

  /// Holds OpenBLAS to the calling thread, since our pool does the threading. The host's setting
  /// comes back when the last of these ends.
  class SingleThreaded {
   public:
    explicit SingleThreaded(const OpenBlas& blas);
    SingleThreaded(const SingleThreaded&) = delete;
    SingleThreaded& operator=(const SingleThreaded&) = delete;
    ~SingleThreaded();

   private:
    const OpenBlas& blas_;
  };

  /// Throws `Unavailable` if a size or stride is too large for the library's integers.
  static void require_indexable(int64_t size);
  void multiply(const Sgemm& product) const;

  /// "OpenBLAS 0.3.21 (Zen)": the version, and the kernel that it chose for this CPU.
  std::string description() const;
  std::vector<std::string> warnings() const;

 private:
  OpenBlas();
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace tenscope::detail::cpu
