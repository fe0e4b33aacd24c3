// Some toolkits lack nvml.h, so the little that is used of it is declared here. Every function
// returns an nvmlReturn_t, which is 0 for success.
#include "cuda/nvml.hpp"

#include <array>

namespace tenscope::detail::cuda {
namespace {

// nvmlUtilization_t
struct Utilization {
  unsigned gpu, memory;
};

// nvmlMemory_t
struct MemoryInfo {
  unsigned long long total, free, used;
};

constexpr int kSmClock = 1;  // NVML_CLOCK_SM

// Bits of nvmlClocksEventReasons.
constexpr std::array<std::pair<unsigned long long, const char*>, 4> kThrottleReasons = {{
    {0x20 | 0x40, "its temperature"},
    {0x80, "its power supply"},
    {0x04, "its power limit"},
    {0x08, "a hardware slowdown"},
}};

}  // namespace

template <class... Arguments>
bool Nvml::call(const char* function, Arguments... arguments) const {
  auto* found = library_.find<int(Arguments...)>(function);
  return found != nullptr && found(arguments...) == 0;
}

Nvml::Nvml(const std::string& uuid, std::string library) : library_(std::move(library)) {
  started_ = call("nvmlInit_v2");
  if (!library_.loaded()) {
    problem_ = "NVML cannot be loaded: " + library_.error();
  } else if (!started_) {
    problem_ = "NVML does not start";
  } else if (!call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_)) {
    device_ = nullptr;
    problem_ = "NVML does not know " + uuid;
  }
}

// NVML counts its users, so this leaves an application's own use of it alone.
Nvml::~Nvml() {
  if (started_) call("nvmlShutdown");
}

std::optional<std::string> Nvml::driver_version() const {
  std::array<char, 80> text{};  // NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE
  if (!started_ || !call("nvmlSystemGetDriverVersion", text.data(), unsigned{text.size()}))
    return {};
  return text.data();
}

GpuReading Nvml::read() const {
  GpuReading reading;
  if (device_ == nullptr) return reading;
  if (Utilization rates{}; call("nvmlDeviceGetUtilizationRates", device_, &rates)) {
    reading.utilization_percent = rates.gpu;
  }
  if (MemoryInfo memory{}; call("nvmlDeviceGetMemoryInfo", device_, &memory)) {
    reading.used_bytes = static_cast<int64_t>(memory.used);
  }
  return reading;
}

std::optional<int> Nvml::clock_mhz() const {
  unsigned mhz = 0;
  if (device_ == nullptr || !call("nvmlDeviceGetClockInfo", device_, kSmClock, &mhz)) return {};
  return static_cast<int>(mhz);
}

std::optional<std::string> Nvml::throttled_by() const {
  unsigned long long reasons = 0;
  // The second is the name that drivers before 535 have.
  if (device_ == nullptr ||
      !(call("nvmlDeviceGetCurrentClocksEventReasons", device_, &reasons) ||
        call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &reasons))) {
    return {};
  }
  for (const auto& [bits, words] : kThrottleReasons) {
    if ((reasons & bits) != 0) return words;
  }
  return {};
}

}  // namespace tenscope::detail::cuda
