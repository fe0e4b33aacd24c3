"""The rules of Chrome's trace-event format, strictly, and the trace against the report's tables."""

import collections
import decimal
import json
import unittest

import samples

FIELDS = {"name", "ph", "pid", "tid", "args"}
PHASES = {"M": set(), "X": {"cat", "ts", "dur"}, "C": {"ts"}, "i": {"cat", "ts", "s"}}


class Trace(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        path = samples.sweep() / "trace.json"
        samples.load(path)
        # Decimals, so that a slice that overlaps another by a nanosecond is seen.
        cls.events = json.loads(path.read_text(), parse_float=decimal.Decimal)["traceEvents"]
        cls.results = samples.load(samples.sweep() / "report.json")["results"]

    def named(self, what):
        return [event for event in self.events if event["ph"] == "M" and event["name"] == what]

    def test_each_event_has_the_fields_of_its_phase_and_a_named_track(self):
        processes = {event["pid"] for event in self.named("process_name")}
        threads = {event["tid"]: event["pid"] for event in self.named("thread_name")}
        self.assertEqual(len(threads), len(self.named("thread_name")))
        for event in self.events:
            self.assertEqual(set(event), FIELDS | PHASES[event["ph"]])
            self.assertIn(event["pid"], processes)
            self.assertGreaterEqual(min(event.get("ts", 0), event.get("dur", 0)), 0)
            if event["ph"] in "Xi":
                self.assertEqual(threads[event["tid"]], event["pid"])
            if event["ph"] == "C":
                (value,) = event["args"].values()
                self.assertIsInstance(value, int | decimal.Decimal)

    def test_slices_nest_and_each_op_is_inside_its_layers(self):
        stacks = collections.defaultdict(list)
        for event in (event for event in self.events if event["ph"] == "X"):
            stack = stacks[event["tid"]]
            self.assertTrue(not stack or stack[-1]["ts"] <= event["ts"])
            while stack and stack[-1]["ts"] + stack[-1]["dur"] <= event["ts"]:
                stack.pop()
            if stack:
                self.assertLessEqual(event["ts"] + event["dur"], stack[-1]["ts"] + stack[-1]["dur"])
            if event["cat"] == "op":
                parts = event["name"].rpartition("/")[0].split(".")
                layers = [".".join(parts[: n + 1]) for n in range(len(parts)) if parts[0]]
                self.assertEqual([e["name"] for e in stack if e["cat"] == "layer"], layers)
                self.assertEqual(stack[0]["cat"], "run")
            stack.append(event)
        self.assertGreaterEqual(len(stacks), len(self.results))

    def test_slices_and_counters_agree_with_the_report(self):
        for process, result in zip(self.named("process_name"), self.results, strict=True):
            events = [event for event in self.events if event["pid"] == process["pid"]]
            traced = collections.Counter()
            for event in (event for event in events if event.get("cat") == "op"):
                traced[event["name"], "calls"] += 1
                traced[event["name"], "ns"] += int(event["dur"] * 1000)
                traced[event["name"], "flops"] += event["args"]["flops"]
            self.assertEqual(traced, samples.op_totals([result]))
            alive = [event["args"]["bytes"] for event in events if event["name"] == "host live"]
            self.assertEqual(max(alive), result["memory_bytes"]["peak"])
            self.assertTrue(any(event["name"] == "CPU" for event in events))
