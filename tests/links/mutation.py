"""Alters a module's code in one place at a time."""

import ast
import copy
import inspect

SWAPS = {
    **{ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq},
    **{ast.In: ast.NotIn, ast.NotIn: ast.In, ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.And: ast.Or, ast.Or: ast.And},
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Not: ast.UAdd},
}
BOUNDS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}


def alterations(node):
    """Each way to make this node wrong."""
    if isinstance(node, ast.Compare):
        for index, operator in enumerate(node.ops):
            yield _with_operator(node, index, SWAPS[type(operator)])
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


def finer_alterations(node):
    """Those, and a bound that is off by one case, a lost assignment, and a condition that always holds."""
    yield from alterations(node)
    if isinstance(node, ast.Compare):
        for index, operator in enumerate(node.ops):
            if type(operator) in BOUNDS:
                yield _with_operator(node, index, BOUNDS[type(operator)])
    elif isinstance(node, ast.Assign | ast.Return):
        yield ast.Pass()
    elif isinstance(node, ast.If):
        yield ast.If(ast.Constant(True), node.body, node.orelse)


def _with_operator(node, index, operator):
    return ast.Compare(node.left, [*node.ops[:index], operator(), *node.ops[index + 1 :]], node.comparators)


def mutants(module, alterations=alterations):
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
