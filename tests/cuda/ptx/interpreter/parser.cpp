// From PTX text to programs: declarations, scopes, labels and operands.
#include <cxxabi.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <unordered_map>

#include "program.hpp"
#include "ptx.hpp"
#include "tokens.hpp"

namespace tenscope::testing::ptx {
namespace {

std::string demangled(const std::string& name) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

struct Declaration {
  std::string name;
  Space space = Space::global;
  uint64_t alignment = 1;
  /// 0 for dynamic shared memory.
  uint64_t bytes = 0;
  std::vector<std::byte> initial;
};

std::optional<Space> space_named(std::string_view directive) {
  if (directive == ".global" || directive == ".const") return Space::global;
  if (directive == ".shared") return Space::shared;
  if (directive == ".local") return Space::local;
  if (directive == ".param") return Space::param;
  return {};
}

Type parse_type(Tokens& tokens) {
  const auto type =
      tokens.peek().starts_with('.') ? Type::named(tokens.peek().substr(1)) : std::nullopt;
  if (!type) tokens.fail("a type");
  tokens.next();
  return *type;
}

// .space [.align N] .type name[N] [= {values}]
Declaration parse_declaration(Tokens& tokens) {
  const auto space = space_named(tokens.peek());
  if (!space) tokens.fail("a known directive");
  tokens.next();
  const uint64_t alignment = tokens.accept(".align") ? tokens.number() : 1;
  const uint64_t size = parse_type(tokens).register_bits() / 8;
  Declaration variable{std::string(tokens.next()), *space, std::max(alignment, size), size, {}};
  if (tokens.accept("[")) {
    variable.bytes *= tokens.peek() == "]" ? 0 : tokens.number();
    tokens.expect("]");
  }
  if (!tokens.accept("=")) return variable;
  tokens.accept("{");
  do {
    const uint64_t value = tokens.number();
    for (uint64_t i = 0; i < size; ++i) variable.initial.push_back(std::byte(value >> 8 * i));
  } while (tokens.accept(","));
  tokens.accept("}");
  return variable;
}

class EntryParser {
 public:
  EntryParser(Tokens& tokens, const std::vector<Declaration>& file_variables)
      : tokens_(tokens), file_variables_(file_variables) {
    auto& names = scopes_.emplace_back().operands;
    for (const auto& [name, index] :
         {std::pair{"%tid", kTid}, {"%ntid", kNtid}, {"%ctaid", kCtaid}, {"%nctaid", kNctaid}}) {
      const std::string vector = name;
      names[vector + ".x"] = {nullptr, index};
      names[vector + ".y"] = names[vector + ".z"] = constant(name[1] == 'n' ? 1 : 0);
    }
    names["%laneid"] = {nullptr, kLaneid};
    names["_"] = {nullptr, kSink};
    names["WARP_SZ"] = constant(kWarpSize);
  }

  // (parameter) directives { body }
  std::shared_ptr<Program> parse() {
    tokens_.expect("(");
    place(parse_declaration(tokens_), scopes_.back());
    tokens_.expect(")");
    while (!tokens_.accept("{")) {
      if (tokens_.next() == ".maxntid") program_->most_threads = static_cast<int>(tokens_.number());
    }
    parse_scope();
    if (!scopes_.back().branches.empty()) tokens_.fail("the label of a branch");
    program_->code.emplace_back().flow = Instruction::exit;
    return program_;
  }

 private:
  struct Branch {
    size_t instruction, target;
    std::string_view label;
  };

  struct Scope {
    std::unordered_map<std::string, Operand> operands;
    std::unordered_map<std::string_view, int> labels;
    /// Those whose label has yet to be looked up.
    std::vector<Branch> branches;
  };

  Operand constant(uint64_t value) {
    Lanes& lanes = program_->constants[value];
    lanes.fill(value);
    return {&lanes};
  }

  // Variables lie far apart, and are no better aligned than they ask to be, so that neither an
  // overrun nor a forgotten `alignas` works by luck.
  Operand place(const Declaration& variable, Scope& scope) {
    constexpr uint64_t kGap = 4096;
    uint64_t address = kDynamicSharedAddress + -kDynamicSharedAddress % variable.alignment;
    if (variable.space == Space::global) {
      std::vector<std::byte>& table = program_->tables.emplace_back(variable.initial);
      table.resize(variable.bytes);
      address = reinterpret_cast<uintptr_t>(table.data());
    } else if (variable.bytes > 0) {
      address = free_address_ + variable.alignment;
      free_address_ = ((address + variable.bytes) / kGap + 2) * kGap;
    }
    program_->variables.push_back({variable.space, address, variable.bytes});
    return scope.operands[variable.name] = constant(address);
  }

  // Up to and including its closing brace.
  void parse_scope() {
    scopes_.emplace_back();
    while (!tokens_.accept("}")) {
      if (tokens_.accept("{")) {
        parse_scope();
      } else if (tokens_.accept(".reg")) {
        parse_registers();
      } else if (tokens_.accept(".pragma")) {
        tokens_.skip_past(";");
      } else if (tokens_.peek().starts_with('.')) {
        place(parse_declaration(tokens_), scopes_.back());
        tokens_.expect(";");
      } else if (!tokens_.accept(";")) {
        parse_label_or_instruction();
      }
    }
    const Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    for (const Branch& branch : scope.branches) {
      const auto label = scope.labels.find(branch.label);
      if (label == scope.labels.end()) {
        scopes_.back().branches.push_back(branch);
      } else {
        program_->code[branch.instruction].targets[branch.target] = label->second;
      }
    }
  }

  // .type name, name<count>;
  void parse_registers() {
    const int bits = parse_type(tokens_).register_bits();
    const auto declare = [&](const std::string& name) {
      scopes_.back().operands[name] = {nullptr, program_->registers++, bits};
    };
    do {
      const std::string name(tokens_.next());
      if (tokens_.accept("<")) {
        for (uint64_t i = tokens_.number(); i > 0; --i) declare(name + std::to_string(i - 1));
        tokens_.expect(">");
      } else {
        declare(name);
      }
    } while (tokens_.accept(","));
    tokens_.expect(";");
  }

  Operand parse_operand() {
    const std::string name(tokens_.peek());
    if (name.find_first_of("-0123456789") == 0) return constant(tokens_.number());
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->operands.find(name); found != scope->operands.end()) {
        tokens_.next();
        return found->second;
      }
    }
    const auto variable = std::ranges::find(file_variables_, name, &Declaration::name);
    if (variable == file_variables_.end()) tokens_.fail("a known operand");
    tokens_.next();
    return place(*variable, scopes_.front());
  }

  Argument parse_argument() {
    Argument argument;
    const bool is_address = tokens_.accept("[");
    const bool is_vector = tokens_.accept("{");
    do {
      argument.operands.push_back(parse_operand());
    } while (tokens_.accept(is_vector ? "," : "|"));
    if (tokens_.accept("+")) argument.offset = static_cast<int64_t>(tokens_.number());
    if (is_vector) tokens_.expect("}");
    if (is_address) tokens_.expect("]");
    return argument;
  }

  void parse_label_or_instruction() {
    Instruction instruction;
    instruction.line = tokens_.line();
    if (tokens_.accept("@")) {
      instruction.guard_negated = tokens_.accept("!");
      instruction.guard = parse_operand();
    }
    const std::string_view word = tokens_.next();
    if (tokens_.accept(":")) return parse_label(word);
    instruction.opcode = word;
    try {
      parse_instruction(word, instruction);
    } catch (const Fault& fault) {
      program_->unknown += "\n  " + instruction.opcode + " in line " +
                           std::to_string(instruction.line) + ": " + fault.what();
    }
    tokens_.skip_past(";");
    program_->code.push_back(std::move(instruction));
  }

  void parse_label(std::string_view label) {
    if (!tokens_.accept(".branchtargets")) {
      scopes_.back().labels[label] = static_cast<int>(program_->code.size());
      return;
    }
    std::vector<std::string_view>& table = jump_tables_[label] = {};
    do {
      table.push_back(tokens_.next());
    } while (tokens_.accept(","));
  }

  void parse_branch(bool is_indexed, Instruction& instruction) {
    instruction.flow = Instruction::branch;
    if (is_indexed) {
      instruction.selector = parse_operand();
      tokens_.expect(",");
    }
    const std::string_view name = tokens_.next();
    for (const std::string_view label : is_indexed ? jump_tables_[name] : std::vector{name}) {
      scopes_.back().branches.push_back({program_->code.size(), instruction.targets.size(), label});
      instruction.targets.push_back(0);
    }
  }

  void parse_instruction(std::string_view opcode, Instruction& instruction) {
    Statement statement;
    statement.name = opcode.substr(0, opcode.find('.'));
    for (size_t dot = statement.name.size(); dot < opcode.size();) {
      const size_t first = dot + 1;
      dot = opcode.find('.', first);
      statement.modifiers.push_back(opcode.substr(first, dot - first));
    }
    if (statement.name == "bra" || statement.name == "brx") {
      return parse_branch(statement.name == "brx", instruction);
    }
    if (statement.name == "call") throw Fault("kernels must inline what they call");
    if (tokens_.peek() != ";") {
      do {
        statement.arguments.push_back(parse_argument());
      } while (tokens_.accept(","));
    }
    if (tokens_.peek() != ";") tokens_.fail(";");
    decode(statement, instruction);
  }

  void decode(Statement& statement, Instruction& instruction) {
    if (statement.name == "ret" || statement.name == "exit") {
      instruction.flow = Instruction::exit;
      return;
    }
    if (instruction.opcode == "bar.sync" || instruction.opcode == "barrier.sync") {
      if (statement.arguments.size() > 1) throw Fault("a barrier must be for the whole block");
      instruction.flow = Instruction::barrier;
      instruction.members = constant(kAllLanes);
      return;
    }
    if (statement.take("sync")) {
      instruction.members = statement.take("aligned")
                                ? constant(kAllLanes)
                                : statement.operand(statement.arguments.size() - 1);
    }
    for (const auto decoder : {decode_memory_access, decode_collective, decode_tensor_core,
                               decode_float, decode_integer}) {
      if (!instruction.action) instruction.action = decoder(statement);
    }
    if (!instruction.action) throw Fault("it is not implemented");
    if (statement.modifiers.empty()) return;
    throw Fault("." + std::string(statement.modifiers[0]) + " is not implemented");
  }

  Tokens& tokens_;
  const std::vector<Declaration>& file_variables_;
  std::shared_ptr<Program> program_ = std::make_shared<Program>();
  std::vector<Scope> scopes_;
  std::unordered_map<std::string_view, std::vector<std::string_view>> jump_tables_;
  uint64_t free_address_ = 0;
};

// A prototype, or a definition. It is the call that is reported.
void skip_function(Tokens& tokens) {
  for (int depth = 0;;) {
    const std::string_view token = tokens.next();
    if (token == "{") ++depth;
    if (token == "}") --depth;
    if (depth == 0 && (token == "}" || token == ";")) return;
  }
}

}  // namespace

bool Kernel::takes(const std::type_info& type) const {
  return name.ends_with("(" + demangled(type.name()) + ")");
}

std::vector<Kernel> parse(std::string_view text) {
  Tokens tokens(text);
  std::vector<Declaration> variables;
  std::vector<Kernel> kernels;
  while (!tokens.at_end()) {
    if (tokens.accept(".visible") || tokens.accept(".extern") || tokens.accept(".weak")) continue;
    if (tokens.accept(".version") || tokens.accept(".target") || tokens.accept(".address_size")) {
      tokens.next();
    } else if (tokens.accept(".func")) {
      skip_function(tokens);
    } else if (tokens.accept(".entry")) {
      const std::string name(tokens.next());
      kernels.push_back({demangled(name), EntryParser(tokens, variables).parse()});
    } else {
      variables.push_back(parse_declaration(tokens));
      tokens.expect(";");
    }
  }
  return kernels;
}

std::vector<Kernel> parse_file(const std::string& path) {
  std::ostringstream text;
  if (!(text << std::ifstream(path).rdbuf())) throw Fault("cannot read " + path);
  return parse(text.str());
}

}  // namespace tenscope::testing::ptx
