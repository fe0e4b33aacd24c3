"""The HTML report in headless Chromium."""

import samples
from page_case import PageCase
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select


class Page(PageCase):
    def test_charts_have_a_mark_for_each_figure(self):
        result = self.open_first(samples.sweep())
        ops = result["ops"]
        working = [op for op in ops if op["executed_flops"] > 0]
        self.assertEqual(len(self.all("roofline", "circle.mark")), len(working))
        self.assertEqual(len(self.all("latency", "circle.mark")), 4)
        self.assertEqual(len(self.all("throughput", "circle.mark")), 4)
        self.assertEqual(len(self.all("run-memory", ".target")), len(ops))
        self.assertEqual(len(self.all("peak", "tbody tr")), len(result["memory"]["at_peak"]))
        self.assertIn("batch size, log scale", self.texts("latency", ".title"))
        self.assertTrue(self.all("distribution", "rect.mark") and self.all("memory", ".curve"))
        self.check_health()

    def test_ops_sort_and_filter(self):
        ops = self.open_first(samples.sweep())["ops"]
        by_time = [op["name"] for op in sorted(ops, key=lambda op: -op["time_ms"]["p50"])]
        self.assertEqual(self.texts("ops", "td:nth-child(2)"), by_time)
        step = self.all("ops", "th button")[0]
        for expected in ops[::-1], ops:
            self.click(step)
            self.assertEqual(self.texts("ops", "td:nth-child(2)"), [op["name"] for op in expected])
        self.all("ops", "input")[0].send_keys("LAYER4 downsample")
        self.assertEqual(self.texts("ops", "td:nth-child(2)"), ["layer4.0.downsample.0/conv2d"])
        self.assertEqual(self.texts("ops", "[role=status]"), [f"1 of {len(ops)} ops"])
        self.check_health()

    def test_flame_chart_is_to_scale_and_zooms_with_tooltips(self):
        layers = self.open(samples.version_1())["results"][0]["layers"]
        widest = max((layer for layer in layers if layer["depth"] == 0), key=lambda x: x["percent"])
        whole = self.all("flame", "rect")[0].rect["width"]

        def box():
            return max(self.all("flame", "rect[y='24']"), key=lambda rect: rect.rect["width"])

        self.assertAlmostEqual(100 * box().rect["width"] / whole, widest["percent"], delta=0.5)
        self.click(box())
        self.assertEqual(box().rect["width"], whole)
        webdriver.ActionChains(self.browser).move_to_element(box()).perform()
        self.assertIn(widest["name"], self.browser.find_element(By.ID, "tooltip").text)
        self.check_health()

    def test_choosing_among_forty_results_on_a_phone(self):
        self.open(samples.forty(), width=360)
        self.assertEqual(len(self.all("latency", "circle.mark")), 40)
        self.click(self.all("summary", "tbody td:first-child")[1])
        picker = Select(self.browser.find_element(By.CSS_SELECTOR, ".picker select"))
        self.assertEqual(picker.first_selected_option, picker.options[1])
        picker.select_by_index(39)
        self.assertIn("batch 2, 1 thread, 2 callers", self.texts("tiles", ".note"))
        self.assertTrue(self.browser.current_url.endswith("#result-40"))
        self.check_health()

    def test_a_session_shows_its_scopes_events_leaks_and_classes(self):
        self.open(samples.session())
        boxes = ["all scopes · 8.00 ms", "request · 8.00 ms", "decode · 2.00 ms"]
        self.assertEqual(self.texts("scope-flame", "svg text"), boxes)
        self.assertEqual(self.texts("events", "td"), ["queue", "3", "1.50", "1.00", "2.00"])
        self.assertEqual(self.texts("leaks", "td")[:2], ["cache", "4.00 KiB"])
        self.assertEqual(self.texts("predictions", "td"), ["tabby", "281", "62.5%"])
        self.check_health()

    def test_theme_follows_the_system_and_the_button(self):
        color = "getComputedStyle(document.body).backgroundColor"
        self.open(samples.sweep())
        light = self.value(color)
        self.open(samples.sweep(), scheme="dark")
        self.assertNotEqual(self.value(color), light)
        self.browser.find_element(By.ID, "theme").click()
        self.assertEqual(self.value(color), light)

    def test_odd_names_stay_text(self):
        for folder, ending in (samples.sweep(), "\ufffd"), (samples.odd(), ""):
            self.open(folder)
            title = self.value("document.querySelector('h1').textContent")
            self.assertEqual(title, samples.ODD + ending)
            self.assertEqual(
                self.value("[document.images.length, document.scripts.length]"), [0, 2]
            )
            self.check_health()

    def test_old_and_sparse_reports_are_drawn(self):
        samples.program(
            "report", samples.VERSION_1, samples.sweep(), "--output-dir", samples.SCRATCH
        )
        for folder in samples.SCRATCH, samples.version_1(), *samples.sparse():
            with self.subTest(folder.name):
                self.open(folder)
                self.assertTrue(self.value("document.querySelector('.card') !== null"))
                self.check_health()
