// Protobuf messages, read in place from a file, so that a model's weights are stepped over.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tenscope/detail/function_ref.hpp"
#include "tenscope/detail/input_file.hpp"

namespace tenscope::detail::onnx {

/// Bytes [begin, end) of a file.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t size() const { return end - begin; }
};

/// A buffer that moves over a file.
class FileWindow {
 public:
  explicit FileWindow(const InputFile& file) : file_(file) {}

  /// Valid until the next call.
  std::string_view bytes(Extent extent);
  /// Notes that `count` more items are kept in memory. Each takes many times its bytes in the file,
  /// so their number is limited.
  void keep(int64_t count = 1);
  const InputFile& file() const { return file_; }

 private:
  const InputFile& file_;
  std::string buffer_;
  int64_t begin_ = 0;
  int64_t kept_ = 0;
};

/// A cursor over the fields of one message. Every accessor checks the field's wire type.
class Message {
 public:
  Message(FileWindow& window, Extent extent) : window_(&window), whole_(extent) {}

  /// Moves to the next field. False at the end.
  bool next();
  uint32_t field() const { return field_; }

  int64_t integer() const;
  float real() const;
  std::string text() const;
  Message message() const { return {*window_, payload()}; }
  Extent payload() const;
  /// The values of a repeated field, packed or not.
  void integers(FunctionRef<void(int64_t)> visit) const;
  void reals(FunctionRef<void(float)> visit) const;
  void doubles(FunctionRef<void(double)> visit) const;

  Extent extent() const { return whole_; }
  FileWindow& window() const { return *window_; }

 private:
  enum class Encoding : uint8_t { varint, fixed32, fixed64, bytes };
  template <class Real>
  void packed(FunctionRef<void(Real)> visit) const;
  void require(Encoding encoding) const;
  [[noreturn]] void corrupt(std::string_view problem) const;

  FileWindow* window_;
  Extent whole_;
  /// Of the current field's value.
  Extent value_{whole_.begin, whole_.begin};
  uint32_t field_ = 0;
  Encoding encoding_ = Encoding::varint;
  uint64_t number_ = 0;
};

/// The key and the value of a StringStringEntryProto.
std::pair<std::string, std::string> read_entry(Message message);

}  // namespace tenscope::detail::onnx
