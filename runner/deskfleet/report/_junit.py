"""The report as JUnit XML: one test case for each task, so that a CI server can show a batch."""

import re
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pydantic import JsonValue

from deskfleet.report._data import ReportData, TaskReport
from deskfleet.report._formatting import format_value
from deskfleet.report._json import result_columns
from deskfleet.scheduler.results import describe_unproved
from deskfleet.status import JUDGED_STATUSES, PENDING_STATUSES, SUCCESS_STATUSES

_FORBIDDEN_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CASE_PROPERTIES = "cause", "proved", "not_proved", "driver"
_COUNTED_TAGS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write_junit(data: ReportData, file: TextIO) -> None:
    root = Element("testsuites", name="deskfleet")
    suite = SubElement(root, "testsuite", name=data.overall.name, id=data.batch.id)
    _add_properties(
        suite,
        completion=data.completion.words,
        not_proved=describe_unproved(data.not_proved),
        replayed=data.replay_share.words if data.replay_share else None,
    )
    suite.extend([_test_case(task, bool(data.batch.ended)) for task in data.tasks])
    counts = {name: str(len(suite.findall(f"*/{tag}"))) for name, tag in _COUNTED_TAGS.items()}
    for element in (root, suite):
        element.attrib.update(
            counts, tests=str(len(data.tasks)), time=f"{data.overall.vm_seconds:.3f}"
        )
    indent(root)
    file.write(f'<?xml version="1.0" encoding="utf-8"?>\n{to_xml(root)}\n')


def to_xml(element: Element) -> str:
    """Serialise an element. Characters that XML 1.0 cannot hold are shown as their escapes."""
    return _FORBIDDEN_IN_XML.sub(lambda found: ascii(found[0])[1:-1], tostring(element, "unicode"))


def _test_case(task: TaskReport, batch_ended: bool) -> Element:
    """A task that an ended batch never started is an error, since CI passes a skipped test."""
    run, provenance = task.run, task.provenance
    case = Element(
        "testcase", name=run.task, classname=provenance.application, time=f"{task.vm_seconds:.3f}"
    )
    columns = result_columns(task)
    _add_properties(case, **{name: columns[name] for name in _CASE_PROPERTIES})
    if run.status in PENDING_STATUSES and not batch_ended:
        SubElement(case, "skipped", message=run.reason or run.status)
    elif run.status not in SUCCESS_STATUSES:
        tag = "failure" if run.status in JUDGED_STATUSES else "error"
        SubElement(case, tag, type=run.status, message=task.headline).text = task.reason
    output = f"{run.id}: {run.status}, with {provenance.model}\n{format_value(run.answer)}"
    SubElement(case, "system-out").text = output.strip()
    return case


def _add_properties(parent: Element, **values: JsonValue) -> None:
    if texts := {name: format_value(value) for name, value in values.items() if value}:
        SubElement(parent, "properties").extend(
            [Element("property", name=name, value=text) for name, text in texts.items()]
        )
