// What describes a tensor apart from its data: shape, element type and device.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

namespace tenscope {

/// Sizes or strides, outermost first.
class Shape {
 public:
  static constexpr int kMaxRank = 8;

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);

  int rank() const { return rank_; }
  /// A negative axis counts from the end. The axis is not checked.
  int64_t operator[](int axis) const { return sizes_[axis < 0 ? axis + rank_ : axis]; }
  int64_t& operator[](int axis) { return sizes_[axis < 0 ? axis + rank_ : axis]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }
  void push_back(int64_t size);

  /// The product of the sizes. Throws if one is negative or no memory could hold that many.
  int64_t elements() const;

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

/// "[1, 3, 224, 224]"
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

enum class DType : uint8_t { f32, f16, bf16, i32, i64, boolean, i8, u8 };

int64_t size_in_bytes(DType dtype);
/// "f32", "f16", "bf16", "i32", "i64", "bool", "i8" or "u8"
std::string to_string(DType dtype);

struct Device {
  enum class Kind : uint8_t { cpu, cuda };
  Kind kind = Kind::cpu;
  int index = 0;

  /// Reads "cpu", "cuda" or "cuda:N". Whether that device exists is not checked here.
  static Device parse(std::string_view name);
  bool is_cpu() const { return kind == Kind::cpu; }
  friend bool operator==(const Device&, const Device&) = default;
};

/// "cpu" or "cuda:N"
std::string to_string(Device device);

}  // namespace tenscope
