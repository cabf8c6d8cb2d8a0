"""`junit.xml`. Its tests are a run's checks and not its cases, so that it is red exactly when the run is."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalfw.results.blocks import printable
from evalfw.results.summary import RunSummary
from evalfw.results.sweep import SweepSummary, problems_of
from evalfw.store import UnstartedJob

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def to_junit(summary: RunSummary | SweepSummary) -> bytes:
    root = Element("testsuites", name="evalfw")
    jobs = list(summary.jobs.values()) if isinstance(summary, SweepSummary) else [summary]
    root.extend([_suite(job, summary.id) for job in jobs])
    for element in [root, *root]:
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in _COUNTS.items()}
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _suite(job: RunSummary | UnstartedJob, sweep_id: str) -> Element:
    if isinstance(job, UnstartedJob):
        suite = Element("testsuite", name=f"{sweep_id}-{job.job}", time="0")
        classname = f"evalfw.job{job.job}"
        tests = []
    else:
        suite = Element("testsuite", name=job.id, time=str(round(job.run.seconds, 3)))
        classname = f"evalfw.job{job.run.job}" if job.run.sweep else "evalfw"
        tests = [test for section in job.sections for test in section.tests()]
    element = SubElement(suite, "testcase", classname=classname, name="the run is complete")
    if problems := problems_of(job):
        SubElement(element, "error", message=printable(" ".join(problems)))
    for test in tests:
        element = SubElement(suite, "testcase", classname=classname, name=printable(test.name))
        if test.passed:
            SubElement(element, "system-out").text = printable(test.message)
        else:
            tag = "skipped" if test.passed is None else "failure"
            SubElement(element, tag, message=printable(test.message)).text = printable(test.details)
    return suite
