"""The verdict, its charts, the model's graph and a comparison's page, in headless Chromium."""

import itertools
import json

import samples
from page_case import PageCase
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

BOXES = """[...document.querySelectorAll('[data-part={}] svg[role] > text:not(.title)')]
    .map((node) => node.getBoundingClientRect().toJSON())"""


class Choosing(PageCase):
    def check_no_labels_overlap(self, part):
        boxes = self.value(BOXES.format(part))
        self.assertGreater(len(boxes), 4)
        for a, b in itertools.combinations(boxes, 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            up = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            self.assertFalse(across > 0 and up > 3, (a, b))

    def test_the_verdict_comes_first_and_every_other_result_says_why_it_lost(self):
        report = self.open(samples.loaded())
        self.assertEqual(
            self.value("document.querySelector('[data-part]').dataset.part"), "verdict"
        )
        best = report["results"][report["recommendation"]["best"]]
        self.assertIn(best["model"], self.texts("verdict", "li")[0])
        self.assertIn("--rate 1000", self.texts("verdict", "code")[0])
        cells = self.texts("summary", "td")
        self.assertEqual((cells.count("best"), cells.count("overloaded")), (1, 4))
        trials = sum(len(result["load"]["trials"]) for result in report["results"][::2])
        self.assertEqual(len(self.all("rate", "circle.mark")), 4 + trials)
        self.check_health()

    def test_the_pareto_front_holds_what_nothing_beats_in_both(self):
        self.open(samples.candidates([(70, 10), (69, 20), (80, 40), (75, 50), (85, None)]))
        marks = [mark.get_attribute("class") for mark in self.all("pareto", "circle.mark")]
        self.assertEqual(marks, ["mark front", "mark", "mark front", "mark", "mark hollow"])
        left = [mark.rect["x"] for mark in self.all("pareto", "circle.mark")]
        self.assertEqual(left, sorted(left))
        self.check_health()

    def test_sixty_results_keep_their_axes_readable(self):
        folder = samples.candidates([(55 + n * 7 % 30, 0.5 * 1.15**n) for n in range(60)])
        for width in 360, 1280:
            self.open(folder, width)
            self.assertEqual(len(self.all("pareto", "circle.mark")), 60)
            self.assertEqual(len(self.texts("rate", ".legend span")), 10)
            for part in "pareto", "rate":
                self.check_no_labels_overlap(part)
            self.check_health()

    def test_the_graph_folds_by_layer_and_draws_each_edge(self):
        ops = self.open_first(samples.sweep())["ops"]
        fold, unfold = self.all("graph", ".filter button")
        self.click(unfold)
        self.assertEqual(len(self.all("graph", "rect.node")), len(ops))
        paths = [edge.get_attribute("d") for edge in self.all("graph", ".edge")]
        arrowheads = sum(path.count("m") for path in paths)
        self.assertEqual(arrowheads, sum(len(op["input_steps"]) for op in ops))
        self.click(fold)
        layers = [text for text in self.texts("graph", "text") if text.startswith("▸")]
        self.assertEqual([text.split()[1] for text in layers], [f"layer{n}" for n in (1, 2, 3, 4)])
        self.click(self.all("graph", "[role=button]")[0])
        self.assertIn("▸ layer1.1 · 2 steps", self.texts("graph", "text"))
        self.check_health()

    def test_the_graph_is_coloured_by_time_memory_or_int8_error(self):
        results = self.open(samples.loaded())["results"]
        index = [result["precision"] for result in results].index("int8")
        self.click(self.all("summary", "tbody td:first-child")[index])
        self.click(self.all("graph", ".filter button")[1])
        scale = Select(self.all("graph", "select")[0])
        self.assertEqual(len(scale.options), 3)
        scale.select_by_index(2)
        worst = max(results[index]["layer_errors"], key=lambda layer: layer["own_error"])
        self.assertIn(worst["name"], self.texts("graph", 'g:has(> [style*="70%"])')[0])
        self.check_health()

    def test_a_graph_of_2000_steps_starts_folded(self):
        self.open(samples.deep(500))
        self.assertEqual(len(self.all("graph", "rect.node")), 10)
        self.click(self.all("graph", ".filter button")[1])
        self.assertEqual(self.value("document.querySelectorAll('rect.node').length"), 2000)
        self.assertEqual(len(self.texts("ops", "tbody tr")), 200)
        self.value("document.querySelector('[data-part=ops] .scroll').scrollTop = 1e6")
        WebDriverWait(self.browser, 20).until(lambda _: len(self.texts("ops", "tbody tr")) > 200)
        self.check_health()

    def test_a_comparison_has_a_bar_for_each_change_and_keeps_names_as_text(self):
        report = samples.load(samples.sweep() / "report.json")
        for result in report["results"]:
            result["samples_ms"] = [2 * ms for ms in result["samples_ms"]]
            result["latency_ms"]["p50"] *= 2
        slower, page = samples.SCRATCH / "slower.json", samples.SCRATCH / "compare.html"
        slower.write_text(json.dumps(report))
        old = samples.sweep() / "report.json"
        samples.program("compare", old, slower, "--as", samples.ODD, "--html", page)
        self.visit(page)
        self.assertEqual(len(self.all("changes", "circle.mark")), 4)
        self.assertEqual(self.texts("outcome", "td").count("+100.0%"), 4)
        self.assertEqual(self.value("[document.images.length, document.scripts.length]"), [0, 2])
        self.check_health()
