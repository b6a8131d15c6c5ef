"""Alters the gate's code in one place at a time. Its tests must notice every alteration."""

import ast
import copy
import inspect
import sys
import tempfile
import types
from pathlib import Path

import pytest

from selfright.links.mavlink import gate, ledger, rules
from tests.links.mavlink import test_vehicle_gate as checks

SWAPS = {
    **{ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq},
    **{ast.In: ast.NotIn, ast.NotIn: ast.In, ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.And: ast.Or, ast.Or: ast.And},
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Not: ast.UAdd},
}


def alterations(node):
    """Each way to make this node wrong."""
    if isinstance(node, ast.Compare):
        for index, operator in enumerate(node.ops):
            operators = [*node.ops[:index], SWAPS[type(operator)](), *node.ops[index + 1 :]]
            yield ast.Compare(node.left, operators, node.comparators)
    elif isinstance(node, ast.BoolOp):
        yield ast.BoolOp(SWAPS[type(node.op)](), node.values)
        for index in range(len(node.values)):
            rest = node.values[:index] + node.values[index + 1 :]
            yield ast.BoolOp(node.op, rest) if rest[1:] else rest[0]
    elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.AugAssign) and type(node.op) in SWAPS:
        altered = copy.copy(node)
        altered.op = SWAPS[type(node.op)]()
        yield altered
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield ast.Constant(not node.value if isinstance(node.value, bool) else 2 * node.value + 1)
    elif isinstance(node, ast.If | ast.Delete) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
        yield ast.Pass()


def mutants(module):
    """Of the functions, and not the tables: the tests give those values where they matter."""
    tree = ast.parse(inspect.getsource(module))
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        for parent in ast.walk(function):
            for field in set(parent._fields) - {"returns", "annotation"}:
                value = getattr(parent, field)
                for index, node in enumerate(value if isinstance(value, list) else [value]):
                    for altered in alterations(node):
                        others = [*value[:index], altered, *value[index + 1 :]] if isinstance(value, list) else altered
                        setattr(parent, field, others)
                        first_line = ast.unparse(node).splitlines()[0]
                        yield (
                            f"{function.name}: {first_line} -> {ast.unparse(altered)}",
                            ast.fix_missing_locations(tree),
                        )
                        setattr(parent, field, value)


def passes(tree, module, tests):
    """Whether every test passes with the module's code replaced. The test that fails moves to the front."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for each in (rules, ledger, gate):
            copied = types.ModuleType(each.__name__)
            patch.setitem(sys.modules, each.__name__, copied)
            patch.setattr(checks, each.__name__.rpartition(".")[2], copied)
            exec(compile(tree, "mutant", "exec") if each is module else CODE[each], vars(copied))
        for test in list(tests):
            try:
                test(Path(tempfile.mkdtemp(dir=folder)))
            except (Exception, pytest.fail.Exception):
                tests.sort(key=lambda other: other is not test)
                return False
    return True


CODE = {each: compile(inspect.getsource(each), "original", "exec") for each in (rules, ledger, gate)}


@pytest.mark.parametrize("module", CODE, ids=lambda module: module.__name__)
def test_no_mutant_survives(module):
    tests = [function for name, function in vars(checks).items() if name.startswith("test_")]
    assert passes(ast.parse(inspect.getsource(module)), module, tests)
    verdicts = [(name, passes(tree, module, tests)) for name, tree in mutants(module)]
    assert len(verdicts) > 30
    survivors = {name for name, survived in verdicts if survived}
    assert not survivors, "\n".join(survivors)
