// Loads, stores, asynchronous copies, and conversions of addresses.
#include <algorithm>
#include <cstring>

#include "warp.hpp"

namespace tenscope::testing::ptx {
namespace {

Space take_space(Statement& statement) {
  if (statement.take("global") || statement.take("const")) return Space::global;
  if (statement.take("shared") || statement.take("shared::cta")) return Space::shared;
  if (statement.take("local")) return Space::local;
  return statement.take("param") ? Space::param : Space::generic;
}

// They change only the speed.
void drop_cache_hints(Statement& statement) {
  statement.take("nc");
  statement.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  std::erase_if(statement.modifiers, [](std::string_view modifier) {
    return modifier.starts_with("L1::") || modifier.starts_with("L2::");
  });
}

// An `ld` or `st` of up to four elements.
struct Transfer {
  Space space;
  Type type;
  std::vector<Operand> elements;
  Address address;

  template <class Element>
  void load(Warp& warp) const {
    const Lanes addresses = address.in(warp);
    const size_t count = elements.size();
    std::array<Lanes, 4> values;
    std::fill_n(values.begin(), count, Lanes{});
    warp.for_each_active([&](int lane) {
      const std::byte* data = warp.memory.locate(space, addresses[lane], count * sizeof(Element),
                                                 warp.thread(lane), false);
      for (size_t i = 0; i < count; ++i) {
        Element element;
        std::memcpy(&element, data + i * sizeof element, sizeof element);
        values[i][lane] = element;
      }
    });
    for (size_t i = 0; i < count; ++i) {
      if (type.kind == Type::signed_integer) {
        for (uint64_t& value : values[i]) value = type.extended(value);
      }
      warp.write(elements[i], values[i]);
    }
  }

  template <class Element>
  void store(Warp& warp) const {
    const Lanes addresses = address.in(warp);
    const size_t count = elements.size();
    warp.for_each_active([&](int lane) {
      std::byte* data = warp.memory.locate(space, addresses[lane], count * sizeof(Element),
                                           warp.thread(lane), true);
      for (size_t i = 0; i < count; ++i) {
        const auto element = static_cast<Element>(warp.read(elements[i])[lane]);
        std::memcpy(data + i * sizeof element, &element, sizeof element);
      }
    });
  }

  template <class Element>
  Action action(bool stores) const {
    if (stores) return [*this](Warp& warp) { store<Element>(warp); };
    return [*this](Warp& warp) { load<Element>(warp); };
  }
};

Action decode_transfer(Statement& s) {
  const bool stores = s.name == "st";
  drop_cache_hints(s);
  const size_t count = size_t{1} << (s.take_one_of({"v2", "v4"}) + 1);
  const Transfer transfer{take_space(s), s.take_type(), s.operands(stores ? 1 : 0, count),
                          Address(s, stores ? 0 : 1)};
  const int bits = transfer.type.register_bits();
  if (bits == 8) return transfer.action<uint8_t>(stores);
  if (bits == 16) return transfer.action<uint16_t>(stores);
  return bits == 32 ? transfer.action<uint32_t>(stores) : transfer.action<uint64_t>(stores);
}

Action decode_address_conversion(Statement& s) {
  const bool to_generic = !s.take("to");
  const uint64_t window = window_of(take_space(s));
  s.take_type();
  return [=, result = s.operand(0), source = Address(s, 1)](Warp& warp) {
    Lanes addresses = source.in(warp);
    for (uint64_t& address : addresses) address += to_generic ? window : -window;
    warp.write(result, addresses);
  };
}

// cp.async [to], [from], bytes {, source bytes | ignore the source}
Action decode_copy_start(Statement& s) {
  drop_cache_hints(s);
  if (!s.take("global") || take_space(s) != Space::shared) return {};
  const Operand size = s.operand(2);
  const Operand limit = s.arguments.size() > 3 ? s.operand(3) : size;
  return [=, destination = Address(s, 0), source = Address(s, 1)](Warp& warp) {
    const Lanes to = destination.in(warp);
    const Lanes from = source.in(warp);
    Memory& memory = warp.memory;
    warp.for_each_active([&](int lane) {
      const int thread = warp.thread(lane);
      const uint64_t bytes = warp.read(size)[lane];
      uint64_t source_bytes = warp.read(limit)[lane];
      if (limit.bits == 1) source_bytes = source_bytes != 0 ? 0 : bytes;
      if (source_bytes > bytes) throw Fault("the source is larger than the copy");
      PendingCopy copy{lane, warp.committed_groups[lane], nullptr, nullptr, source_bytes, bytes};
      Memory::require_aligned(to[lane], bytes);
      copy.to = memory.locate_bytes(Space::shared, to[lane], bytes, thread, true);
      if (source_bytes > 0) {
        Memory::require_aligned(from[lane], bytes);
        copy.from = memory.locate_bytes(Space::global, from[lane], source_bytes, thread, false);
      }
      memory.races.start_copy(memory.shared_offset(copy.to), bytes, thread);
      warp.copies.push_back(copy);
    });
  };
}

void commit_copies(Warp& warp) {
  warp.for_each_active([&](int lane) { ++warp.committed_groups[lane]; });
}

// Data lands as late as it may: only now, and only that of groups older than the newest `kept`.
void wait_for_copies(Warp& warp, int kept) {
  std::erase_if(warp.copies, [&](const PendingCopy& copy) {
    if (!warp.is_active(copy.lane) || copy.group >= warp.committed_groups[copy.lane] - kept) {
      return false;
    }
    std::fill_n(copy.to, copy.bytes, std::byte{0});
    std::copy_n(copy.from, copy.source_bytes, copy.to);
    warp.memory.races.finish_copy(warp.memory.shared_offset(copy.to), copy.bytes);
    return true;
  });
}

Action decode_copy(Statement& s) {
  if (s.take("commit_group")) return commit_copies;
  if (s.take("wait_group")) {
    return [kept = s.operand(0)](Warp& warp) {
      wait_for_copies(warp, static_cast<int>(warp.read(kept)[0]));
    };
  }
  if (!s.take("wait_all")) return decode_copy_start(s);
  return [](Warp& warp) {
    commit_copies(warp);
    wait_for_copies(warp, 0);
  };
}

}  // namespace

Action decode_memory_access(Statement& statement) {
  if (statement.name == "ld" || statement.name == "st") return decode_transfer(statement);
  if (statement.name == "cvta") return decode_address_conversion(statement);
  if (statement.name == "cp" && statement.take("async")) return decode_copy(statement);
  return {};
}

}  // namespace tenscope::testing::ptx
