"""Lists why the spec leaves an element open. Run files store the codes, so none may change its meaning."""

from __future__ import annotations

import enum


class Reason(enum.IntEnum):
    text: str

    def __new__(cls, code: int, text: str = "") -> Reason:
        member = int.__new__(cls, code)
        member._value_ = code
        member.text = text
        return member

    NONE = 0, "the spec decides"
    NOT_A_NUMBER = 2, "NaN goes in or comes out, and the operator's text does not mention it"
    ILL_CONDITIONED = 3, "rounding errors may grow without bound here"
    UNCERTAIN_INPUT = 4, "it depends on a value that the spec does not fix"
    FLUSHED_SUBNORMAL = 5, "subnormals may be flushed to zero in arithmetic"
    SKIPPED_ROUNDING = 6, "rounding between nodes may be skipped"
    ZERO_SIGN = 7, "the sign of this zero is not given"
    NAN_ORDER = 8, "NaN has no place in an ordering"
    TIE = 9, "the spec does not say how a tie is broken"
    INTERMEDIATE_OVERFLOW = 10, "an intermediate result may overflow"
    INTEGER_OVERFLOW = 11, "integer overflow"
    DIVISION_BY_ZERO = 12, "division by zero"
    OUT_OF_RANGE = 13, "the value does not fit the target type"
    FRACTIONAL_INTEGER = 14, "the result is not whole, and no rounding to an integer is given"
    OUTSIDE_DOMAIN = 15, "the input is outside what the operator defines"
    EMPTY_REDUCTION = 16, "the spec gives no result for an empty set"
    TEXT_FORMAT = 17, "the spec does not fix how this number is written or read"
    WRITE_ORDER = 18, "several writes go to one element, in no given order"
    CONTRADICTION = 19, "the spec contradicts itself"
    NOT_STATED = 20, "the spec does not describe this case"
    CONVENTION = 21, "the text allows several conventions for this result"
