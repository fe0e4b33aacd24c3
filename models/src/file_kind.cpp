#include "file_kind.hpp"

#include <algorithm>

namespace tenscope::detail {
namespace {

using namespace std::string_view_literals;

/// A file is of this kind if it starts with `prefix` and has `tag` at `tag_offset`.
struct MagicBytes {
  std::string_view kind;
  std::string_view prefix;
  std::string_view tag = {};
  size_t tag_offset = 0;
};

constexpr MagicBytes kSignatures[] = {
    {"a JPEG image", kJpegSignature},
    {"a PNG image", kPngSignature},
    {"a WebP image", "RIFF", "WEBP", 8},
    {"a GIF image", "GIF8", "a", 5},
    {"a BMP image", "BM", "\0\0\0"sv, 15},
    {"a TIFF image", "II*\0"sv},
    {"a TIFF image", "MM\0*"sv},
    {"a JPEG XL image", "\xff\x0a"},
    {"a JPEG XL image", "\0\0\0\x0cJXL "sv},
    {"a JPEG 2000 image", "\0\0\0\x0cjP  "sv},
    {"an AVIF image", "", "ftypavi", 4},
    {"a HEIC image", "", "ftyphe", 4},
    {"a HEIC or AVIF image", "", "ftypmif1", 4},
    {"a PDF document", "%PDF-"},
    {"a GGUF file", "GGUF"},
    {"an HDF5 file", "\x89HDF"},
    {"a NumPy array", "\x93NUMPY"},
    {"a gzip archive", "\x1f\x8b\x08"},
};

bool matches(std::string_view head, const MagicBytes& signature) {
  return head.starts_with(signature.prefix) && head.size() >= signature.tag_offset &&
         head.substr(signature.tag_offset).starts_with(signature.tag);
}

/// In lower case, without a byte-order mark or leading white space.
std::string as_plain_text(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  std::string text(head);
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

std::optional<std::string> recognise_text(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (text.starts_with("version https://git-lfs.")) {
    return "a Git LFS pointer (run \"git lfs pull\" to get the real file)";
  }
  if (!text.starts_with('<')) return std::nullopt;
  if (has("<!doctype html") || has("<html") || has("<head") || has("<body")) {
    return "a web page (download the file itself, not the page that shows it)";
  }
  if (has("<svg")) return "an SVG drawing";
  if (text.starts_with("<?xml")) return "an XML document";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> recognise_file(std::string_view head) {
  if (head.empty()) return "empty";
  for (const MagicBytes& signature : kSignatures) {
    if (matches(head, signature)) return std::string(signature.kind);
  }
  if (head.starts_with("PK\x03\x04")) {
    // torch.save writes its pickle as the first member.
    const bool is_torch = head.find("data.pkl") != std::string_view::npos;
    return is_torch ? "a PyTorch pickle (.pth)" : "a zip archive";
  }
  // The PROTO opcode, then a protocol from 2 to 5.
  if (head.size() >= 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return "a Python pickle (.pth)";
  }
  return recognise_text(as_plain_text(head));
}

}  // namespace tenscope::detail
