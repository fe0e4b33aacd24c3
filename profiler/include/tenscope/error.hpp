// The exceptions that tenscope throws. Objects stay usable after any of them.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace tenscope {

/// Base of every error. `what()` is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument, shape or file is wrong. `profile_models` exits with status 2.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

/// The device, precision, kernel or memory asked for is not there. Exit status 3.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// The work does not fit in the device's memory.
class OutOfMemory : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

/// A user's text for an error message: in quotes, cut to a few hundred bytes, and on one line, with
/// control characters escaped as in C.
std::string in_quotes(std::string_view text);

}  // namespace tenscope
