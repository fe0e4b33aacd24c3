// An instruction as it is written, from which a decoder makes the action that executes it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace tenscope::testing::ptx {

inline constexpr int kWarpSize = 32;

/// A register in each thread of a warp. Bits beyond its declared width are zero.
using Lanes = std::array<uint64_t, kWarpSize>;
using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

constexpr uint64_t low_bits(uint64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

struct Type {
  enum Kind : uint8_t { unsigned_integer, signed_integer, ieee_float, brain_float };
  Kind kind = unsigned_integer;
  int bits = 0;
  /// Two 16-bit floats in one register.
  bool paired = false;

  /// From a name such as `s32`.
  static std::optional<Type> named(std::string_view name);

  bool is_float() const { return kind >= ieee_float; }
  int register_bits() const { return paired ? 2 * bits : bits; }
  uint64_t sign_bit() const { return kind == signed_integer ? uint64_t{1} << (bits - 1) : 0; }
  /// A key that compares, unsigned, as the integer in `value` does.
  uint64_t ordered(uint64_t value) const { return (value & low_bits(bits)) ^ sign_bit(); }
  /// The integer in `value`, extended to 64 bits.
  uint64_t extended(uint64_t value) const { return ordered(value) - sign_bit(); }
};

/// A register, or a constant. A variable's name is the constant that is its address.
struct Operand {
  const Lanes* constant = nullptr;
  int index = 0;
  int bits = 64;
};

/// What stands between two commas: `a`, `{a, b}`, `d|p` or `[a+offset]`.
struct Argument {
  std::vector<Operand> operands;
  int64_t offset = 0;
};

/// `name.modifier.modifier argument, argument`. A decoder takes the modifiers that it implements,
/// and any that is left over makes the instruction unknown.
struct Statement {
  std::string_view name;
  std::vector<std::string_view> modifiers;
  std::vector<Argument> arguments;

  bool take(std::string_view modifier);
  /// Takes one of `choices`, and gives its position among them or -1.
  int take_one_of(std::initializer_list<std::string_view> choices);
  /// Takes the first type. Throws if there is none.
  Type take_type();
  bool has_float_type() const;
  /// Throws unless the argument is one operand.
  Operand operand(size_t position) const;
  /// Throws unless the argument has `count` operands.
  const std::vector<Operand>& operands(size_t position, size_t count) const;
};

class Warp;
using Action = std::function<void(Warp&)>;

// Each gives no action, and takes nothing, if the instruction is not of its family.
Action decode_integer(Statement& statement);
Action decode_float(Statement& statement);
Action decode_memory_access(Statement& statement);
Action decode_collective(Statement& statement);
Action decode_tensor_core(Statement& statement);

}  // namespace tenscope::testing::ptx
