"""The trace in Perfetto's trace processor, which runs inside Perfetto's UI in Chromium."""

import functools
import http.server
import os
import threading
import unittest

import samples
from chromium import start_browser

OPEN = """const [text, done] = arguments;
const until = async (holds) => { while (!holds()) await new Promise((go) => setTimeout(go, 50)); };
until(() => window.app && document.querySelector("main"))
  .then(() => app.openTraceFromBuffer({ buffer: new TextEncoder().encode(text).buffer, title: "" }))
  .then(() => until(() => app.trace && !app.isLoadingTrace)).then(done);"""

QUERY = """const [sql, done] = arguments;
app.trace.engine.query(sql).then((result) => {
  const rows = [];
  for (const row = result.iter({}); row.valid(); row.next()) {
    rows.push(result.columns().map((column) => String(row.get(column))));
  }
  done(rows);
});"""


class Files(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        # The UI looks for helpers on other hosts and local ports. It may reach only this server.
        policy = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"
        self.send_header("Content-Security-Policy", policy)
        super().end_headers()

    def log_message(self, *_):
        pass


class Perfetto(unittest.TestCase):
    def test_it_reads_the_trace_without_errors_and_agrees_with_the_op_table(self):
        files = functools.partial(Files, directory=os.environ["PERFETTO_UI"])
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), files)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        browser = start_browser()
        self.addCleanup(browser.quit)
        browser.set_script_timeout(120)
        browser.get(f"http://127.0.0.1:{server.server_port}/index.html")
        browser.execute_async_script(OPEN, (samples.sweep() / "trace.json").read_text())
        query = functools.partial(browser.execute_async_script, QUERY)

        self.assertEqual(query("select name from stats where severity != 'info' and value"), [])
        totals = {}
        for name, calls, ns, flops in query(
            "select name, count(*), sum(dur), sum(extract_arg(arg_set_id, 'args.flops'))"
            " from slice where category = 'op' group by name"
        ):
            totals |= {
                (name, "calls"): int(calls),
                (name, "ns"): int(ns),
                (name, "flops"): int(flops),
            }
        results = samples.load(samples.sweep() / "report.json")["results"]
        self.assertEqual(totals, dict(samples.op_totals(results)))
        self.assertEqual(query("select distinct category from slice where depth = 0"), [["run"]])
        counters = query("select name from counter_track")
        self.assertIn(["host live bytes"], counters)
        self.assertIn(["CPU percent"], counters)
