#include <fmt/format.h>

#include <csignal>
#include <new>

#include "exit_status.hpp"
#include "flags.hpp"
#include "listings.hpp"
#include "run_sweep.hpp"
#include "saved_runs.hpp"
#include "tenscope/report.hpp"

namespace tenscope::cli {
namespace {

int print(const std::string& text) { return write_output("-", text) ? kDone : kBadInput; }

int run(int argc, char** argv) {
  Request request = parse_flags(argc, argv);
  switch (request.action) {
    case Request::Action::help:
      return print(request.help);
    case Request::Action::version:
      return print(fmt::format("tenscope {}\n", version()));
    case Request::Action::list_models:
      return print(model_listing());
    case Request::Action::list_devices:
      return print(device_listing());
    case Request::Action::report:
      return run_report(std::move(request));
    case Request::Action::compare:
      return run_compare(request);
    default:
      return run_sweep(std::move(request), quoted_command(argc, argv));
  }
}

}  // namespace
}  // namespace tenscope::cli

int main(int argc, char** argv) {
  using namespace tenscope::cli;
  // A closed pipe or a full quota must not end the program before the other reports are written.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return run(argc, argv);
  } catch (const tenscope::Error& error) {
    print_error(error.what());
    return status_of(error);
  } catch (const std::bad_alloc&) {
    print_error("the host ran out of memory");
    return kUnavailable;
  } catch (const std::exception& error) {
    print_error(error.what());
    return kInternalError;
  }
}
