// The pages in html/, each with its data inside it as JSON. A page's script draws everything.
#pragma once

#include <string>
#include <string_view>

#include "report/page.hpp"

namespace tenscope::detail {

std::string report_page(std::string_view json);
std::string comparison_page(std::string_view json);

/// The style sheet's name for it.
std::string_view tone_class(Tone tone);

/// Its text is a JSON array with an object for each heading, paragraph, item and table.
class BlockPage : public Page {
 public:
  void heading(std::string_view text, Tone tone) override { add("heading", "", text, tone); }
  void fold(std::string_view title) override { add("heading", "", title); }
  void paragraph(std::string_view lead, std::string_view text) override { add("item", lead, text); }
  void item(std::string_view text) override { add("item", "", text); }
  void labelled(std::string_view label, std::string_view text) override {
    add("item", label, text);
  }
  void listing(const Listing& listing) override {
    add("item", listing.label, join(listing.pieces, " "));
  }
  std::string text() const override { return "[" + join(blocks_, ",") + "]"; }

 private:
  void add(std::string_view kind, std::string_view label, std::string_view text,
           Tone tone = Tone::plain);
  void add_table(const Table& table, int indent) override;

  std::vector<std::string> blocks_;
};

}  // namespace tenscope::detail
