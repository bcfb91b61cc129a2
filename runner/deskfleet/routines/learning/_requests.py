"""What teaching runs' requests show: the fields that come from the row, and those that do not."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from deskfleet.routines._trace import Fields
from deskfleet.routines._values import COUNTERS
from deskfleet.routines.learning._origins import Origins, is_telling, references
from deskfleet.writes import RequiredFields

Requests = Mapping[str, Fields]
Required = dict[str, dict[str, str | list[str]]]

_MAX_LINES = 6
"""Of each run. More tell nothing new."""


def required_fields(runs: Sequence[tuple[Requests, Sequence[Origins]]]) -> Required:
    """The fields that had the row's values in every line of every run, by their write."""
    lines = [(sent, origins, own) for sent, own in runs for origins in own[:_MAX_LINES]]
    found = [dict.fromkeys(_explanations(*line)) for line in lines]
    required: Required = {}
    for explanation in dict.fromkeys(each for some in found for each in some):
        write, name, template, is_list = explanation
        texts = [origins.values.fill(template) for _, origins, _ in lines]
        holds = all(explanation in some or not t for some, t in zip(found, texts, strict=True))
        has_varied = len(set(filter(None, texts))) > 1
        if holds and (has_varied or any(is_telling(template, each) for _, each, _ in lines)):
            required.setdefault(write, {}).setdefault(name, [template] if is_list else template)
    return _without_aliases(required, [origins for _, origins, _ in lines])


def is_ordinary(odd: Requests, others: Sequence[Requests]) -> bool:
    """Whether one run sent nothing special: each field that the others agree on, it has too."""
    if not odd or any(len(each) != len(odd) for each in others):
        return False
    for own, *theirs in zip(odd.values(), *(each.values() for each in others), strict=True):
        ours, *rest = map(_by_name, (own, *theirs))
        for name in {name for fields in (ours, *rest) for name in fields}:
            agreed = {tuple(fields.get(name, ())) for fields in rest}
            if len(agreed) == 1 and tuple(ours.get(name, ())) not in agreed:
                return False
    return True


def has_required(requests: Requests, required: Mapping[str, RequiredFields]) -> bool:
    """Whether these requests would have passed a replay's `require`."""
    for write, fields in required.items():
        sent = _by_name(requests.get(write, ()))
        for name, value in fields.items():
            given = [text.replace("\r\n", "\n") for text in sent.get(name, ()) if text]
            wanted = [value] * max(1, len(given)) if isinstance(value, str) else value
            if given != [text for text in wanted if text]:
                return False
    return True


def _explanations(
    requests: Requests, origins: Origins, lines: Sequence[Origins]
) -> Iterator[tuple[str, str, str, bool]]:
    """The templates of a write, a field and its value, and whether that is sent for each line."""
    for write, fields in requests.items():
        for name, texts in _by_name(fields).items():
            is_list = len(set(texts)) > 1 or len(texts) == len(lines) > 1
            for template in _value_templates(texts, origins, lines, is_list=is_list):
                for named in origins.templates(name)[::-1]:
                    for of_write in origins.templates(write)[::-1]:
                        yield of_write, named, template, is_list
                        if len(texts) == len(lines) == 1:
                            yield of_write, named, template, True


def _value_templates(
    texts: Sequence[str], origins: Origins, lines: Sequence[Origins], *, is_list: bool
) -> list[str]:
    index = (origins.values.line or 0) if is_list else 0
    if is_list and (len(texts) < len(lines) or any(texts[len(lines) :])):
        return []
    templates = origins.templates(texts[index].replace("\r\n", "\n")) if texts[index] else ()
    return [each for each in templates if set(references(each)) - set(COUNTERS)]


def _without_aliases(required: Required, lines: Sequence[Origins]) -> Required:
    """Of the templates that name the same fields in every line, the first is kept."""
    kept: Required = {}
    names = set()
    for write, fields in required.items():
        for name, value in fields.items():
            filled = tuple((line.values.fill(write), line.values.fill(name)) for line in lines)
            if filled not in names:
                names.add(filled)
                kept.setdefault(write, {})[name] = value
    return kept


def _by_name(fields: Fields) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name, value in fields:
        found[name].append(value)
    return found
