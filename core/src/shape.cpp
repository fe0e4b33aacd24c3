#include "tenscope/shape.hpp"

#include <fmt/format.h>

#include <charconv>
#include <ostream>

#include "tenscope/detail/dtype.hpp"
#include "tenscope/error.hpp"

namespace tenscope {

Shape::Shape(std::span<const int64_t> sizes) {
  for (const int64_t size : sizes) push_back(size);
}

void Shape::push_back(int64_t size) {
  if (rank_ == kMaxRank) throw InvalidInput(fmt::format("a tensor has at most {} axes", kMaxRank));
  sizes_[rank_++] = size;
}

int64_t Shape::elements() const {
  // Far beyond any memory, and low enough that sums of byte counts cannot overflow.
  constexpr int64_t kMaxElements = int64_t{1} << 44;
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : *this) {
    if (size < 0) throw InvalidInput(fmt::format("shape {} has a negative size", to_string(*this)));
    empty = empty || size == 0;
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) ||
        product > kMaxElements) {
      throw OutOfMemory(fmt::format("no memory can hold a tensor of shape {}", to_string(*this)));
    }
  }
  return empty ? 0 : product;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

int64_t size_in_bytes(DType dtype) {
  return detail::visit_dtype(dtype,
                             []<class T>(detail::ElementType<T>) { return int64_t{sizeof(T)}; });
}

std::string to_string(DType dtype) {
  return detail::visit_dtype(dtype, [](auto type) { return type.name; });
}

std::string_view detail::name_of(Precision precision) {
  switch (precision) {
    case Precision::fp32:
      return "fp32";
    case Precision::tf32:
      return "tf32";
    case Precision::fp16:
      return "fp16";
    case Precision::bf16:
      return "bf16";
    case Precision::int8:
      return "int8";
    case Precision::int32:
      return "int32";
    case Precision::int64:
      return "int64";
  }
  return {};
}

Device Device::parse(std::string_view name) {
  constexpr std::string_view kIndexed = "cuda:";
  if (name == "cpu") return {};
  if (name == "cuda") return {Kind::cuda, 0};
  if (name.starts_with(kIndexed)) {
    int index = -1;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + kIndexed.size(), end, index).ptr == end && index >= 0) {
      return {Kind::cuda, index};
    }
  }
  if (name == "metal" || name == "mps") {
    throw Unavailable(fmt::format("device {} is not supported; use cpu or cuda", in_quotes(name)));
  }
  throw InvalidInput(fmt::format("unknown device {}; use cpu, cuda or cuda:N", in_quotes(name)));
}

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.index);
}

}  // namespace tenscope
