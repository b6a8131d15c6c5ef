"""What each arithmetic primitive of JAX is in C and in NumPy. The helpers that C lacks are in `helpers.c.jinja`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Operation(NamedTuple):
    code: str  # each operand appears once, so that another operation can take its place
    fold: Callable[..., Any]
    neutral: float | None = None  # as either operand, it leaves the other as it is
    absorbing: float | None = None  # as either operand, it is the result


def _test(code: str, fold: Callable[..., Any], *units: float) -> Operation:
    return Operation(f"(float)({code})", fold, *units)


_IN_LIBM = {
    "abs": ("fabsf", np.abs),
    "acos": ("acosf", np.arccos),
    "asin": ("asinf", np.arcsin),
    "atan": ("atanf", np.arctan),
    "ceil": ("ceilf", np.ceil),
    "cos": ("cosf", np.cos),
    "exp": ("expf", np.exp),
    "expm1": ("expm1f", np.expm1),
    "floor": ("floorf", np.floor),
    "log": ("logf", np.log),
    "log1p": ("log1pf", np.log1p),
    "sin": ("sinf", np.sin),
    "sqrt": ("sqrtf", np.sqrt),
    "tan": ("tanf", np.tan),
    "tanh": ("tanhf", np.tanh),
}

OPERATIONS = {name: Operation(function + "({0})", fold) for name, (function, fold) in _IN_LIBM.items()} | {
    "add": Operation("({0} + {1})", np.add, 0),
    "add_any": Operation("({0} + {1})", np.add, 0),
    "sub": Operation("({0} - {1})", np.subtract),
    "mul": Operation("({0} * {1})", np.multiply, 1),
    "div": Operation("({0} / {1})", np.divide),
    "rem": Operation("fmodf({0}, {1})", np.fmod),
    "pow": Operation("powf({0}, {1})", np.power),
    "atan2": Operation("atan2f({0}, {1})", np.arctan2),
    "max": Operation("most({0}, {1})", np.maximum, -np.inf),
    "min": Operation("least({0}, {1})", np.minimum, np.inf),
    "neg": Operation("(-{0})", np.negative),
    "sign": Operation("sign({0})", np.sign),
    "square": Operation("square({0})", np.square),
    "rsqrt": Operation("(1.0f / sqrtf({0}))", lambda x: 1 / np.sqrt(x)),
    "logistic": Operation("(1.0f / (1.0f + expf(-{0})))", lambda x: 1 / (1 + np.exp(-x))),
    "to_integer": Operation("to_integer({0})", lambda x: np.trunc(np.where(np.isnan(x), 0, x))),
    "select_n": Operation("({0} != 0 ? {2} : {1})", lambda which, no, yes: np.where(which, yes, no)),
    "eq": _test("{0} == {1}", np.equal),
    "ne": _test("{0} != {1}", np.not_equal),
    "lt": _test("{0} < {1}", np.less),
    "le": _test("{0} <= {1}", np.less_equal),
    "gt": _test("{0} > {1}", np.greater),
    "ge": _test("{0} >= {1}", np.greater_equal),
    "is_finite": _test("fabsf({0}) < INFINITY", np.isfinite),
    "is_nan": Operation("is_nan({0})", np.isnan),
    "not": Operation("(1.0f - {0})", np.logical_not),
    "and": Operation("({0} * {1})", np.logical_and, 1, 0),
    "or": Operation("either({0}, {1})", np.logical_or, 0, 1),
    "xor": _test("{0} != {1}", np.logical_xor, 0),
}
