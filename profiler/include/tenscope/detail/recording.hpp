// How the runtime reports to the profiler. Dispatch and the allocators are the only callers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <string_view>

namespace tenscope::detail {

/// What a session has recorded, and where more goes.
class Recorder;

/// The recorder that this thread reports to, or null when nothing is being recorded.
Recorder* active_recorder() noexcept;

/// Keeps a recorder alive, so that memory freed later or elsewhere is credited to it.
std::shared_ptr<Recorder> retain(Recorder& recorder);

/// The hook for a thread pool: read `active_recorder()` where work is handed out, and hold one of
/// these around each task. Null records nothing. The recorder must outlive it.
class RecorderBinding {
 public:
  explicit RecorderBinding(Recorder* recorder) noexcept;
  RecorderBinding(const RecorderBinding&) = delete;
  RecorderBinding& operator=(const RecorderBinding&) = delete;
  ~RecorderBinding();

 private:
  Recorder* previous_;
  bool was_muted_;
};

/// The recorder's clock.
int64_t now_ns(const Recorder& recorder) noexcept;

/// An op that a fused step took in.
struct AbsorbedOp {
  std::string_view kind;
  std::string_view layer;
};

/// One step, as dispatch describes it. The views need to live only for the call that takes them.
struct OpDescription {
  std::string_view kind;    ///< "conv2d"
  std::string_view layer;   ///< "layer1.0.conv1"; empty outside any layer
  std::string_view kernel;  ///< "winograd_f4"
  std::span<const AbsorbedOp> absorbed;
  std::span<const std::span<const int64_t>> input_shapes;
  std::span<const int64_t> output_shape;
  int64_t flops = 0;           ///< twice the multiply-adds of the matrix ops in the step
  int64_t executed_flops = 0;  ///< what the kernel really does, element-wise work included
  int64_t bytes = 0;           ///< inputs read once, plus the output written once
  std::source_location where;
  /// The step's position in a model's run, which keeps repeated ops apart; -1 outside a run.
  int32_t step = -1;
  /// These three are as in `OpStats`.
  std::string_view precision;
  bool fusable = false;
  std::optional<int64_t> tuned_flops;
  /// What the step touches of each input that its kernel gets, and then of each output.
  std::span<const int64_t> operand_bytes = {};
  /// Of an imported model's node. The op is empty for any other step.
  std::string_view node = {}, node_op = {};
};

/// An interned `OpDescription`: equal descriptions give the same site, valid for the life of the
/// process and in every recorder. A plan interns its steps once; eager dispatch does so per call.
struct OpSite;
const OpSite& intern_op(const OpDescription& description);

/// When and where an op ran, on the recorder's clock.
struct OpInterval {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int32_t stream = -1;  ///< the GPU stream's number, or -1 for the calling thread
};

/// Records one call. A GPU's intervals arrive after the run, in the order of the steps.
void record_op(Recorder& recorder, const OpSite& site, const OpInterval& interval);

enum class MemoryUse : uint8_t { weights, activations, scratch, application };

struct MemoryBlock {
  const void* address = nullptr;
  int64_t bytes = 0;
  MemoryUse use = MemoryUse::activations;
  /// The step that needs the block. Its `live_bytes` is the total alive once its blocks are.
  const OpSite* origin = nullptr;
  enum class Source : uint8_t {
    system,  ///< the allocator had to ask the system
    cache,   ///< the allocator reused memory it held
    plan,    ///< a tensor came alive in a plan's arena, which is no allocation
  } source = Source::system;
  int32_t device = -1;  ///< the GPU's index, or -1 for host memory. Each has its own ledger.
};

/// Blocks may share an address, as the input and output of a step in place do: the oldest dies
/// first. The death of a block that was never recorded is ignored.
void record_block_alive(Recorder& recorder, const MemoryBlock& block);
void record_block_dead(Recorder& recorder, const void* address, int32_t device) noexcept;
/// The same, for a caller that has just read the recorder's clock.
void record_block_alive(Recorder& recorder, const MemoryBlock& block, int64_t at_ns);
void record_block_dead(Recorder& recorder, const void* address, int32_t device,
                       int64_t at_ns) noexcept;

/// An allocator took memory from the system (positive) or gave it back (negative).
void record_reserved(Recorder& recorder, int64_t change_bytes, int32_t device) noexcept;

}  // namespace tenscope::detail
