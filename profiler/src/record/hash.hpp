// Hashes for the tables that every event looks up. They are quick, not strong.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace tenscope::detail {

/// Tables index by the low bits, so the product's high half is folded into them.
inline uint64_t mix(uint64_t hash, uint64_t value) {
  const uint64_t product = (hash ^ value) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 32);
}

inline uint64_t mix(uint64_t hash, const void* pointer) {
  return mix(hash, reinterpret_cast<uintptr_t>(pointer));
}

template <class Word>
Word word_at(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// A text of under eight bytes as one number, which differs between texts of the same length.
inline uint64_t short_text_word(std::string_view text) {
  const size_t size = text.size();
  if (size >= 4) {
    return uint64_t{word_at<uint32_t>(text.data())} << 32 |
           word_at<uint32_t>(text.data() + size - 4);
  }
  if (size == 0) return 0;
  const auto byte = [&](size_t i) { return uint64_t{static_cast<uint8_t>(text[i])}; };
  return byte(0) << 16 | byte(size / 2) << 8 | byte(size - 1);
}

inline uint64_t mix_text(uint64_t hash, std::string_view text) {
  if (text.size() < 8) return mix(hash + text.size(), short_text_word(text));
  for (size_t i = 0; i + 8 < text.size(); i += 8) hash = mix(hash, word_at<uint64_t>(&text[i]));
  return mix(hash + text.size(), word_at<uint64_t>(&text[text.size() - 8]));
}

/// Equality without a call to memcmp, which costs more than comparing a name does.
inline bool same_text(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  if (a.size() < 8) return short_text_word(a) == short_text_word(b);
  for (size_t i = 0; i + 8 < a.size(); i += 8) {
    if (word_at<uint64_t>(&a[i]) != word_at<uint64_t>(&b[i])) return false;
  }
  return word_at<uint64_t>(&a[a.size() - 8]) == word_at<uint64_t>(&b[b.size() - 8]);
}

}  // namespace tenscope::detail
