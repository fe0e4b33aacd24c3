// What the runtime reports.
#include "tenscope/detail/recording.hpp"

#include "record/recorder.hpp"
#include "tenscope/detail/shared_sites.hpp"

namespace tenscope::detail {

std::shared_ptr<Recorder> retain(Recorder& recorder) { return recorder.shared_from_this(); }

int64_t now_ns(const Recorder& recorder) noexcept { return recorder.now_ns(); }

void hold_site(Recorder& recorder, const OpSite& site) { recorder.log().op_node(site, -1); }

void record_op(Recorder& recorder, const OpSite& site, const OpInterval& interval) {
  if (!recorder.config().track_layers) return;
  ThreadLog& log = recorder.log();
  Node& node = log.op_node(site, interval.stream);
  const int64_t duration_ns = interval.end_ns - interval.start_ns;
  if (log.current_scope != nullptr && interval.stream < 0) {
    log.current_scope->child_ns += duration_ns;
  }
  // A step that works in place brings no block alive. A GPU's steps arrive too late to ask.
  if (node.live_bytes.get() == 0 && interval.stream < 0) [[unlikely]] {
    node.live_bytes.set(recorder.memory().live_bytes(-1));
  }
  log.record({&node, interval.start_ns, interval.end_ns});
}

void record_block_alive(Recorder& recorder, const MemoryBlock& block) {
  if (recorder.config().track_memory) record_block_alive(recorder, block, recorder.now_ns());
}

void record_block_alive(Recorder& recorder, const MemoryBlock& block, int64_t at_ns) {
  if (!recorder.config().track_memory) return;
  ThreadLog& log = recorder.log();
  Node* node = block.origin != nullptr ? &log.op_node(*block.origin, -1) : log.current_scope;
  const int64_t live_bytes =
      recorder.memory().add(block, node != nullptr ? node->site : nullptr, at_ns);
  if (node == nullptr) return;
  node->allocated_bytes.add(block.bytes);
  if (live_bytes > node->live_bytes.get()) node->live_bytes.set(live_bytes);
}

void record_block_dead(Recorder& recorder, const void* address, int32_t device) noexcept {
  if (recorder.config().track_memory)
    record_block_dead(recorder, address, device, recorder.now_ns());
}

void record_block_dead(Recorder& recorder, const void* address, int32_t device,
                       int64_t at_ns) noexcept {
  if (recorder.config().track_memory) recorder.memory().remove(address, device, false, at_ns);
}

void record_reserved(Recorder& recorder, int64_t change_bytes, int32_t device) noexcept {
  if (!recorder.config().track_memory) return;
  try {
    recorder.memory().change_reserved(change_bytes, device, recorder.now_ns());
  } catch (const std::bad_alloc&) {
    recorder.report_misuse("Memory ran out, and reserved bytes were not recorded in full.");
  }
}

}  // namespace tenscope::detail
