"""A published equation, written back so that it can be held against the paper."""

from collections.abc import Sequence

import numpy as np

from riskwise.models.kinds.equation import EquationModel
from riskwise.reports.document import Block, Document, Paragraph, Table, closing

TITLES = {"logistic": "logistic", "cox": "Cox", "fine-gray": "Fine-Gray"}


def document(kind: str, model: EquationModel, notes: Sequence[str], saved: str) -> Document:
    predictor, title = model.predictor, f"A published {TITLES[kind]} equation"
    centred = bool(predictor.centre.any())
    total = f"the sum of coefficient × {'(term - mean)' if centred else 'term'}"
    if predictor.encoding.parsed.offsets:
        total += " and the offset"
    if predictor.intercept:
        total += f", less {-predictor.intercept:.12g}"
    risk = "1 - S0 ^ exp(η)"
    if not model.horizons:
        risk, total = "1 / (1 + exp(-η))", f"{model.baselines[0]:.12g} plus {total}"

    columns = 3 if centred else 2
    terms = zip(predictor.encoding.names, predictor.coefficients, predictor.centre, strict=True)
    references = (f"{name} = {levels[0]}" for name, levels in predictor.encoding.levels.items())
    blocks: list[Block] = [
        Paragraph(f"{title}: risk = {risk}, where η is {total}."),
        Table(
            "Coefficients",
            ["Term", "Coefficient", "Mean"][:columns],
            [[name, f"{value:.12g}", f"{mean:.12g}"][:columns] for name, value, mean in terms],
            note="; first level: ".join([f"Formula: {predictor.encoding.formula}", *references]),
        ),
    ]
    if model.horizons:
        survival = zip(model.horizons, np.exp(-np.exp(model.baselines)), strict=True)
        lines = [[f"{horizon:.12g}", f"{value:.10g}"] for horizon, value in survival]
        unit = f" ({model.scope.time_unit})" if model.scope.time_unit else ""
        blocks.append(Table("Baseline survival", [f"Horizon{unit}", "S0"], lines))
    blocks += closing(notes, saved)
    return Document(title, blocks)
