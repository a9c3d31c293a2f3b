"""Whatever the table, formula or model file, the answer is a sound result or our own error.

A refusal at the door tests nothing behind it, so each test counts how its attempts end.
"""

import io
import json

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.errors import DataError

CELLS = [
    *("", "NA", ".", "0", "1", "2", "-1", "0.5", "1,5", "1.234", "12.5%", "1e308", "1e-320", "inf"),
    *("yes", "<18", "é", '"', "a,b", "2020-01-31", "01/02/2020", "Total", "=1", "9" * 20, "\0"),
]
# Values that each column may hold, at the edges of what it may hold.
EXTREMES = {
    "risk": [0, 1, 0.3, 1e-300, 1 - 1e-16],
    "time": [1e-9, 3, 3 + 1e-12, 1e9],
    "x": [1e-12, 1, 1e12],
    "w": [1, 1000],
    "y": [0, 1],
    "status": [0, 1, 2],
}
TERMS = ["x", "g", "risk", "`w`", "log(x)", "I(x^2)", "I(1/w)", "rcs(x, 3)", "factor(w)", "risk:x"]
WORDS = [*TERMS, "strata(g)", "offset(x)", "nope", "log(", "rcs(", "I(", "2.5", *"01+:*-^(),[]~`"]
SAMPLINGS = [
    *({}, {}, {"count": "w"}, {"weight": "w"}, {"strata": "g", "weight": "w"}, {"cluster": "set"}),
    {"subcohort": "sub", "cohort_size": 500},
]
TIMED_KINDS = ["cox", "weibull", "fine-gray", "additive", "aalen", "binomial"]
VALUES = [None, 0, -1, 1e308, 10**30, 10**400, "", "x", [], [[]], [0], ["a"], {}, True]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def people(rng, n=120):
    y = rng.random(n) < 0.4
    return {
        "y": y * 1,
        "status": y * rng.integers(1, 3, n),
        "time": rng.exponential(5, n).round(1) + 1,
        "risk": rng.random(n).round(2),
        "x": rng.lognormal(sigma=0.5, size=n).round(3),
        "g": rng.choice(["a", "b", "c"], n),
        "w": rng.integers(1, 4, n),
        "set": np.arange(n) // 10,
    }


def refusals(attempt, times):
    """The message of each seeded attempt that was refused. Any other error fails the test."""
    messages = []
    for seed in range(times):
        try:
            attempt(np.random.default_rng(seed))
        except DataError as error:
            messages.append(str(error))
        except Exception as error:
            error.add_note(f"With seed {seed}.")
            raise
    return messages


def check(result):
    """Both ways of printing work, no figure is NaN, and every interval holds its estimate."""
    assert repr(result)
    result.write_json(stream := io.StringIO())
    rows = json.loads(stream.getvalue())["estimates"]
    assert rows
    for row in (row for row in rows if "lower" in row):
        slack = 1e-9 * max(abs(row["estimate"]), 1)
        assert row["lower"] - slack <= row["estimate"] <= row["upper"] + slack, row


def analyse(command, data, rng):
    """Run a command with an outcome and a design that suit each other."""
    timed, sampling = rng.random() < 0.6, pick(rng, SAMPLINGS)
    options = {"event": pick(rng, ["y", "status"]), "time": "time"} if timed else {"event": "y"}
    if "subcohort" in sampling:
        data = data | {"sub": (data[options["event"]] != 1) * 1}
    options, horizon = options | sampling, {"horizon": 3} if timed else {}
    if command == "evaluate":
        check(riskwise.evaluate(data, risk="risk", threshold=0.3, **horizon, **options))
    elif command == "reclassify":
        data = data | {"old": (data["risk"] > 0.3) * 1, "new": (data["x"] > 1) * 1}
        check(riskwise.reclassify(data, old="old", new="new", **horizon, **options))
    else:
        kind = pick(rng, TIMED_KINDS) if timed else "logistic"
        options |= horizon if kind == "binomial" else {}
        formula = " + ".join(rng.choice(TERMS, rng.integers(1, 3), replace=False))
        check(model := riskwise.fit(data, model=kind, formula=formula, **options))
        check(riskwise.predict(model, data, **horizon))


@pytest.mark.parametrize(("command", "times"), [("evaluate", 25), ("reclassify", 20), ("fit", 60)])
def test_any_values_that_a_column_may_hold(command, times):
    def attempt(rng):
        data = people(rng, pick(rng, [40, 120, 120]))
        for name in rng.choice(list(EXTREMES), rng.integers(3), replace=False):
            changed = rng.random(data[name].size) < pick(rng, [0.02, 0.02, 0.5, 0.95])
            data[name] = np.where(changed, pick(rng, EXTREMES[name]), data[name])
        analyse(command, data, rng)

    refused = refusals(attempt, times)

    assert len(refused) <= 0.3 * times, refused


def test_any_text_in_any_cell(tmp_path):
    path = tmp_path / "data.csv"

    def attempt(rng):
        data = pl.DataFrame(people(rng)).cast(pl.String).to_dict(as_series=False)
        cells, cell = data[pick(rng, ["y", "time", "risk", "g", "w"])], pick(rng, CELLS)
        for row in rng.choice(120, pick(rng, [1, 1, 1, 60, 120]), replace=False):
            cells[row] = cell
        pl.DataFrame(data).write_csv(path, separator=pick(rng, ",;\t"))
        options = {"event": "y", "time": "time", "horizon": 3, "weight": "w", "by": "g"}
        check(riskwise.evaluate(path, risk="risk", measure=["n", "oe_ratio"], **options))

    refused = refusals(attempt, 60)

    assert 10 <= len(refused) <= 36, refused
    assert sum("olumn" in message for message in refused) >= 0.8 * len(refused), refused


def test_any_damage_to_a_table(tmp_path):
    path = tmp_path / "data.csv"

    def attempt(rng):
        frame = pl.DataFrame(people(rng)).head(pick(rng, [1, 2, 5, *[120] * 7]))
        content = bytearray(frame.write_csv(separator=pick(rng, ",;\t")).encode())
        content[rng.integers(len(content))] = rng.integers(256)
        path.write_bytes(content)
        check(riskwise.evaluate(path, risk="risk", event="y", measure="brier"))

    refused = refusals(attempt, 40)

    assert 5 <= len(refused) <= 28, refused


def test_any_slip_in_a_formula():
    data = people(np.random.default_rng(0))

    def attempt(rng):
        words = [pick(rng, TERMS), pick(rng, "++:*"), pick(rng, TERMS)]
        words[pick(rng, [0, 0, 1, 2, 2])] = pick(rng, pick(rng, [TERMS, WORDS]))
        formula = " ".join(words)
        check(model := riskwise.fit(data, model="cox", formula=formula, event="y", time="time"))
        check(riskwise.predict(model, data, horizon=3))

    refused = refusals(attempt, 50)

    assert 10 <= len(refused) <= 30, refused


def places(holder):
    """Each field of a file, and the first item of each list, with whatever holds it."""
    for key in holder if isinstance(holder, dict) else range(min(len(holder), 1)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from places(holder[key])


@pytest.mark.parametrize("kind", ["cox", "weibull", "fine-gray"])
def test_an_altered_model_file_is_refused_or_gives_the_same_risks(kind, tmp_path):
    path, data = tmp_path / "model.json", people(np.random.default_rng(0), 200)
    riskwise.fit(data, model=kind, formula="rcs(x, 3) + g", event="status", time="time", save=path)
    text, risks = path.read_text(), riskwise.predict(path, data, horizon=3).table()

    def attempt(rng):
        content = json.loads(text)
        holder, key = pick(rng, list(places(content)))
        if rng.random() < 0.3:
            del holder[key]
        else:
            holder[key] = pick(rng, VALUES)
        path.write_text(json.dumps(content))
        assert riskwise.predict(path, data, horizon=3).table().equals(risks)

    refused = refusals(attempt, 100)

    # Most get past the header, to the check of the model's own fields or of its checksum.
    assert sum("damaged: model" in message for message in refused) >= 40, refused
    assert sum("content has changed" in message for message in refused) >= 10, refused
