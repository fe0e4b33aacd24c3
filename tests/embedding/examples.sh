#!/usr/bin/env bash
# A check of each example's output, as functions to source. They take its build folder.
# shellcheck disable=SC2154  # the variables are those of ./run

check_classify() {
  local photo=$tenscope_root/tests/fixtures/images/decode/baseline.jpg
  "$1/classify" "$photo" resnet18 >out
  quietly "$prefix/bin/profile_models" --model resnet18 --image "$photo" --batch-sizes 1 \
    --warmup 0 --iterations 1 --json classes.json
  diff <(awk 'NR <= 5 {print $3}' out) <(jq '.results[0].predictions[0][].index' classes.json)
  matches out '^ +conv2d +20 '
  refuses 'no-such.jpg' "$1/classify" no-such.jpg resnet18
}

check_profiler_alone() {
  printf 'to be or not to %1000s\n' see >first.txt
  echo 'b a b' >second.txt
  "$1/profiler_alone" first.txt second.txt >out
  matches out '^first.txt: to$'
  matches out '^second.txt: b$'
  matches out '^    read +io +2 '
  matches out '^  different words +2 +3.5 +2 +5$'
  holds out "peak $(stat -c %s first.txt) B"
}

check_own_benchmark() {
  quietly "$1/own_benchmark" --benchmark_filter='batch:1/|matrix' --benchmark_min_time=0.01 \
    --benchmark_out=benchmarks.json
  json_says benchmarks.json ".context.tenscope and (.benchmarks |
    (.[0] | (.[\"FLOP/s\"] / .[\"images/s\"] | round) == $resnet18_flops and .peak_bytes > 4e7) and
    (.[1] | (.[\"FLOP/s\"] * .real_time / 1e9 | round) == 2 * 256 * 256 * 256))"
}

check_own_network() {
  local line
  line=$(grep -n 'return softsign_(x)' examples/own_network.cpp | cut -d: -f1)
  "$1/own_network" network.json >out
  matches out '^ +stem +'
  matches out '^ +gate +'
  matches out "^  own_network.cpp:$line +[0-9]"
  # Four maps of 16x32x32, each value from a 3x3x3 patch; then 16 features to 10 classes.
  json_says network.json ".results[0] | .flops == 2 * 4 * (16 * 32 * 32 * 27 + 16 * 10) and
    [.ops[] | select(.kind == \"softsign\") | [.layer, .line, .executed_flops]] ==
    [[\"gate\", $line, 3 * 4 * 16 * 32 * 32]]"
}

check_serve() {
  local percentiles=' +40( +[0-9]+\.[0-9]{2}){3}$'
  "$1/serve" >out
  matches out '^48 requests served$'
  matches out "^latency, ms$percentiles"
  matches out "^peak memory, MiB$percentiles"
  matches out "^answer, ms$percentiles"
  matches out "/conv2d, ms$percentiles"
  lacks_pattern ' 0\.00$' out
}
