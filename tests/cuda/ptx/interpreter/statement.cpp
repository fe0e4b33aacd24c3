#include "statement.hpp"

#include <algorithm>
#include <charconv>

#include "ptx.hpp"

namespace tenscope::testing::ptx {

std::optional<Type> Type::named(std::string_view name) {
  if (name == "pred") return Type{unsigned_integer, 1};
  Type type;
  type.paired = name.ends_with("f16x2");
  if (type.paired) name.remove_suffix(2);
  if (name == "bf16") return Type{brain_float, 16, type.paired};
  if (name.find_first_of("busf") != 0) return {};
  if (name[0] == 's') type.kind = signed_integer;
  if (name[0] == 'f') type.kind = ieee_float;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data() + 1, end, type.bits).ptr != end) return {};
  if (type.bits != 8 && type.bits != 16 && type.bits != 32 && type.bits != 64) return {};
  return type;
}

bool Statement::take(std::string_view modifier) { return take_one_of({modifier}) == 0; }

int Statement::take_one_of(std::initializer_list<std::string_view> choices) {
  const auto found = std::ranges::find_first_of(modifiers, choices);
  if (found == modifiers.end()) return -1;
  const auto position = std::ranges::find(choices, *found) - choices.begin();
  modifiers.erase(found);
  return static_cast<int>(position);
}

Type Statement::take_type() {
  for (const std::string_view modifier : modifiers) {
    if (const auto type = Type::named(modifier)) {
      take(modifier);
      return *type;
    }
  }
  throw Fault("it has no known type");
}

bool Statement::has_float_type() const {
  return std::ranges::any_of(modifiers, [](std::string_view modifier) {
    return Type::named(modifier).value_or(Type{}).is_float();
  });
}

Operand Statement::operand(size_t position) const { return operands(position, 1)[0]; }

const std::vector<Operand>& Statement::operands(size_t position, size_t count) const {
  if (position >= arguments.size() || arguments[position].operands.size() != count) {
    throw Fault("its operands have an unknown form");
  }
  return arguments[position].operands;
}

}  // namespace tenscope::testing::ptx
