#include "memory.hpp"

#include <algorithm>
#include <utility>

namespace tenscope::testing::ptx {

Memory::Memory(const Program& program, const Launch& launch)
    : parameter_(launch.parameter.begin(), launch.parameter.end()) {
  const auto size_of = [&](const Variable& variable) -> uint64_t {
    if (variable.space == Space::local) return variable.bytes * launch.threads_per_block;
    return variable.bytes;
  };
  const auto total_in = [&](Space space) {
    uint64_t bytes = 0;
    for (const Variable& variable : program.variables) {
      if (variable.space == space) bytes += size_of(variable);
    }
    return bytes;
  };
  if (total_in(Space::param) != parameter_.size()) throw Fault("its parameter has another size");
  shared_.resize(launch.dynamic_shared_bytes + total_in(Space::shared));
  local_.resize(total_in(Space::local));
  races = RaceDetector(shared_.size());

  std::byte* free_shared = shared_.data() + launch.dynamic_shared_bytes;
  std::byte* free_local = local_.data();
  for (const Variable& variable : program.variables) {
    Region& region = regions_.emplace_back(Region{variable});
    region.writable = variable.space == Space::shared || variable.space == Space::local;
    if (variable.space == Space::global) {
      region.data = reinterpret_cast<std::byte*>(variable.address);
    } else if (variable.space == Space::param) {
      region.data = parameter_.data();
    } else if (variable.space == Space::local) {
      region.data = std::exchange(free_local, free_local + size_of(variable));
      region.thread_stride = variable.bytes;
    } else if (variable.bytes > 0) {
      region.data = std::exchange(free_shared, free_shared + variable.bytes);
    } else {
      region.data = shared_.data();
      region.bytes = launch.dynamic_shared_bytes;
    }
  }
  for (const Buffer& buffer : launch.buffers) {
    const auto address = reinterpret_cast<uintptr_t>(buffer.data);
    regions_.push_back({{Space::global, address, static_cast<uint64_t>(buffer.bytes)},
                        reinterpret_cast<std::byte*>(address),
                        buffer.writable});
  }
  last_ = regions_.data();
}

void Memory::start_block() {
  // In each floating-point type, a run of these bytes is a NaN.
  std::ranges::fill(shared_, std::byte{0xff});
  std::ranges::fill(local_, std::byte{0xff});
  races.start_block();
}

Space Memory::space_of(uint64_t generic_address) {
  for (const Space space : {Space::shared, Space::local, Space::param}) {
    if (generic_address >> 56 == window_of(space) >> 56) return space;
  }
  return Space::global;
}

void Memory::report_misaligned(uint64_t address, uint64_t bytes) {
  throw Fault("misaligned: an access of " + std::to_string(bytes) + " bytes is off by " +
              std::to_string(address % bytes));
}

const Memory::Region& Memory::find(Space space, uint64_t address, uint64_t bytes,
                                   bool writes) const {
  const auto distance_to = [&](const Region* region) {
    const uint64_t end = region->address + region->bytes;
    return address < region->address ? region->address - address : std::max(address, end) - end;
  };
  const Region* nearest = nullptr;
  for (const Region& region : regions_) {
    if (region.holds(space, address, bytes, writes)) return region;
    if (region.space != space) continue;
    if (nearest == nullptr || distance_to(&region) < distance_to(nearest)) nearest = &region;
  }
  constexpr std::array kSpaceNames = {"global", "shared", "local", "parameter"};
  std::string text = std::string(writes ? "a write" : "a read") + " of " + std::to_string(bytes) +
                     " bytes of " + kSpaceNames.at(static_cast<int>(space)) + " memory";
  if (nearest != nullptr) {
    text += ", at offset " + std::to_string(static_cast<int64_t>(address - nearest->address)) +
            " of " + std::to_string(nearest->bytes) + (nearest->writable ? "" : " read-only") +
            " bytes";
  }
  throw Fault("out of bounds: " + text);
}

}  // namespace tenscope::testing::ptx
