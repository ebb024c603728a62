"""JUnit XML, for CI systems: a suite for each run and a case for each result."""

from xml.etree import ElementTree

from ..probe import Status
from .model import Report, Result, Run
from .terminal import Terminal
from .wording import details, headline, place_in_file, printable

_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report, terminal: Terminal) -> str:
    root = ElementTree.Element("testsuites", name="conformance")
    for run in report.runs:
        suite = ElementTree.SubElement(root, "testsuite", name=printable(f"{run.target} against {run.against}"))
        suite.extend([_case(result, run) for result in run.results])
        _count(suite)
    _count(root)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _case(result: Result, run: Run) -> ElementTree.Element:
    finding = result.finding
    about = ", ".join(filter(None, [place_in_file(finding), finding.subject, finding.variant]))
    name = f"{result.check} [{about}]" if about else result.check
    # CI systems split a class name at its dots.
    driver = f".driver-{run.driver.replace('.', '_')}" if run.driver else ""
    classname = printable(f"{run.target}.{run.profile}{driver}")
    case = ElementTree.Element("testcase", classname=classname, name=printable(name))
    message = printable(headline(finding))
    body = "\n".join([message, *(f"{label}: {printable(text)}" for label, text in details(finding))])
    tags = {Status.FAIL: "failure", Status.ERROR: "error", Status.SKIP: "skipped"}
    tag = tags.get(Status.FAIL if run.strict and result.status is Status.WARN else result.status)
    if tag and result.known:  # a CI system fails the build for any failure in the file
        tag, message = "skipped", f"known {tag}: {message}"
    if tag:
        ElementTree.SubElement(case, tag, message=message).text = body
    else:
        ElementTree.SubElement(case, "system-out").text = f"{result.status.value}: {body}"
    return case


def _count(element: ElementTree.Element) -> None:
    element.set("tests", str(len(element.findall(".//testcase"))))
    for attribute, tag in _TOTALS.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
