"""The symbolic form as a reader writes it."""

from riskwise.data.formulas.expression import spelt
from riskwise.models.symbolic.terms import Names
from riskwise.models.symbolic.tree import GAP, Expr

_SIGNS = {"<": "<", "<=": "≤", ">": ">", ">=": "≥", "==": "=", "!=": "≠"}
_SUM, _PRODUCT, _POWER, _ATOM = range(4)

SYMBOLS = Names(
    lambda name: Expr("held", (GAP,), spelt(name)),
    lambda name, level: Expr("is", (GAP,), f"{spelt(name)} = {level}"),
)


def figure(value: float, digits: int = 7) -> str:
    return f"{value + 0:.{digits}g}".replace("-", "−", bool(value < 0))


def written(node: Expr, least: int = _SUM) -> str:
    """In brackets if it binds more loosely than `least`. A condition stands in square ones."""
    text, rank = _ranked(node)
    return f"({text})" if rank < least else text


def _ranked(node: Expr) -> tuple[str, int]:
    match node.op, node.args:
        case "number", _:
            return figure(node.value, 10), _ATOM if node.value >= 0 else _PRODUCT
        case "held", _ if node.value:
            return node.value, _ATOM
        case "held" | "bounded", (x,):
            return _ranked(x)
        case "is", _:
            return f"[{node.value}]", _ATOM
        case "sum", (first, *others):
            return written(first) + "".join(map(_added, others)), _SUM
        case "product", (first, *others):
            rest = " × ".join(written(x, _POWER) for x in others)
            return f"−{rest}" if first.equals(
                -1
            ) else f"{written(first, _PRODUCT)} × {rest}", _PRODUCT
        case "/", (x, y):
            return f"{written(x, _PRODUCT)} / {written(y, _POWER)}", _PRODUCT
        case "power", (x, y):
            return f"{written(x, _ATOM)}^{written(y, _ATOM)}", _POWER
        case sign, (x, y) if sign in _SIGNS:
            return f"[{written(x)} {_SIGNS[sign]} {written(y)}]", _ATOM
        case "case", (test, yes, _, no, _):  # as `translated` writes ifelse
            return f"ifelse({written(test.args[0])}, {written(yes)}, {written(no)})", _ATOM
    return f"{'ln' if node.op == 'log' else node.op}({', '.join(map(written, node.args))})", _ATOM


def _added(term: Expr) -> str:
    lead = term.args[0] if term.op == "product" else term
    if lead.op == "number" and lead.value < 0:
        return f" − {written(-term, _PRODUCT)}"
    return f" + {written(term)}"
