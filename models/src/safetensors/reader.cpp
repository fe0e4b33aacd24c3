#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "file_kind.hpp"
#include "json.hpp"
#include "safetensors/conversion_hint.hpp"
#include "tenscope/detail/half.hpp"
#include "tenscope/detail/safetensors.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr int64_t kLengthBytes = 8;
// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
// Far beyond any file, and small enough that sums and sizes in bits cannot overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 56;
// 16-bit values are widened through a buffer that stays in the second-level cache.
constexpr size_t kPieceElements = size_t{1} << 16;

// Apart from BOOL, a type's name holds its width: F32, BF16, I64, U8, F8_E4M3.
int64_t bits_of(const Json& dtype) {
  const std::string name = dtype.text();
  if (name == "BOOL") return 8;
  if (name == "BF16") return 16;
  if (name.find_first_of("FIUC") == 0) {
    const std::string width = name.substr(1, name.find('_') - 1);
    for (const int64_t bits : {4, 6, 8, 16, 32, 64}) {
      if (width == std::to_string(bits)) return bits;
    }
  }
  dtype.reject("that is no safetensors type");
}

Shape parse_shape(const Json& list) {
  const std::vector<Json> sizes = list.items();
  if (sizes.size() > Shape::kMaxRank) {
    list.reject(fmt::format("a tensor has at most {} axes", Shape::kMaxRank));
  }
  Shape shape;
  int64_t room = kMaxBytes;
  for (const Json& size : sizes) {
    shape.push_back(size.integer(0, room));
    room /= std::max<int64_t>(shape[-1], 1);
  }
  return shape;
}

StoredTensor parse_entry(const InputFile& file, const std::string& name, const Json& entry,
                         int64_t data_offset) {
  const std::vector<Json> range = entry["data_offsets"].items();
  if (range.size() != 2) entry["data_offsets"].reject("must be a start and an end");
  const int64_t begin = range[0].integer(0, kMaxBytes);
  StoredTensor tensor{name, entry["dtype"].text(), parse_shape(entry["shape"]), data_offset + begin,
                      range[1].integer(begin, kMaxBytes) - begin};
  const int64_t bits = tensor.shape.elements() * bits_of(entry["dtype"]);
  if (bits != tensor.bytes * 8) {
    file.reject(fmt::format("{} is {} {}, which takes {} bytes, but the header gives it {}",
                            in_quotes(name), in_quotes(tensor.dtype), to_string(tensor.shape),
                            (bits + 7) / 8, tensor.bytes));
  }
  return tensor;
}

std::string describe_other_file(std::string_view head) {
  if (const auto kind = recognise_file(head)) {
    const bool from_pytorch = kind->ends_with("(.pth)") || *kind == "a zip archive";
    return fmt::format("is not a safetensors file: it is {}{}{}", *kind, from_pytorch ? ". " : "",
                       from_pytorch ? kConversionHint : "");
  }
  if (head.size() <= kLengthBytes) return "is truncated: it is too short for a safetensors header";
  return head.starts_with('{') ? "is not a safetensors file: it looks like JSON"
                               : "is not a safetensors file";
}

std::string read_header(const InputFile& file) {
  const std::string head = file.head(kFileHeadBytes);
  uint64_t length = 0;
  std::memcpy(&length, head.data(), std::min(head.size(), sizeof length));
  // The length can start like any other format's signature, so those are looked at second.
  const bool has_header = head.size() > kLengthBytes && head[kLengthBytes] == '{';
  if (has_header && length > kMaxHeaderBytes && std::cmp_less(length, file.size())) {
    file.reject(fmt::format("has a header of {} bytes; the limit is {}", length, kMaxHeaderBytes));
  }
  if (!has_header || length > kMaxHeaderBytes) file.reject(describe_other_file(head));
  if (kLengthBytes + static_cast<int64_t>(length) > file.size()) {
    file.reject(fmt::format("is truncated: its header needs {} bytes, but the file has {}",
                            kLengthBytes + length, file.size()));
  }
  std::string header(length, '\0');
  file.read(kLengthBytes, std::as_writable_bytes(std::span(header)));
  return header;
}

// The tensors must follow one another from the header's end to the file's.
void check_layout(const InputFile& file, const SafetensorsFile::Tensors& tensors, int64_t end) {
  std::vector<const StoredTensor*> in_order;
  for (const auto& entry : tensors) in_order.push_back(&entry.second);
  std::ranges::sort(in_order, {}, [](const auto* t) { return std::tie(t->offset, t->bytes); });
  for (const StoredTensor* tensor : in_order) {
    if (tensor->offset != end) {
      file.reject(fmt::format("is damaged: {} starts at byte {}, but what precedes it ends at {}",
                              in_quotes(tensor->name), tensor->offset, end));
    }
    end += tensor->bytes;
    if (end > file.size()) {
      file.reject(fmt::format("is truncated: it has {} of {} bytes, so {} {} is cut off",
                              file.size(), in_order.back()->offset + in_order.back()->bytes,
                              in_quotes(tensor->name), to_string(tensor->shape)));
    }
  }
  if (end < file.size()) {
    file.reject(fmt::format("is damaged: {} bytes follow its last tensor", file.size() - end));
  }
}

template <float (*widen)(uint16_t)>
void read_halves(const InputFile& file, int64_t offset, std::span<float> values) {
  std::vector<uint16_t> buffer(std::min(values.size(), kPieceElements));
  while (!values.empty()) {
    const auto piece = std::span(buffer).first(std::min(values.size(), buffer.size()));
    file.read(offset, std::as_writable_bytes(piece));
    for (size_t i = 0; i < piece.size(); ++i) values[i] = widen(piece[i]);
    offset += static_cast<int64_t>(piece.size_bytes());
    values = values.subspan(piece.size());
  }
}

}  // namespace

SafetensorsFile::SafetensorsFile(std::filesystem::path path) : file_(std::move(path)) {
  const std::string text = read_header(file_);
  const int64_t data_offset = kLengthBytes + std::ssize(text);
  const Json header = Json::parse(text, file_.path().string() + ": the header");
  for (const auto& [name, entry] : header.members()) {
    if (name != "__metadata__") tensors_[name] = parse_entry(file_, name, entry, data_offset);
  }
  for (const auto& note : header["__metadata__"].members()) note.second.text();
  check_layout(file_, tensors_, data_offset);
}

void SafetensorsFile::require_readable(const StoredTensor& tensor) const {
  if (tensor.dtype == "F32" || tensor.dtype == "F16" || tensor.dtype == "BF16") return;
  file_.reject(fmt::format("{} has the type {}, but must be F32, F16 or BF16",
                           in_quotes(tensor.name), in_quotes(tensor.dtype)));
}

void SafetensorsFile::read(const StoredTensor& tensor, std::span<float> values) const {
  require_readable(tensor);
  if (std::ssize(values) != tensor.shape.elements()) {
    file_.reject(fmt::format("{} is {}, so it does not hold {} values", in_quotes(tensor.name),
                             to_string(tensor.shape), values.size()));
  }
  if (tensor.dtype == "F32") {
    file_.read(tensor.offset, std::as_writable_bytes(values));
  } else if (tensor.dtype == "F16") {
    read_halves<f16_to_float>(file_, tensor.offset, values);
  } else {
    read_halves<bf16_to_float>(file_, tensor.offset, values);
  }
}

}  // namespace tenscope::detail
