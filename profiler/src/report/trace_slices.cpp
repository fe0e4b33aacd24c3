#include "report/trace_slices.hpp"

#include <algorithm>
#include <map>

namespace tenscope::detail {
namespace {

class Slicer {
 public:
  explicit Slicer(const Trace& trace) : trace_(trace), lanes_of_track_(trace.tracks.size()) {
    for (const Site& site : trace.sites) layers_of_site_.push_back(layers_along(site.layer));
    sliced_.slices.reserve(trace.events.size());
  }

  void add(const TraceEvent& event) {
    const Site& site = trace_.sites[event.site];
    if (site.type == SiteType::counter) return;
    const uint32_t lane = lane_for(event);
    if (site.type != SiteType::instant) {
      update_layers(event, lane);
      states_[lane].open.push_back(&event);
    }
    sliced_.slices.push_back({&event, 0, lane, event.start_ns, event.end_ns});
  }

  SlicedTrace take() { return std::move(sliced_); }

 private:
  struct LaneState {
    std::vector<const TraceEvent*> open;  // outermost first
    std::vector<size_t> open_layers;      // indices of slices, outermost first
    const TraceEvent* around_layers = nullptr;
    int32_t step = -1;
  };

  /// "a.b" gives the numbers of "a" and "a.b".
  std::vector<uint32_t> layers_along(const std::string& path) {
    std::vector<uint32_t> layers;
    for (size_t end = 0; end < path.size();) {
      end = std::min(path.find('.', end + 1), path.size());
      const auto [entry, is_new] = numbers_.try_emplace(path.substr(0, end), numbers_.size());
      if (is_new) sliced_.layers.push_back(entry->first);
      layers.push_back(entry->second);
    }
    return layers;
  }

  uint32_t lane_for(const TraceEvent& event) {
    std::vector<uint32_t>& lanes = lanes_of_track_[event.track];
    for (const uint32_t lane : lanes) {
      auto& open = states_[lane].open;
      while (!open.empty() && open.back()->end_ns <= event.start_ns) open.pop_back();
      if (open.empty() || event.end_ns <= open.back()->end_ns) return lane;
    }
    sliced_.lanes.push_back({trace_.tracks[event.track], static_cast<int>(lanes.size())});
    states_.emplace_back();
    return lanes.emplace_back(states_.size() - 1);
  }

  /// A layer ends where a scope starts or ends, and where a model starts over.
  void update_layers(const TraceEvent& event, uint32_t lane) {
    LaneState& state = states_[lane];
    const int32_t step = trace_.sites[event.site].step;
    const TraceEvent* around = state.open.empty() ? nullptr : state.open.back();
    if (around != state.around_layers || (step >= 0 && step <= state.step)) {
      state.open_layers.clear();
    }
    state.around_layers = around;
    state.step = step;

    const std::vector<uint32_t>& layers = layers_of_site_[event.site];
    std::vector<Slice>& slices = sliced_.slices;
    for (size_t depth = 0; depth < layers.size(); ++depth) {
      if (depth < state.open_layers.size() &&
          slices[state.open_layers[depth]].layer == layers[depth]) {
        slices[state.open_layers[depth]].end_ns = event.end_ns;
        continue;
      }
      state.open_layers.resize(depth);
      state.open_layers.push_back(slices.size());
      slices.push_back({nullptr, layers[depth], lane, event.start_ns, event.end_ns});
    }
    state.open_layers.resize(layers.size());
  }

  const Trace& trace_;
  SlicedTrace sliced_;
  std::map<std::string, uint32_t> numbers_;
  std::vector<std::vector<uint32_t>> layers_of_site_, lanes_of_track_;
  std::vector<LaneState> states_;
};

}  // namespace

SlicedTrace slice(const Trace& trace) {
  Slicer slicer(trace);
  for (const TraceEvent& event : trace.events) slicer.add(event);
  return slicer.take();
}

}  // namespace tenscope::detail
