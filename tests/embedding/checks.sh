#!/usr/bin/env bash
# What ./run checks of each route, as functions to source. They work in its scratch folder.

# ResNet-18's FLOPs as PyTorch counts them. At 32x32 its convolutions do a 49th of their work at
# 224x224, and the classifier's 2 x 512 x 1000 stay.
resnet18_flops=3628146688
resnet18_flops_at_32=$(((resnet18_flops - 1024000) / 49 + 1024000))

fail() {
  say "$@"
  exit 1
}

# Shows a command's output only if it fails.
quietly() { "$@" >log 2>&1 || { cat log >&2 && return 1; }; }

holds() { grep -qF -- "$2" "$1" || { cat -- "$1" >&2 && fail "$1 lacks '$2'"; }; }
matches() { grep -qE -- "$2" "$1" || { cat -- "$1" >&2 && fail "nothing in $1 matches '$2'"; }; }
json_says() { jq -e "$2" "$1" >/dev/null || fail "in $1 it is not true that $2"; }

# lacks_pattern PATTERN FILE...
lacks_pattern() {
  local status=0
  grep -rE -- "$@" >&2 || status=$?
  ((status == 1)) || fail "'$1' should match nothing there"
}

# refuses MESSAGE COMMAND...
refuses() {
  if "${@:2}" 2>refusal; then fail "${*:2} should have failed"; fi
  tr -s ' \n' ' ' <refusal >refusal.line
  holds refusal.line "$1"
}

# Both take the source folder, the build folder and CMake's arguments.
configure_project() { quietly cmake -G Ninja -S "$1" -B "$2" "${@:3}"; }
build_project() {
  configure_project "$@"
  quietly cmake --build "$2" --parallel "$(build_jobs)"
}

check_report() {
  json_says "$1" ".results[0] | .model == \"resnet18\" and .parameters == 11689512 and
    .flops == $resnet18_flops_at_32 and ([.ops[].flops] | add) == .flops and .latency_ms.p50 > 0"
}

# The programs of app/, in their build folder.
check_app() {
  "$1/app" "$1/report.json" >out
  holds out conv2d
  check_report "$1/report.json"
  "$1/host" "$PWD/$1/libplugin.so" >out
  matches out "^$((2 * 2 * 3 * 4))$"
}

# The program in a prefix. The blas kernels load a library that it does not link.
check_program() {
  quietly env -i "$1/bin/profile_models" --model resnet18 --input-size 32 --batch-sizes 1 \
    --kernels tuned,blas --warmup 0 --iterations 1 --json program.json --html program.html
  check_report program.json
  json_says program.json '[.results[].kernels] == ["tuned", "blas"]'
  holds program.html '<script'
}

# Neither the CMake package nor the loader's search paths name a folder outside the prefix.
check_relocatable() {
  lacks_pattern '^[^#]*["(;: ]/[A-Za-z]' "$1"/lib*/cmake/tenscope
  find "$1" -type f \( -path '*/bin/*' -o -name '*.so*' \) -exec readelf -d {} + >dynamic
  holds dynamic NEEDED
  lacks_pattern 'R(UN)?PATH.*(\[|:)/' dynamic
}

check_shared_libraries() {
  local library
  for library in "$1"/lib*/libtenscope{,_profiler}.so; do
    readelf -d "$library" >dynamic
    matches dynamic 'SONAME.*\.so\.[0-9]'
    nm --dynamic --defined-only "$library" >symbols
    if grep -v 8tenscope symbols >&2; then fail "$library exports what is not ours"; fi
  done
  # The profiler's thread-locals come out of a reserve that all loaded libraries share.
  local bytes
  bytes=$(readelf -lW "$library" | awk '$1 == "TLS" {print $6}')
  ((bytes > 0 && bytes <= 128)) || fail "the profiler has $((bytes)) bytes of thread-locals"
}
