// The values of flags. Each function throws `InvalidInput` that names the flag.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/model.hpp"

namespace tenscope::cli {

/// The items of "a, b,c", without the spaces around them.
std::vector<std::string> parse_list(std::string_view flag, std::string_view text);
/// Defined for `int` and `int64_t`, in decimal, and for `double`.
template <class Number>
Number parse_number(std::string_view flag, std::string_view text);
/// An item of a list of whole numbers.
template <class Number>
Number parse_listed_number(std::string_view flag, std::string_view text);
/// With "~" or "~user" at its start replaced, as a shell does only at the start of a word.
std::string parse_path(const std::string& text);
/// "224" or "224x320"
Size2d parse_size(std::string_view flag, std::string_view text);
/// By the name of an input or a free dimension, the shapes or sizes to sweep over.
using ShapeLists = std::map<std::string, std::vector<Shape>>;
/// "input_ids=1x128", "length=32,128" or "past=0,512,length=1"
ShapeLists parse_shape_lists(std::string_view flag, std::string_view text);
/// Every combination of the sizes. The shapes of whole inputs go together, the first with the
/// first.
std::vector<NamedShapes> shape_sets_of(const ShapeLists& lists);
/// "40" or "40/s"
double parse_rate(std::string_view flag, std::string_view text);
/// "512MiB", "1.5 GB" or a count of bytes. K, M, G and T alone are powers of 1024.
int64_t parse_bytes(std::string_view flag, std::string_view text);
/// "0.875" or "1/255"
double parse_ratio(std::string_view flag, std::string_view text);
/// Three numbers, or one for all channels.
std::array<float, 3> parse_channels(std::string_view flag, std::string_view text);
Preprocessing::Filter parse_filter(std::string_view flag, std::string_view text);
/// "99", "p99", "99.9%" or "0.99"
double parse_percentile(std::string_view flag, std::string_view text);
/// Whether `text` is a bare number above 0 and below 1.
bool is_fraction(std::string_view text);

std::string lowercase(std::string text);

}  // namespace tenscope::cli
