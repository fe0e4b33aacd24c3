"""JSON against its schema, CSV and Markdown through real parsers, and a comma-decimal locale."""

import csv
import html
import os
import re
import subprocess
import sys
import unittest

import jsonschema
import samples


class Texts(unittest.TestCase):
    def test_reports_keep_to_the_schema(self):
        schema = samples.load(samples.ROOT / "docs/report.schema.json")
        jsonschema.Draft202012Validator.check_schema(schema)
        validator = jsonschema.Draft202012Validator(schema)
        ranking = samples.SCRATCH / "ranking.json"
        samples.program("report", samples.VERSION_1, samples.VERSION_1, "--json", ranking)
        measured = [folder / "report.json" for folder in (samples.sweep(), samples.loaded())]
        for path in *measured, ranking, samples.VERSION_1:
            validator.validate(samples.load(path))
        self.assertFalse(validator.is_valid({**samples.load(ranking), "results": [{}]}))

    def test_csv_has_the_figures_and_names_of_the_json(self):
        for folder in samples.sweep(), samples.odd():
            report = samples.load(folder / "report.json")
            with open(folder / "report.csv", newline="", encoding="utf-8") as file:
                for row, result in zip(csv.DictReader(file), report["results"], strict=True):
                    self.assertEqual(float(row["p50_ms"]), result["latency_ms"]["p50"])
                    self.assertEqual(int(row["flops"]), result["flops"])
                    self.assertEqual(row["label"], "'" + report["label"])
            with open(folder / "ops.csv", newline="", encoding="utf-8") as file:
                self.assertEqual(
                    [row["op"].removeprefix("'") for row in csv.DictReader(file)],
                    [op["name"] for result in report["results"] for op in result["ops"]],
                )

    def test_markdown_makes_no_markup_of_a_name(self):
        extensions = ["-e", "table", "-e", "strikethrough", "-e", "autolink"]
        command = ["cmark-gfm", "--unsafe", *extensions, samples.odd() / "report.md"]
        page = subprocess.check_output(command).decode()
        ours = "pre code h3 h4 p ul li strong table thead tbody tr th td details summary"
        self.assertEqual(set(re.findall(r"<([^/][^ >]*)", page)), set(ours.split()))
        first_cell = re.search(r"<td[^>]*>(.*)</td>", page)[1]
        self.assertEqual(html.unescape(first_cell), samples.ODD.replace("\n", " "))

    def test_a_comma_decimal_locale_changes_nothing(self):
        locales = samples.SCRATCH / "locales"
        locales.mkdir()
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", locales / "de"], check=True)
        german = {**os.environ, "LOCPATH": str(locales), "LC_ALL": "de"}
        probe = "import locale; locale.setlocale(locale.LC_ALL, ''); print(locale.str(0.5))"
        self.assertEqual(
            subprocess.check_output([sys.executable, "-c", probe], env=german), b"0,5\n"
        )
        for flag in "--json", "--html", "--csv", "--markdown":
            flags = ["report", samples.VERSION_1, "--latency-budget-ms", "999.5", flag, "-"]
            self.assertEqual(samples.program(*flags, env=german), samples.program(*flags))
        # The library, in an application that takes its locale from the environment.
        suite = [samples.ROOT / "build/tests/reports_tests", "--test-case=*locale*"]
        output = subprocess.check_output(suite, env=german).decode()
        self.assertRegex(output, r"test cases: +1 \| +1 passed")
