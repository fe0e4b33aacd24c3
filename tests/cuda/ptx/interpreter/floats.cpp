// Floating-point instructions. They compute in double and then round to their type, which is exact
// except that a fused multiply-add may break a near tie the other way. `.approx` instructions are
// as accurate as the others, unless a comment says otherwise.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "tenscope/detail/half.hpp"
#include "warp.hpp"

namespace tenscope::testing::ptx {
namespace {

using Doubles = std::array<double, kWarpSize>;

// A type, and what an instruction does to its values on the way in and out.
struct Format {
  Type type;
  bool flushes_subnormals = false;
  bool saturates = false;

  int parts() const { return type.paired ? 2 : 1; }

  Doubles unpack(const Lanes& lanes, int part = 0) const {
    Doubles values;
    const auto convert = [&](auto widen) {
      for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = widen(lanes[lane] >> 16 * part);
    };
    if (type.bits == 64) {
      convert([](uint64_t x) { return std::bit_cast<double>(x); });
    } else if (type.bits == 32) {
      convert([](uint32_t x) { return std::bit_cast<float>(x); });
    } else if (type.kind == Type::brain_float) {
      convert([](uint16_t x) { return detail::bf16_to_float(x); });
    } else {
      convert([](uint16_t x) { return detail::f16_to_float(x); });
    }
    if (flushes_subnormals) flush(values);
    return values;
  }

  // Adds the values to `lanes`, which start as zero.
  void pack(Doubles& values, Lanes& lanes, int part = 0) const {
    if (flushes_subnormals) flush(values);
    if (saturates) {
      for (double& x : values) x = x > 0 ? std::min(x, 1.0) : 0;
    }
    const auto convert = [&](auto narrow) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        lanes[lane] |= uint64_t{narrow(values[lane])} << 16 * part;
      }
    };
    if (type.bits == 64) {
      convert([](double x) { return std::bit_cast<uint64_t>(x); });
    } else if (type.bits == 32) {
      convert([](double x) { return std::bit_cast<uint32_t>(static_cast<float>(x)); });
    } else if (type.kind == Type::brain_float) {
      convert([](double x) { return detail::float_to_bf16(static_cast<float>(x)); });
    } else {
      convert([](double x) { return detail::float_to_f16(static_cast<float>(x)); });
    }
  }

  void flush(Doubles& values) const {
    if (type.bits == 64) return;
    const double least = type.bits == 16 && type.kind == Type::ieee_float ? 0x1p-14 : 0x1p-126;
    for (double& x : values) x = std::abs(x) < least ? x * 0 : x;
  }
};

Format take_format(Statement& statement) {
  return {statement.take_type(), statement.take("ftz"), statement.take("sat")};
}

template <class Formula, size_t... kSources>
Action compute_in(Format format, const Statement& statement, Formula formula,
                  std::index_sequence<kSources...>) {
  if (statement.arguments.size() != sizeof...(kSources) + 1) throw Fault("it has other operands");
  const std::array sources = {statement.operand(kSources + 1)...};
  return [=, result = statement.operand(0)](Warp& warp) {
    Lanes packed = {};
    for (int part = 0; part < format.parts(); ++part) {
      const std::array<Doubles, sizeof...(kSources)> values = {
          format.unpack(warp.read(sources[kSources]), part)...};
      Doubles results;
      for (int lane = 0; lane < kWarpSize; ++lane)
        results[lane] = formula(values[kSources][lane]...);
      format.pack(results, packed, part);
    }
    warp.write(result, packed);
  };
}

template <size_t kSources, class Formula>
Action compute(Format format, const Statement& statement, Formula formula) {
  return compute_in(format, statement, formula, std::make_index_sequence<kSources>());
}

// With its documented relative error of up to 2^-11.
double approximate_tanh(double x) {
  int exponent = 0;
  const double fraction = std::frexp(std::tanh(x), &exponent);
  return std::ldexp(std::round(fraction * 0x1p11), exponent - 11);
}

// The reciprocal of a huge divisor is flushed to zero.
double approximate_quotient(double a, double b) {
  return std::abs(b) > 0x1p126 ? a * (0 / b) : a / b;
}

// NaN loses unless it `propagates`, and +0 is larger than -0.
double larger(double a, double b, bool propagates) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == propagates ? a : b;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

Action decode_float_function(Statement& s, Format f) {
  using Function = double (*)(double);
  static constexpr std::pair<std::string_view, Function> kFunctions[] = {
      {"abs", [](double x) { return std::abs(x); }},
      {"neg", [](double x) { return -x; }},
      {"rcp", [](double x) { return 1 / x; }},
      {"sqrt", [](double x) { return std::sqrt(x); }},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"ex2", [](double x) { return std::exp2(x); }},
      {"lg2", [](double x) { return std::log2(x); }},
      {"sin", [](double x) { return std::sin(x); }},
      {"cos", [](double x) { return std::cos(x); }},
      {"tanh", approximate_tanh}};
  for (const auto& [name, function] : kFunctions) {
    if (name != s.name) continue;
    s.take("approx");
    return compute<1>(f, s, function);
  }
  return {};
}

Action decode_float_arithmetic(Statement& s) {
  const Format f = take_format(s);
  const std::string_view name = s.name;
  if (name == "add") return compute<2>(f, s, std::plus<double>());
  if (name == "sub") return compute<2>(f, s, std::minus<double>());
  if (name == "mul") return compute<2>(f, s, std::multiplies<double>());
  if (name == "fma" && f.type.bits == 64) {
    return compute<3>(f, s, [](double a, double b, double c) { return std::fma(a, b, c); });
  }
  if (name == "fma")
    return compute<3>(f, s, [](double a, double b, double c) { return a * b + c; });
  if (name == "div") {
    if (s.take("approx")) return compute<2>(f, s, approximate_quotient);
    s.take("full");
    return compute<2>(f, s, std::divides<double>());
  }
  if (name == "min" || name == "max") {
    return compute<2>(f, s, [is_max = name == "max", nan = s.take("NaN")](double a, double b) {
      return is_max ? larger(a, b, nan) : -larger(-a, -b, nan);
    });
  }
  if (name == "copysign") {
    return compute<2>(f, s, [](double sign, double size) { return std::copysign(size, sign); });
  }
  return decode_float_function(s, f);
}

Action decode_float_comparison(Statement& s) {
  const Format format = take_format(s);
  // In this order, a name's position has a bit for each outcome that it accepts: less, equal,
  // greater and unordered.
  const int accepted = s.take_one_of({"", "lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu",
                                      "equ", "leu", "gtu", "neu", "geu"});
  if (accepted < 0 || format.type.paired) return {};
  return [=, result = s.operand(0), left = s.operand(1), right = s.operand(2)](Warp& warp) {
    const Doubles a = format.unpack(warp.read(left));
    const Doubles b = format.unpack(warp.read(right));
    Lanes holds;
    for (int i = 0; i < kWarpSize; ++i) {
      const int outcome = (a[i] == b[i]) + 2 * (a[i] > b[i]) + 3 * std::isunordered(a[i], b[i]);
      holds[i] = accepted >> outcome;
    }
    warp.write(result, holds);
  };
}

// It saturates. NaN gives 0, or only the top bit if either type has 64 bits.
uint64_t integer_from(double whole, Type from, Type to) {
  if (std::isnan(whole)) return from.bits == 64 || to.bits == 64 ? uint64_t{1} << (to.bits - 1) : 0;
  const uint64_t most = low_bits(to.bits) - to.sign_bit();
  if (whole >= static_cast<double>(most)) return most;
  if (whole <= -static_cast<double>(to.sign_bit())) return -to.sign_bit();
  return whole < 0 ? -static_cast<uint64_t>(-whole) : static_cast<uint64_t>(whole);
}

Doubles floats_from(const Lanes& integers, Type from, Type to) {
  Doubles values;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto rounded = [&](auto x) {
      return to.bits == 32 ? static_cast<float>(x) : static_cast<double>(x);
    };
    const uint64_t x = from.extended(integers[lane]);
    values[lane] = from.sign_bit() != 0 ? rounded(static_cast<int64_t>(x)) : rounded(x);
  }
  return values;
}

void round_to_whole(Doubles& values, int mode) {
  for (double& x : values) {
    const double down = std::floor(x);
    const double up = std::ceil(x);
    x = std::array{std::nearbyint(x), x < 0 ? up : down, down, up}[mode];
  }
}

// A paired result has two sources, of which the first goes into the upper half.
Action decode_float_conversion(Statement& s) {
  const Format to = take_format(s);
  const Format from{s.take_type(), to.flushes_subnormals};
  const int whole_mode = s.take_one_of({"rni", "rzi", "rmi", "rpi"});
  const std::array sources = {s.operand(to.parts()), s.operand(1)};
  return [=, result = s.operand(0)](Warp& warp) {
    Lanes results = {};
    for (int part = 0; part < to.parts(); ++part) {
      const Lanes& source = warp.read(sources[part]);
      Doubles values =
          from.type.is_float() ? from.unpack(source) : floats_from(source, from.type, to.type);
      if (whole_mode >= 0) round_to_whole(values, whole_mode);
      if (to.type.is_float()) {
        to.pack(values, results, part);
      } else {
        std::ranges::transform(values, results.begin(),
                               [&](double x) { return integer_from(x, from.type, to.type); });
      }
    }
    warp.write(result, results);
  };
}

}  // namespace

Action decode_float(Statement& statement) {
  if (!statement.has_float_type() || statement.name == "mov" || statement.name == "selp") return {};
  if (statement.name == "setp") return decode_float_comparison(statement);
  const bool gives_16_bits = Statement(statement).take_type().bits == 16;
  Action action = statement.name == "cvt" ? decode_float_conversion(statement)
                                          : decode_float_arithmetic(statement);
  if (!action) throw Fault("it is not implemented");
  statement.take("rn");
  const int direction = gives_16_bits ? -1 : statement.take_one_of({"rz", "rm", "rp"});
  if (direction < 0) return action;
  return [action, mode = std::array{FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[direction]](Warp& warp) {
    std::fesetround(mode);
    action(warp);
    std::fesetround(FE_TONEAREST);
  };
}

}  // namespace tenscope::testing::ptx
