// A library with NVML's interface and fixed answers. It is as old as drivers before 535.
#include <cstdio>
#include <cstring>

namespace {

int the_device = 0;
int readings = 0;

}  // namespace

extern "C" {

int nvmlInit_v2() {
  readings = 0;
  return 0;
}

int nvmlShutdown() { return 0; }

int nvmlSystemGetDriverVersion(char* text, unsigned length) {
  std::snprintf(text, length, "580.1");
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  *device = &the_device;
  return std::strcmp(uuid, "GPU-stand-in") == 0 ? 0 : 6;
}

int nvmlDeviceGetUtilizationRates(void* /*device*/, unsigned* gpu_and_memory) {
  gpu_and_memory[0] = 87;
  gpu_and_memory[1] = 12;
  return 0;
}

int nvmlDeviceGetMemoryInfo(void* /*device*/, unsigned long long* total_free_used) {
  total_free_used[0] = 8ULL << 30;
  total_free_used[1] = 3ULL << 30;
  total_free_used[2] = 5ULL << 30;
  return 0;
}

int nvmlDeviceGetClockInfo(void* /*device*/, int clock, unsigned* mhz) {
  *mhz = clock == 1 ? 1200 : 2500;
  return 0;
}

// Idle at first, then held by the power limit.
int nvmlDeviceGetCurrentClocksThrottleReasons(void* /*device*/, unsigned long long* reasons) {
  *reasons = readings++ == 0 ? 0x1 : 0x4;
  return 0;
}
}
