"""`metrics.csv` and `checks.xml`."""

from typing import BinaryIO
from xml.etree import ElementTree

import polars as pl

from evalreport.results import Results
from evalreport.results.numbers import place, short


def write_metrics_csv(results: Results, stream: BinaryIO) -> None:
    """A name that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = pl.col("model", "by", "group", "class")
    formula = text.str.contains(r"^\s*[=+\-@]|^[\t\r]") & ~text.str.contains(r"^[+-]?\d*\.?\d+$")
    safe = pl.when(formula).then(text.str.replace("^", "'")).otherwise(text)
    results.metrics.lazy().with_columns(safe).sink_csv(stream)


def checks_xml(results: Results) -> str:
    """JUnit. An inconclusive check is an error, and one that only warns is never a failure."""
    tags = {"fail": "failure", "inconclusive": "error", "skipped": "skipped"}
    root = ElementTree.Element("testsuites", name="evalreport")
    suite = ElementTree.SubElement(root, "testsuite", name=short(results.study.title, 200))
    for check in results.checks:
        name = f"{check.metric} {check.rule}, {place(check.by, check.group)}"
        case = ElementTree.SubElement(
            suite, "testcase", classname=short(check.model, 200), name=name
        )
        value = "no value" if check.value is None else f"{check.value:.6g}"
        message = f"{check.status}: {value}" + f" ({check.note})" * bool(check.note)
        if check.status == "skipped" or (check.status in tags and check.severity == "fail"):
            ElementTree.SubElement(case, tags[check.status], message=message)
        else:
            ElementTree.SubElement(case, "system-out").text = message
    counted = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        element.attrib |= {
            k: str(len(suite.findall(f"testcase/{tag}"))) for k, tag in counted.items()
        }
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"
