#!/usr/bin/env bash
# The set-up behind ./profile_models and ./run_tests, as functions to source.
# docs/command-line.md describes it.

tenscope_root=$(dirname -- "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")")
tenscope_build=$tenscope_root/build
tenscope_bundle=$tenscope_root/.bundle

# OpenBLAS's serial build gives wrong results when several threads call it.
tenscope_packages=(
  g++ cmake ninja-build libopenblas-pthread-dev libeigen3-dev libtbb-dev libhwy-dev libfmt-dev
  nlohmann-json3-dev libcli11-dev libjpeg-dev libpng-dev libprotozero-dev doctest-dev
  libbenchmark-dev libonnx-testdata
)

say() { printf 'tenscope: %s\n' "$*" >&2; }

# 125 is none of the program's own statuses, and tells `git bisect run` to skip the commit.
give_up() {
  say "$@"
  exit 125
}

has() { command -v "$1" >/dev/null; }

# Prints those of the given packages that are not installed; none where dpkg is not in charge.
missing_packages() {
  has apt-get && has dpkg-query || return 0
  local states package
  states=$(dpkg-query -W -f '<${Package} ${db:Status-Status}>' dpkg "$@" 2>/dev/null) || true
  [[ $states == *'<dpkg installed>'* ]] || return 0
  for package; do
    [[ $states == *"<$package installed>"* ]] || echo "$package"
  done
}

install_packages() {
  [[ ${TENSCOPE_NO_INSTALL:-0} == 0 ]] || return 0
  local missing as_root=(env DEBIAN_FRONTEND=noninteractive)
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0

  local install=(apt-get install -y --no-install-recommends "${missing[@]}")
  local advice="Run this as root, or set TENSCOPE_NO_INSTALL=1 to go on without them:"
  advice+=$'\n'"  apt-get update && ${install[*]}"
  say "missing packages: ${missing[*]}"
  if [[ $(id -u) != 0 ]]; then
    { has sudo && sudo true; } || give_up "installing them needs root. $advice"
    as_root=(sudo "${as_root[@]}")
  fi
  say "installing them (TENSCOPE_NO_INSTALL=1 turns this off)"
  # One unreachable source fails the update, though the others may have all that we need.
  "${as_root[@]}" apt-get update -q || say "apt-get update failed; trying the lists at hand"
  "${as_root[@]}" "${install[@]}" -q -o DPkg::Lock::Timeout=300 ||
    give_up "the packages could not be installed. $advice"
}

# Prints those of the files that exist.
contents() { cat -- "$@" 2>/dev/null || true; }

# How many compilers fit in the cores and the free memory, within a container's limits.
# The argument is the folder that holds proc/ and sys/.
job_count() {
  local system=${1%/} job_bytes=$((1536 * 1024 * 1024)) limits=() name value period jobs
  while read -r name value _; do
    if [[ $name == MemAvailable: ]]; then limits+=($((value * 1024 / job_bytes))); fi
  done < <(contents "$system/proc/meminfo")
  local cgroup=$system/sys/fs/cgroup
  for value in $(contents "$cgroup"/{memory.max,memory/memory.limit_in_bytes}); do
    if [[ $value =~ ^[0-9]+$ ]]; then limits+=($((value / job_bytes))); fi
  done
  read -r -d '' value period < <(
    contents "$cgroup"/{cpu.max,cpu/cpu.cfs_quota_us,cpu/cpu.cfs_period_us}
  ) || true
  if [[ $value =~ ^[0-9]+$ ]]; then limits+=($(((value + period - 1) / period))); fi

  # nproc obeys OpenMP's variables, which people set for the program, not for its build.
  jobs=$(OMP_NUM_THREADS='' OMP_THREAD_LIMIT='' nproc)
  for value in "${limits[@]}"; do jobs=$((value < jobs ? value : jobs)); done
  echo $((jobs > 1 ? jobs : 1))
}

build_jobs() { echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count /)}"; }

# Prints the values of the CMake cache entries whose names match a pattern.
cached() { contents "$tenscope_build/CMakeCache.txt" | sed -nE "s/^($1):[A-Z]+=//p"; }

# Whether build/ was configured to the end, in this place, to put programs where we look for them.
cache_is_usable() {
  [[ $(cached CMAKE_HOME_DIRECTORY) -ef $tenscope_root ]] || return 1
  [[ $(cached CMAKE_CACHEFILE_DIR) -ef $tenscope_build ]] || return 1
  case $(cached CMAKE_GENERATOR) in
    Ninja) [[ -f $tenscope_build/build.ninja ]] ;;
    'Unix Makefiles') [[ -f $tenscope_build/Makefile ]] ;;
    *) false ;;
  esac
}

# What must stay as the last configuration left it.
settings() {
  printf '%s\n' "${TENSCOPE_CMAKE_ARGS:-}"
  cached 'CMAKE_BUILD_TYPE|TENSCOPE_BUILD_[A-Z]+'
}

run_cmake() {
  local generator='Unix Makefiles'
  if has ninja; then generator=Ninja; fi
  # As a variable, the generator is only a default: an existing build/ keeps its own.
  CMAKE_GENERATOR=$generator cmake -S "$tenscope_root" -B "$tenscope_build" \
    -DCMAKE_BUILD_TYPE=Release -DTENSCOPE_BUILD_PROGRAMS=ON -DTENSCOPE_BUILD_TESTS=ON "$@" ||
    give_up "CMake failed. docs/library.md lists what it needs; deleting build/ starts afresh."
}

configure() {
  local stamp=$tenscope_build/CMakeFiles/launcher-settings extra=() compilers
  if ! cache_is_usable; then
    if [[ -f $tenscope_build/CMakeCache.txt ]]; then
      say "the configuration in build/ cannot be used from here; making a new one"
    fi
    rm -rf -- "$tenscope_build/CMakeCache.txt" "$tenscope_build/CMakeFiles"
  elif [[ -f $stamp && $(<"$stamp") == "$(settings)" ]]; then
    return 0
  fi

  if [[ ${TENSCOPE_CMAKE_ARGS:-} == *[![:space:]]* ]]; then
    # xargs understands quotes, and unlike eval runs nothing.
    mapfile -d '' extra < <(xargs printf '%s\0' <<<"$TENSCOPE_CMAKE_ARGS")
    wait $! || give_up "TENSCOPE_CMAKE_ARGS has an unmatched quote"
  fi
  rm -f -- "$stamp"
  compilers=$(cached 'CMAKE_[A-Z]+_COMPILER')
  run_cmake "${extra[@]}"
  # Given another compiler, CMake empties its cache and forgets the other arguments.
  if [[ -n $compilers && $compilers != "$(cached 'CMAKE_[A-Z]+_COMPILER')" ]]; then
    run_cmake "${extra[@]}"
  fi
  settings >"$stamp"
}

build() {
  # What Ninja and Make print when there is nothing to do.
  local idle='Re-checking globbed directories|Reading the commit|^ninja: no work to do|Built target '
  cmake --build "$tenscope_build" --target "$@" --parallel "$(build_jobs)" |
    { grep -avE --line-buffered "$idle" || true; } ||
    give_up "the build failed"
}

# Builds what the tests need that CTest would run with these arguments.
build_for_tests() {
  local targets
  build tenscope_commit # any target makes CMake catch up, and with it the list of tests
  mapfile -t targets < <(
    ctest --test-dir "$tenscope_build" --show-only "$@" 2>/dev/null |
      sed -nE 's/^ *Test +#[0-9]+: ([^ ]+).*/for_\1/p'
  )
  if ((${#targets[@]} > 0)); then build "${targets[@]}"; fi
}

# Whether scripts/make_bundle has left programs that were built from the sources as they are now.
bundle_is_current() {
  [[ -f $tenscope_bundle/sources.sha256 ]] || return 1
  (cd "$tenscope_root" && sha256sum --check --status "$tenscope_bundle/sources.sha256") && return
  say "the sources have changed since .bundle/ was made, so it is not used"
  false
}

# NVIDIA's libraries may be only in Python's packages, where PyTorch installs them.
bundle_library_path() {
  local folder path=$tenscope_bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  while read -r folder; do
    for folder in "$folder"/*/lib; do path+=:$folder; done
  done < <(timeout 20 python3 -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null)
  echo "$path"
}

# Configures, then runs a command that builds. It leaves stdin, stdout and the current folder alone.
set_up() (
  exec </dev/null >&2
  local lock=$tenscope_build/launcher.lock
  { mkdir -p -- "$tenscope_build" && : >>"$lock"; } 2>/dev/null ||
    give_up "cannot write to $tenscope_build"
  exec 9>>"$lock"
  if has flock; then
    flock -n 9 || { say "waiting for another build in $tenscope_build" && flock 9; }
    # Unlocked by hand, since a compiler cache's daemon may keep the descriptor open.
    trap 'flock -u 9' EXIT
  fi
  install_packages "${tenscope_packages[@]}"
  has cmake || give_up "cmake is not installed. docs/library.md lists what the build needs."
  configure
  "$@"
)
