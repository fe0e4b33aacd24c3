// The parts of the text report.
#pragma once

#include <span>

#include "report/page.hpp"
#include "tenscope/report.hpp"

namespace tenscope::detail {

/// A row for each result. `standings` are those of a verdict, or none.
void print_summary(Page& page, const Report& report, const std::vector<std::string>& standings);

/// The model's size, latency, memory, and how the traced runs went.
void print_figures(Page& page, const Result& result);
/// The table that `options` asks for, then scopes, events, and the blocks at the peak.
void print_breakdown(Page& page, const Result& result, const TextOptions& options);
/// Bottlenecks, findings, leaks and suggestions.
void print_analysis(Page& page, const Result& result);
void print_predictions(Page& page, const Result& result);

/// "memory bandwidth"
std::string bottleneck_name(const Bottleneck& bottleneck);
/// "images/s" or "samples/s"
std::string sample_unit(std::span<const Result> results);
/// "resnet.cpp:41", or empty.
std::string short_place(const std::string& file, int line);

}  // namespace tenscope::detail
