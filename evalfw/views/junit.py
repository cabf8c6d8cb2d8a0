"""`junit.xml`. Its tests are the gate's checks and not the cases, so that it is red exactly when the run is."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalfw.core.records import Summary
from evalfw.views.blocks import Line, name_of, printable
from evalfw.views.gate import describe_check
from evalfw.views.scores import worst_cases


def to_junit(summary: Summary) -> bytes:
    root = Element("testsuites", name="evalfw")
    for job in summary.get("jobs", [summary]):
        suite = SubElement(root, "testsuite", name=job["run"], time=str(job.get("seconds", 0)))
        suite.extend(_tests(job))
    for element in [root, *root]:
        counts = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in counts.items()}
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _tests(job: Summary) -> Iterator[Element]:
    classname = f"evalfw.job{job['job']}" if "job" in job else "evalfw"
    yield (test := Element("testcase", classname=classname, name="the run is complete"))
    if job["problems"]:
        SubElement(test, "error", message=printable(" ".join(job["problems"])))
    for check in job.get("checks", ()):
        against = "minimum" if "minimum" in check else "baseline"
        yield (test := Element("testcase", classname=classname, name=printable(f"{name_of(check)}: {against}")))
        finding, judge = printable(describe_check(check, job)), job["judges"].get(check["judge"])
        if check["passed"]:
            SubElement(test, "system-out").text = finding
        else:
            worst = (
                [block.text for block in worst_cases(check["judge"], judge) if isinstance(block, Line)] if judge else []
            )
            outcome = SubElement(test, "skipped" if check["passed"] is None else "failure", message=finding)
            outcome.text = printable("\n".join(worst))
