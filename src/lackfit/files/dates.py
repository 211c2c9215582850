"""Dates, with or without a time of day."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lackfit.errors import LackfitError
from lackfit.files.grid import Column
from lackfit.files.request import DATE_ORDERS, Request

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{{4}}|\d\d?|{_NAME})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    rf"(?P<b>\d\d?|{_NAME})(?:st|nd|rd|th)?[-/., ] ?(?P<c>\d{{4}}|\d\d?)"
    r"(?:(?:t|,? +|:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_ORDER_NAMES = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}


def date_parts(texts: pa.Array) -> pa.StructArray:
    """The fields of each text that is shaped like a date, and null for the others."""
    spaced = pc.replace_substring_regex(pc.utf8_lower(texts), rf"^(\d\d?)({_NAME})(\d)", r"\1 \2 \3")  # 01jan2024
    parts = pc.extract_regex(pc.replace_substring(spaced, "\u202f", " "), _DATE)
    has_year = pc.match_substring_regex(texts, r"\d{4}|^\D*\w+\W+\w+\W+\d\d|\d[A-Za-z]{3}\d\d")  # 1.2.3 is no date
    return pc.if_else(has_year, parts, None)


def dates(column: Column, texts: pa.Array, request: Request) -> np.ndarray:
    """The instants of a column's distinct `texts`, all of which are shaped like dates."""
    parts = date_parts(texts)
    fields = {field.name: parts.field(field.name) for field in parts.type}
    readings = {order: _days(fields, order) for order in _orders(fields, request)}
    order = min(readings, key=lambda key: np.isnat(readings[key]).sum())
    instants = readings[order] + _time_of_day(fields)
    if np.isnat(instants).any():
        raise LackfitError(
            f"{column.where(texts[int(np.isnat(instants).argmax())].as_py())}, which is no date in the order "
            f"{_ORDER_NAMES[order]}. Correct the cell, or give it to --na if it stands for a missing value."
        )
    for other, days in readings.items():
        if not np.isnat(days).any() and (differs := days != readings[order]).any():
            raise LackfitError(
                f"{column.where(texts[int(differs.argmax())].as_py())}, a date that could be {_ORDER_NAMES[order]} "
                f"or {_ORDER_NAMES[other]}. Give --dates {order} or --dates {other}."
            )
    first = np.datetime_as_string(readings[order][0], "D")
    if not texts[0].as_py().startswith(first):
        request.notes.append(f"Read the dates in {column.name!r} so that {texts[0].as_py()!r} is {first}.")
    return instants


def _orders(fields: dict[str, pa.Array], request: Request) -> tuple[str, ...]:
    if request.dates:
        return (request.dates,)
    marks = set(pc.unique(fields["mark"]).to_pylist())
    if marks == {"."}:  # nobody puts the month first between dots
        return ("dmy",)
    return DATE_ORDERS if marks == {"-"} and np.isfinite(_integers(fields["b"])).all() else ("dmy", "mdy")


def _integers(texts: pa.Array) -> np.ndarray:
    numeric = pc.match_substring_regex(texts, r"^\d")
    return pc.if_else(numeric, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _days(fields: dict[str, pa.Array], order: str) -> np.ndarray:
    """The dates under one order, which only applies where neither a month's name nor a full year settles it."""
    a, b, c = (_integers(fields[key]) for key in "abc")
    named_a, named_b = (
        pc.index_in(pc.utf8_slice_codeunits(fields[key], 0, 3), pa.array(_MONTHS)).to_numpy(zero_copy_only=False) + 1
        for key in "ab"
    )
    year_first = (a > 999) | ((order == "ymd") & (c < 100) & np.isfinite(a))
    month_first = np.isnan(a) | ((order == "mdy") & np.isfinite(b) & ~year_first)
    year = np.where(year_first, a, c)
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    month = np.where(month_first, np.fmin(a, named_a), np.fmin(b, named_b))
    day = np.where(year_first, c, np.where(month_first, b, a))
    valid = (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("M8[M]")
    days = months.astype("M8[D]") + np.where(valid, day - 1, 0).astype(np.int64)
    return np.where(valid & (days.astype("M8[M]") == months), days, np.datetime64("NaT", "D")).astype("M8[us]")


def _time_of_day(fields: dict[str, pa.Array]) -> np.ndarray:
    """The time since midnight, in UTC where a zone is given."""
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(_integers(fields[key])) for key in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half, sign = (fields[key].to_numpy(zero_copy_only=False) for key in ("half", "sign"))
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    minutes = 60 * hour + minute - np.where(sign == "-", -1, 1) * (60 * zone_hour + zone_minute)
    return np.where(valid, np.round((60 * minutes + second) * 1e6).astype("m8[us]"), np.timedelta64("NaT", "us"))
