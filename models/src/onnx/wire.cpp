#include "onnx/wire.hpp"

#include <algorithm>
#include <bit>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "onnx/errors.hpp"

namespace tenscope::detail::onnx {

std::string_view FileWindow::bytes(Extent extent) {
  constexpr int64_t kReadAheadBytes = 8192;
  if (extent.begin < begin_ || extent.end > begin_ + std::ssize(buffer_)) {
    begin_ = extent.begin;
    buffer_.resize(std::max(extent.size(), std::min(kReadAheadBytes, file_.size() - begin_)));
    file_.read(begin_, std::as_writable_bytes(std::span(buffer_)));
  }
  return std::string_view(buffer_).substr(extent.begin - begin_, extent.size());
}

void FileWindow::keep(int64_t count) {
  constexpr int64_t kMostItems = 4'000'000;
  kept_ += count;
  if (kept_ > kMostItems) {
    refuse("the graph is too large: it has over {} nodes, names and attribute values", kMostItems);
  }
}

bool Message::next() {
  constexpr int64_t kMostHeaderBytes = int64_t{2} * protozero::max_varint_length;
  const int64_t start = value_.end;
  if (start == whole_.end) return false;
  const std::string_view head =
      window_->bytes({start, std::min(start + kMostHeaderBytes, whole_.end)});
  protozero::pbf_reader reader(head.data(), head.size());
  const char* rest = nullptr;
  uint64_t length = 0;
  try {
    reader.next();
    field_ = reader.tag();
    switch (reader.wire_type()) {
      case protozero::pbf_wire_type::varint:
        encoding_ = Encoding::varint;
        number_ = reader.get_uint64();
        break;
      case protozero::pbf_wire_type::fixed32:
        encoding_ = Encoding::fixed32;
        number_ = reader.get_fixed32();
        break;
      case protozero::pbf_wire_type::fixed64:
        encoding_ = Encoding::fixed64;
        number_ = reader.get_fixed64();
        break;
      default:
        encoding_ = Encoding::bytes;
    }
    rest = reader.data().data();
    if (encoding_ == Encoding::bytes) {
      length = protozero::decode_varint(&rest, head.data() + head.size());
    }
  } catch (const protozero::exception&) {
    corrupt("a malformed field");
  }
  value_.begin = start + (rest - head.data());
  if (std::cmp_greater(length, whole_.end - value_.begin)) {
    corrupt(whole_.end == window_->file().size() ? "a field that runs past the end of the file"
                                                 : "a field that is longer than its message");
  }
  value_.end = value_.begin + static_cast<int64_t>(length);
  return true;
}

int64_t Message::integer() const {
  require(Encoding::varint);
  return static_cast<int64_t>(number_);
}

float Message::real() const {
  require(Encoding::fixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(number_));
}

std::string Message::text() const {
  constexpr int64_t kMostTextBytes = 1 << 20;
  if (payload().size() > kMostTextBytes) corrupt("a name of over a megabyte");
  return std::string(window_->bytes(payload()));
}

Extent Message::payload() const {
  require(Encoding::bytes);
  return value_;
}

void Message::integers(FunctionRef<void(int64_t)> visit) const {
  if (encoding_ != Encoding::bytes) return visit(integer());
  for (int64_t at = value_.begin; at < value_.end;) {
    const std::string_view bytes =
        window_->bytes({at, std::min(at + protozero::max_varint_length, value_.end)});
    const char* rest = bytes.data();
    try {
      visit(static_cast<int64_t>(protozero::decode_varint(&rest, rest + bytes.size())));
    } catch (const protozero::exception&) {
      corrupt("a malformed list of integers");
    }
    at += rest - bytes.data();
  }
}

template <class Real>
void Message::packed(FunctionRef<void(Real)> visit) const {
  constexpr int64_t kBytes = sizeof(Real);
  if (payload().size() % kBytes != 0) corrupt("a malformed list of floats");
  for (int64_t at = value_.begin; at < value_.end; at += kBytes) {
    visit(*protozero::const_fixed_iterator<Real>(window_->bytes({at, at + kBytes}).data()));
  }
}

void Message::reals(FunctionRef<void(float)> visit) const {
  encoding_ == Encoding::bytes ? packed(visit) : visit(real());
}

void Message::doubles(FunctionRef<void(double)> visit) const {
  encoding_ == Encoding::fixed64 ? visit(std::bit_cast<double>(number_)) : packed(visit);
}

void Message::require(Encoding encoding) const {
  if (encoding_ != encoding) corrupt("a field of the wrong type");
}

void Message::corrupt(std::string_view problem) const {
  refuse("is corrupt, cut short or not an ONNX model: it has {} near byte {}", problem,
         value_.begin);
}

std::pair<std::string, std::string> read_entry(Message message) {
  std::pair<std::string, std::string> entry;
  while (message.next()) {
    if (message.field() == 1) entry.first = message.text();
    if (message.field() == 2) entry.second = message.text();
  }
  return entry;
}

}  // namespace tenscope::detail::onnx
