"""Writes a number as a section of a format shows it, with US English separators."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from deskfleet.workbook._format_codes import Token, UnknownFormat

_PADDING = {"0": "0", "?": " ", "#": ""}
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)


def format_number(size: Decimal, tokens: list[Token], *, minus: bool) -> str:
    """The text of a number's absolute value, with a minus sign unless it rounds to zero."""
    symbols = [token.symbol for token in tokens]
    size = size.scaleb(2 * symbols.count("%"))
    if "general" in symbols:
        text = "".join(f"{size:f}" if t.symbol == "general" else t.text for t in tokens)
    elif exponent := next((n for n, s in enumerate(symbols) if s in ("e+", "e-")), 0):
        text = _scientific(size, tokens[:exponent], tokens[exponent], tokens[exponent + 1 :])
    elif fraction := _FRACTION.fullmatch("".join(map(_shape, tokens)) if "/" in symbols else ""):
        text = _fraction(size, tokens, fraction)
    else:
        text, size = _decimal(size, tokens)
    text = text.strip()
    return f"-{text}" if minus and size and text else text


def _decimal(size: Decimal, tokens: list[Token]) -> tuple[str, Decimal]:
    """The text, and the number as it was rounded."""
    whole: list[Token] = []
    places: list[Token] = []
    part, grouped, previous = whole, False, ""
    for position, token in enumerate(tokens):
        if token.symbol == "," and previous in _PADDING:
            following = next((t.symbol for t in tokens[position:] if t.symbol != ","), "")
            if following in _PADDING:
                grouped = True
            else:
                size = size.scaleb(-3)
            continue
        previous = token.symbol
        if token.symbol == "." and part is whole:
            part = places
        else:
            part.append(token)
    rounded = size.quantize(Decimal(1).scaleb(-_count(places)), context=_EXACT)
    digits, _, decimals = f"{rounded:f}".partition(".")
    digits = digits.lstrip("0")
    if part is whole:
        return _whole(digits, whole, grouped=grouped), rounded
    rest = iter(decimals.rstrip("0"))
    after = (next(rest, _PADDING[t.symbol]) if t.symbol in _PADDING else t.text for t in places)
    if _count(places) and not _count(whole):
        whole.append(Token("#", "#"))
    return f"{_whole(digits, whole, grouped=grouped)}.{''.join(after)}", rounded


def _whole(digits: str, tokens: list[Token], *, grouped: bool = False) -> str:
    """Fills the placeholders from the right. The first takes every digit that is left."""
    pieces, left, written = [], _count(tokens), 0
    for symbol, text in reversed(tokens):
        if symbol not in _PADDING:
            pieces.append(text)
            continue
        left -= 1
        digits, taken = (digits[:-1], digits[-1:]) if left else ("", digits)
        for digit in reversed(taken or _PADDING[symbol]):
            is_boundary = grouped and written and written % 3 == 0 and digit != " "
            pieces.append(f"{digit}," if is_boundary else digit)
            written += 1
    return "".join(reversed(pieces))


def _scientific(size: Decimal, mantissa: list[Token], sign: Token, power: list[Token]) -> str:
    step = max(
        _count(mantissa[: next((n for n, t in enumerate(mantissa) if t[0] == "."), None)]), 1
    )
    exponent = size.adjusted() // step * step if size else 0
    text, rounded = _decimal(size.scaleb(-exponent), mantissa)
    if rounded >= 10**step:
        exponent += step
        text, _ = _decimal(size.scaleb(-exponent), mantissa)
    mark = sign.text[0] + ("-" if exponent < 0 else sign.text[1].strip("-"))
    return text + mark + _whole(str(abs(exponent)), power)


_FRACTION = re.compile(r"(?P<whole>.*?)(?P<above>0+)/(?P<below>0+|9[09]*)(?P<after>x*)")


def _shape(token: Token) -> str:
    """One character for each token, for `_FRACTION` to match."""
    if token.symbol in _PADDING:
        return "0"
    return "/" if token.symbol == "/" else "9" if re.fullmatch("[1-9]", token.text) else "x"


def _fraction(size: Decimal, tokens: list[Token], shape: re.Match[str]) -> str:
    whole, below, after = (tokens[slice(*shape.span(part))] for part in ("whole", "below", "after"))
    if shape["below"][0] == "9":
        denominator = int("".join(token.text for token in below))
        numerator = int((size * denominator).to_integral_value(ROUND_HALF_UP))
    elif len(below) < 10:
        nearest = Fraction(size).limit_denominator(10 ** len(below) - 1)
        numerator, denominator = nearest.as_integer_ratio()
    else:
        raise UnknownFormat
    units, numerator = divmod(numerator, denominator) if _count(whole) else (0, numerator)
    text = _whole(str(units) if units or not numerator else "", [t for t in whole if t[0] != ","])
    if numerator or not _count(whole):
        text += f"{numerator}/{denominator}"
    return text + "".join(token.text for token in after)


def _count(tokens: list[Token]) -> int:
    return sum(token.symbol in _PADDING for token in tokens)
