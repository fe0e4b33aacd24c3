// Integer and bit instructions, and moves of any type. They compute in 64 bits, and writing the
// result cuts it to size.
#include <algorithm>

#include "warp.hpp"

namespace tenscope::testing::ptx {
namespace {

using U64 = uint64_t;
__extension__ using Int128 = __int128;

template <class Formula, size_t... kSources>
Action in_each_lane(const Statement& statement, Formula formula, std::index_sequence<kSources...>) {
  if (statement.arguments.size() != sizeof...(kSources) + 1) throw Fault("it has other operands");
  const std::array sources = {statement.operand(kSources + 1)...};
  return [=, result = statement.operand(0)](Warp& warp) {
    const std::array values = {warp.read(sources[kSources]).data()...};
    Lanes results;
    for (int lane = 0; lane < kWarpSize; ++lane) results[lane] = formula(values[kSources][lane]...);
    warp.write(result, results);
  };
}

// `formula` also gets the values of inactive lanes, so it must be defined for all.
template <size_t kSources, class Formula>
Action each(const Statement& statement, Formula formula) {
  return in_each_lane(statement, formula, std::make_index_sequence<kSources>());
}

Int128 value_of(Type type, U64 bits) { return Int128{type.ordered(bits)} - type.sign_bit(); }

U64 high_product(Type type, U64 a, U64 b) {
  if (type.bits < 64) return type.extended(a) * type.extended(b) >> type.bits;
  __extension__ using Unsigned = unsigned __int128;
  return static_cast<Unsigned>(value_of(type, a)) * static_cast<Unsigned>(value_of(type, b)) >> 64;
}

U64 shifted_right(Type type, U64 a, U64 count) {
  if (type.kind != Type::signed_integer) return count < 64 ? type.extended(a) >> count : 0;
  return static_cast<int64_t>(type.extended(a)) >> std::min<U64>(count, 63);
}

U64 extracted_field(Type type, U64 a, U64 position, U64 length) {
  if (length == 0) return 0;
  const Type field{type.kind, static_cast<int>(std::min<U64>(length, 64))};
  return field.extended(shifted_right(type, a, position));
}

U64 inserted_field(U64 field, U64 base, U64 position, U64 length) {
  if (position >= 64) return base;
  const U64 mask = low_bits(length) << position;
  return (base & ~mask) | (field << position & mask);
}

// Each nibble of the selector picks a byte of b:a, or with its top bit set that byte's sign.
U64 permuted_bytes(U64 a, U64 b, U64 selector) {
  const U64 bytes = b << 32 | (a & low_bits(32));
  U64 result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const U64 byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

U64 truth_table(U64 a, U64 b, U64 c, U64 table) {
  U64 result = 0;
  for (int row = 0; row < 8; ++row) {
    const auto term = [row](U64 x, int bit) { return (row & bit) != 0 ? x : ~x; };
    if ((table >> row & 1) != 0) result |= term(a, 4) & term(b, 2) & term(c, 1);
  }
  return result;
}

// mov packs a vector into a register, or unpacks it, with the first element in the lowest bits.
Action decode_move(const Statement& statement, Type type) {
  const std::vector<Operand> results = statement.arguments.at(0).operands;
  const std::vector<Operand> sources = statement.arguments.at(1).operands;
  const size_t parts = results.size() * sources.size();
  const size_t bits = type.bits / parts;
  if (parts == 1) {
    return [result = results[0], source = sources[0],
            offset = statement.arguments[1].offset](Warp& warp) {
      Lanes values = warp.read(source);
      for (U64& value : values) value += offset;
      warp.write(result, values);
    };
  }
  if (results.size() == 1) {
    return [=](Warp& warp) {
      Lanes whole = {};
      for (size_t i = 0; i < parts; ++i) {
        const Lanes& part = warp.read(sources[i]);
        for (int lane = 0; lane < kWarpSize; ++lane) {
          whole[lane] |= (part[lane] & low_bits(bits)) << i * bits;
        }
      }
      warp.write(results[0], whole);
    };
  }
  return [=](Warp& warp) {
    Lanes rest = warp.read(sources[0]);
    for (const Operand& result : results) {
      warp.write(result, rest);
      for (U64& value : rest) value >>= bits;
    }
  };
}

Action decode_product(Statement& s, Type t) {
  const bool adds = s.name == "mad";
  if (s.take("hi")) {
    return adds ? each<3>(s, [t](U64 a, U64 b, U64 c) { return high_product(t, a, b) + c; })
                : each<2>(s, [t](U64 a, U64 b) { return high_product(t, a, b); });
  }
  s.take_one_of({"lo", "wide"});
  const auto product = [t](U64 a, U64 b) { return t.extended(a) * t.extended(b); };
  return adds ? each<3>(s, [=](U64 a, U64 b, U64 c) { return product(a, b) + c; })
              : each<2>(s, product);
}

// A GPU does not trap on a division by zero, and its result is unspecified.
Action decode_division(const Statement& s, Type t) {
  return each<2>(s, [t, is_remainder = s.name == "rem"](U64 a, U64 b) {
    const Int128 divisor = value_of(t, b);
    if (divisor == 0) return kPoison;
    return static_cast<U64>(is_remainder ? value_of(t, a) % divisor : value_of(t, a) / divisor);
  });
}

Action decode_integer_comparison(Statement& s, Type t) {
  const auto compare = [&](auto holds) {
    return each<2>(s, [=](U64 a, U64 b) -> U64 { return holds(t.ordered(a), t.ordered(b)); });
  };
  if (s.take("eq")) return compare(std::equal_to<U64>());
  if (s.take("ne")) return compare(std::not_equal_to<U64>());
  if (s.take("lt") || s.take("lo")) return compare(std::less<U64>());
  if (s.take("le") || s.take("ls")) return compare(std::less_equal<U64>());
  if (s.take("gt") || s.take("hi")) return compare(std::greater<U64>());
  if (s.take("ge") || s.take("hs")) return compare(std::greater_equal<U64>());
  return {};
}

Action decode_integer_conversion(Statement& s, Type to) {
  const Type from = s.take_type();
  if (!s.take("sat")) return each<1>(s, [=](U64 a) { return to.extended(from.extended(a)); });
  const Int128 least = -Int128{to.sign_bit()};
  const Int128 most = least + low_bits(to.bits);
  return each<1>(
      s, [=](U64 a) { return static_cast<U64>(std::clamp(value_of(from, a), least, most)); });
}

Action decode_funnel_shift(Statement& s) {
  const bool left = s.take_one_of({"l", "r"}) == 0;
  const bool clamps = s.take_one_of({"clamp", "wrap"}) == 0;
  return each<3>(s, [=](U64 low, U64 high, U64 c) {
    const U64 count = clamps ? std::min<U64>(c, 32) : c % 32;
    return (high << 32 | (low & low_bits(32))) >> (left ? 32 - count : count);
  });
}

Action decode_integer_arithmetic(Statement& s, Type t) {
  const std::string_view name = s.name;
  if (name == "add") return each<2>(s, std::plus<U64>());
  if (name == "sub") return each<2>(s, std::minus<U64>());
  if (name == "neg") return each<1>(s, std::negate<U64>());
  if (name == "mul" || name == "mad") return decode_product(s, t);
  if (name == "div" || name == "rem") return decode_division(s, t);
  if (name == "setp") return decode_integer_comparison(s, t);
  if (name == "cvt") return decode_integer_conversion(s, t);
  if (name == "abs") return each<1>(s, [t](U64 a) { return (a & t.sign_bit()) != 0 ? -a : a; });
  if (name == "min" || name == "max") {
    return each<2>(s, [t, is_min = name == "min"](U64 a, U64 b) {
      return (t.ordered(a) < t.ordered(b)) == is_min ? a : b;
    });
  }
  return {};
}

Action decode_bits(Statement& s, Type t) {
  const std::string_view name = s.name;
  if (name == "and") return each<2>(s, std::bit_and<U64>());
  if (name == "or") return each<2>(s, std::bit_or<U64>());
  if (name == "xor") return each<2>(s, std::bit_xor<U64>());
  if (name == "not") return each<1>(s, std::bit_not<U64>());
  if (name == "shl")
    return each<2>(s, [](U64 a, U64 count) { return count < 64 ? a << count : 0; });
  if (name == "shr") return each<2>(s, [t](U64 a, U64 b) { return shifted_right(t, a, b); });
  if (name == "shf") return decode_funnel_shift(s);
  if (name == "prmt") return each<3>(s, permuted_bytes);
  if (name == "lop3") return each<4>(s, truth_table);
  if (name == "popc") return each<1>(s, [t](U64 a) -> U64 { return std::popcount(t.extended(a)); });
  if (name == "clz") {
    return each<1>(s, [t](U64 a) -> U64 { return t.bits - std::bit_width(t.extended(a)); });
  }
  if (name == "bfe") {
    return each<3>(s, [t](U64 a, U64 b, U64 c) { return extracted_field(t, a, b % 256, c % 256); });
  }
  if (name == "bfi") {
    return each<4>(
        s, [](U64 a, U64 b, U64 c, U64 d) { return inserted_field(a, b, c % 256, d % 256); });
  }
  return {};
}

}  // namespace

Action decode_integer(Statement& statement) {
  const Type type = statement.take_type();
  if (statement.name == "mov") return decode_move(statement, type);
  if (statement.name == "selp") {
    return each<3>(statement, [](U64 a, U64 b, U64 holds) { return holds != 0 ? a : b; });
  }
  if (type.is_float()) return {};
  if (Action action = decode_integer_arithmetic(statement, type)) return action;
  return decode_bits(statement, type);
}

}  // namespace tenscope::testing::ptx
