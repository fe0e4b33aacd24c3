// A kernel after parsing.
#pragma once

#include <list>
#include <map>
#include <string>

#include "statement.hpp"

namespace tenscope::testing::ptx {

/// `.const` memory is read-only global memory here.
enum class Space : uint8_t { global, shared, local, param, generic };

/// Where every `.extern .shared` array starts, past all static ones.
inline constexpr uint64_t kDynamicSharedAddress = 0x100010;

/// The first registers of every kernel.
enum SpecialRegister : uint8_t { kTid, kNtid, kCtaid, kNctaid, kLaneid, kSink, kSpecialRegisters };

struct Variable {
  Space space = Space::global;
  uint64_t address = 0;
  uint64_t bytes = 0;
};

struct Instruction {
  enum Flow : uint8_t { next, branch, barrier, exit };
  Flow flow = next;
  Action action;
  /// The predicate of `@p`, or of `@!p`.
  std::optional<Operand> guard;
  bool guard_negated = false;
  /// The lanes that have to arrive before any goes on.
  std::optional<Operand> members;
  /// Where a branch leads: to the first, or to the one that `selector` picks.
  std::vector<int> targets;
  std::optional<Operand> selector;
  int line = 0;
  std::string opcode;
};

struct Program {
  std::vector<Instruction> code;
  int registers = kSpecialRegisters;
  int most_threads = 1024;
  std::vector<Variable> variables;
  /// A line for each instruction that could not be decoded.
  std::string unknown;
  /// What operands and global variables point to.
  std::map<uint64_t, Lanes> constants;
  std::list<std::vector<std::byte>> tables;
};

}  // namespace tenscope::testing::ptx
