"""What the tests of the HTML pages share."""

import json
import unittest

import samples
from chromium import start_browser
from selenium.webdriver.common.by import By


def emulate(browser, width, scheme, height=900, scale=1):
    size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


class PageCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def visit(self, file, width=1280, scheme="light"):
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        emulate(self.browser, width, scheme)
        self.address = file.as_uri()
        self.browser.get(self.address)

    def open(self, folder, width=1280, scheme="light"):
        self.visit(folder / "report.html", width, scheme)
        return samples.load(folder / "report.json")

    def open_first(self, folder):
        """The result whose details the page starts with."""
        report = self.open(folder)
        return report["results"][report["recommendation"]["best"]]

    def check_health(self):
        self.assertEqual(self.browser.get_log("browser"), [])
        events = [json.loads(e["message"])["message"] for e in self.browser.get_log("performance")]
        sent = [e["params"]["request"]["url"] for e in events if e["method"].endswith("WillBeSent")]
        self.assertEqual([url for url in sent if not url.startswith("data:")], [self.address])
        page = self.value("document.querySelector('main').innerHTML")
        self.assertNotRegex(page, r"NaN|Infinity|undefined|\bnull\b|\[object")
        self.assertLessEqual(
            self.value("document.documentElement.scrollWidth"), self.value("innerWidth")
        )

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def all(self, part, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, f"[data-part={part}] {selector}")

    def texts(self, part, selector):
        nodes = f"[...document.querySelectorAll('[data-part={part}] {selector}')]"
        return self.value(f"{nodes}.map((node) => node.textContent)")

    def click(self, element):
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()
