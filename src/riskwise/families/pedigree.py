"""Pedigrees, in the standard PED columns and a few more."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from riskwise.data.categories import distinct
from riskwise.data.column import folded
from riskwise.data.follow_up import ages_in_years
from riskwise.data.formats.joined import Joined
from riskwise.data.specs import OutcomeSpec
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.families.genotypes import Gene, is_typed
from riskwise.families.peeling import Loop, Tree, arrange, peel
from riskwise.families.penetrance import GeneFlags
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.specs import Source, each

# Each standard column's name, and its name in PLINK.
STANDARD = {"family": "FID", "id": "IID", "father": "PAT", "mother": "MAT", "sex": "SEX"}
_SEXES = {"1": 1, "m": 1, "male": 1, "2": 2, "f": 2, "female": 2, "0": 0, "-9": 0, "unknown": 0}


@dataclass(frozen=True)
class Layout:
    """How a table gives pedigrees. It is learnt at the fit, and kept for prediction."""

    names: dict[str, str]  # the column of each STANDARD role
    event: str
    time: str
    affected: str
    unaffected: str
    gene: Gene
    whole_years: bool
    only_sex: str | None

    @property
    def identifiers(self) -> tuple[str, ...]:
        return tuple(self.names[role] for role in ("family", "id", "father", "mother"))

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.names.values(), self.event, self.time, *self.gene.columns)


@dataclass(frozen=True, eq=False, kw_only=True)
class Pedigrees:
    tree: Tree
    family: Ints
    age: Floats  # at onset, or when last known free of the disease; 0 where nothing is known
    affected: Bools
    at_risk: Bools  # false for the sex that cannot have the disease
    genotypes: Floats  # 1 at each number of copies that a person may have


def with_header(source: Source) -> Source:
    """A .ped file as a table. Without a header, columns after the sixth go by their number."""
    if isinstance(source, Joined):
        return replace(source, table=with_header(source.table))
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() != ".ped":
        return source
    name = repr(os.fspath(source))
    try:
        text = Path(source).read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}.") from error
    lines = {number: line.split() for number, line in enumerate(text.splitlines(), 1)}
    rows = [fields for fields in lines.values() if fields]
    if not rows or len(rows[0]) < 6:
        raise DataError(f"{name} must start with family, id, father, mother, sex and phenotype.")
    width = len(rows[0])
    for number, fields in lines.items():
        if len(fields) not in (0, width):
            raise DataError(
                f"{name}, line {number}: {len(fields)} fields, where the first line has {width}. "
                "Write NA for a gap."
            )
    if folded(rows[0][4]) in (*_SEXES, "na"):
        header = [*STANDARD, "phenotype", *map(str, range(7, width + 1))]
    else:
        header = [field.removeprefix("#") for field in rows.pop(0)]
    if len(set(header)) < width:
        raise DataError(f"Two columns of {name} have the same name. Rename one.")
    return {column: [row[place] for row in rows] for place, column in enumerate(header)}


@dataclass(frozen=True, kw_only=True)
class PedigreeFlags(GeneFlags):
    """The columns of a pedigree file. Each STANDARD role has its usual names by default."""

    family: str | None = None
    id: str | None = None
    father: str | None = None
    mother: str | None = None
    sex: str | None = None
    genotype: Annotated[tuple[str, ...], each()] = ()
    only_sex: Literal["female", "male"] | None = None

    @property
    def roles(self) -> dict[str, str | None]:
        named = (self.family, self.id, self.father, self.mother, self.sex)
        return dict(zip(STANDARD, named, strict=True))


def standard_names(table: Table, flags: PedigreeFlags) -> dict[str, str]:
    """The column of each STANDARD role. Sex is optional."""
    names = {}
    for role, in_plink in STANDARD.items():
        found = [name for name in (flags.roles[role] or role, in_plink) if name in table]
        if found:
            names[role] = found[0]
        elif role != "sex" or flags.only_sex:
            raise DataError(f"There is no column {role!r} or {in_plink!r}. Name it with --{role}.")
    return names


def learn_layout(table: Table, outcome: OutcomeSpec, flags: PedigreeFlags, gene: Gene) -> Layout:
    event = outcome.event
    as_in_ped = folded(event).startswith("pheno") and "2" in table.categories(event).levels
    unaffected, *others = outcome.censored or (1 if as_in_ped else 0,)
    if others:
        raise DataError("A pedigree has one code for the unaffected, so give --censored once.")
    return Layout(
        standard_names(table, flags),
        event,
        str(outcome.time),
        affected=str((2 if as_in_ped else 1) if outcome.cause is None else outcome.cause),
        unaffected=str(unaffected),
        gene=gene,
        whole_years=flags.whole_years,
        only_sex=flags.only_sex,
    )


def read_pedigrees(table: Table, layout: Layout) -> Pedigrees:
    father, mother = _parents(table, layout)
    sex = _sexes(table, layout)
    for role, parent, wrong in (("father", father, 2), ("mother", mother, 1)):
        bad = (parent >= 0) & (sex[parent] == wrong)
        refuse_person(table, layout, bad, f"the {role} is recorded as of the other sex")
    both = np.isin(np.arange(len(table)), np.intersect1d(father, mother))
    refuse_person(table, layout, both, "is both a father and a mother")
    try:
        tree = arrange(father, mother)
    except Loop as loop:
        raise DataError(
            f"{_who(table, layout, loop.person)}: the pedigree has a loop through this person, as "
            "when relatives marry or someone is their own ancestor. Correct the parents, or cut "
            "the loop by entering one person in it a second time, as a founder."
        ) from None
    family = table.groups(layout.names["family"])
    genotypes = layout.gene.possible(table)
    if (clash := _first_impossible(tree, family, genotypes)) is not None:
        raise DataError(
            f"{_who(table, layout, clash)}: the genotype is impossible, given those of the "
            "relatives. Check the genotypes and the parents, or leave this genotype out."
        )

    at_risk = np.ones(len(table), dtype=bool)
    if layout.only_sex is not None:
        refuse_person(table, layout, sex == 0, "the sex is unknown, and --only-sex needs it")
        at_risk = sex == _SEXES[layout.only_sex]
    affected, unaffected = _phenotypes(table, layout)
    age = ages_in_years(table, layout.time, whole_years=layout.whole_years)
    affected &= at_risk
    problem = "is affected, but has no age at onset above 0. Give one, or leave out the phenotype"
    refuse_person(table, layout, affected & ~(age > 0), problem)
    age = np.where((affected | unaffected) & at_risk, np.nan_to_num(age), 0)
    return Pedigrees(
        tree=tree, family=family, age=age, affected=affected, at_risk=at_risk, genotypes=genotypes
    )


def refuse_person(table: Table, layout: Layout, bad: Bools, problem: str) -> None:
    if bad.any():
        raise DataError(f"{_who(table, layout, int(bad.argmax()))}: {problem}.")


def _who(table: Table, layout: Layout, row: int) -> str:
    family, person = (table.spelt(layout.names[role], row) for role in ("family", "id"))
    return f"Family {family}, person {person} (data row {table.row_numbers[row]})"


def _parents(table: Table, layout: Layout) -> tuple[Ints, Ints]:
    """The rows of each person's father and mother; -1 for a founder's."""
    for name in layout.identifiers[:2]:
        table.refuse(name, table.gaps(name), "is a gap, but everyone needs a family and an id")
    family, person, *parents = (_texts(table, name) for name in layout.identifiers)
    keys = list(zip(family, person, strict=True))
    rows = {key: row for row, key in enumerate(keys)}
    repeated = np.array([rows[key] != row for row, key in enumerate(keys)])
    refuse_person(table, layout, repeated, "has more than one row")
    problem = "stands for no parent, so it cannot be an id"
    table.refuse(layout.names["id"], np.array(person) == "0", problem)

    found = []
    for role, named in zip(("father", "mother"), parents, strict=True):
        pairs = zip(family, named, strict=True)
        places = np.array([-1 if key[1] in ("", "0") else rows.get(key, -2) for key in pairs])
        problem = f"the {role}, {named[places.argmin()]}, is missing. Add a row for that parent"
        refuse_person(table, layout, places == -2, problem)
        found.append(places)
    father, mother = found
    problem = "one parent is missing. Add a row for that parent, even if nothing is known of them"
    refuse_person(table, layout, (father < 0) != (mother < 0), problem)
    return father, mother


def _texts(table: Table, name: str) -> list[str]:
    """A parent's column has gaps, so pandas writes its 3 as 3.0."""
    column = table.columns[name]
    values, codes = distinct(column.values)
    texts = [*(column.spelt(value).removesuffix(".0") for value in values), ""]
    return [texts[code] for code in codes.tolist()]


def _sexes(table: Table, layout: Layout) -> Ints:
    if "sex" not in layout.names:
        return np.zeros(len(table), dtype=np.intp)
    codes, levels = table.categories(layout.names["sex"])
    sex = np.array([*(_SEXES.get(folded(level), -1) for level in levels), 0])[codes]
    table.refuse(layout.names["sex"], sex < 0, "is not a sex. Write 1 or M, and 2 or F")
    return sex


def _phenotypes(table: Table, layout: Layout) -> tuple[Bools, Bools]:
    """Who is affected, and who is known not to be."""
    name = layout.event
    codes, levels = table.categories(name)

    def holds(code: str) -> Bools:
        if table.is_numeric(name) and code.lstrip("-").replace(".", "", 1).isdigit():
            return table.numbers(name) == float(code)
        return np.array([*(folded(level) == folded(code) for level in levels), False])[codes]

    affected, unaffected = holds(layout.affected), holds(layout.unaffected)
    unknown = table.gaps(name) | holds("-9") | holds("0")
    table.refuse(
        name,
        (affected == unaffected) & ~unknown,
        f"is not one of affected ({layout.affected}) and unaffected ({layout.unaffected}). "
        "Give the codes with --cause and --censored",
    )
    return affected, unaffected


def _first_impossible(tree: Tree, family: Ints, genotypes: Floats) -> int | None:
    """Someone whose genotype cannot follow from those before it, founders being taken first."""

    def impossible(people: Ints) -> Bools:
        evidence = np.ones_like(genotypes)
        evidence[people] = genotypes[people]
        return np.isinf(peel(tree, evidence, np.full(3, 1 / 3))[0])

    typed = np.flatnonzero(is_typed(genotypes))
    clashes = impossible(typed)
    if not clashes.any():
        return None
    typed = typed[family[typed] == family[clashes.argmax()]]
    typed = typed[np.argsort(~tree.founder[typed], kind="stable")]
    return next(int(row) for n, row in enumerate(typed, 1) if impossible(typed[:n]).any())
