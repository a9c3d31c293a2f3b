"""The paper of `evaluate`, `reclassify`, `compare` and `develop`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from riskwise.measures.catalogue import MEASURES, Topic
from riskwise.reports.document import Beside, Block, Document, Figure, Paragraph, Section
from riskwise.reports.evaluation import (
    across,
    figures,
    horizons,
    per_thousand,
    story,
    subgroups,
    tables,
)
from riskwise.reports.evaluation.captions import AtHorizon, side_by_side, where
from riskwise.reports.level_tables import level_tables
from riskwise.reports.manuscript import methods, participants, tripod
from riskwise.reports.manuscript.paper import paper, structured
from riskwise.reports.measure_tables import nri_table
from riskwise.reports.times import heading
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study

_OVERALL = ("oe_ratio", "calibration_slope", "ici", "auc", "scaled_brier")
_AT_THRESHOLDS = ("high_risk", "sensitivity", "false_positive_rate", "ppv", "net_benefit")
_IN_GROUPS = ("oe_ratio", "calibration_slope", "auc", "net_benefit")
_FAIRNESS = "Why these groups, and what was done about differences"
_MOST_SUMMARISED = 3  # models


def document(
    study: Study,
    notes: Sequence[str],
    *,
    lead: Sequence[Paragraph] = (),
    model: Sequence[Section] = (),
    detail: Sequence[Section] = (),
    fitting: Sequence[str] = (),
    title: str = "",
    objective: str = "",
) -> Document:
    """`lead` joins the summary, `model` the results, and `detail` opens the supplement.

    `fitting` says how the risks were made, if that was done here.
    """
    part, gathered = story.longest(study), _Gathered(study)
    later = list(_supplement(study, gathered))
    described, more_on_people = participants.of_study(study, story.participants(study))
    results = [described, *model, *_results(study, gathered)]
    later = [*detail, more_on_people, *map(gathered.without_those_taken, later)]
    summary: list[Block] = [
        *structured(
            objective=objective or story.objective(study),
            participants=story.participants(study),
            results=" ".join(
                [story.headline(study, part.models[:_MOST_SUMMARISED]), *(p.text for p in lead)]
            ).strip(),
        ),
        *story.conclusions(study),
    ]
    if part.decides and not study.plan.measures:
        summary = [Beside(summary, [per_thousand.slider_and_stills(part)[0]])]
    return paper(
        title or story.title(part),
        summary=summary,
        methods=methods.of_study(study, [*results, *later], fitting),
        results=results,
        supplement=[*later, Section("Glossary", [tables.glossary(study)])],
        notes=notes,
        checklist=tripod.of_study(study, fitted=bool(fitting)),
        unprinted=gathered.of_one_horizon,
    )


class _Gathered:
    """Makes one figure of each kind out of the horizons', for the results or the supplement."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.of_one_horizon: list[Figure] = []
        self.merged: dict[str, Figure] = {}
        self.taken: set[str] = set()

    def blocks(self, content: Callable[[Performance], Iterable[Block]]) -> Iterator[Block]:
        """The figures side by side, and then all else under each horizon's heading."""
        alike: dict[str, list[AtHorizon]] = {}
        rest: dict[Performance, list[Block]] = {part: [] for part in self.study.parts}
        for part, block in ((p, block) for p in self.study.parts for block in content(p)):
            if isinstance(block, AtHorizon):
                alike.setdefault(block.stem, []).append(block)
                self.of_one_horizon.append(block)
            else:
                rest[part].append(block)
        several = len(rest) > 1
        for stem, each in alike.items():
            if not (several and each[0].stands_alone):
                self.merged[stem], left_over = side_by_side(each)
                yield self.merged[stem]
                for figure in left_over:
                    rest[figure.part].append(figure)
        for part, blocks in rest.items():
            if several and blocks:
                yield Section(heading(part.cohort, part.horizon), blocks)
            else:
                yield from blocks

    def take(self, *names: str) -> list[Figure]:
        """Those of these figures that there are."""
        self.taken.update(names)
        return [self.merged[name] for name in names if name in self.merged]

    def without_those_taken(self, section: Section) -> Section:
        kept = [b for b in section.blocks if not (isinstance(b, Figure) and b.name in self.taken)]
        return Section(section.title, kept, section.tripod)


def _results(study: Study, gathered: _Gathered) -> Iterator[Section]:
    plan, models = study.plan, study.parts[0].models
    asked = [name for name in plan.measures if name in MEASURES]
    at_thresholds = [name for name in asked if MEASURES[name].topic == "decisions"]
    overall = [name for name in asked if name not in at_thresholds] if asked else _OVERALL
    glance = gathered.take("overview")
    yield _section(
        "Performance",
        story.headline(study, models),
        [
            *across.by_horizon(study, "Performance", overall),
            *glance,
            *gathered.take("calibration" if plan.has_risks else "score-levels"),
            *(
                horizons.figure(study)
                if study.parts[1:]
                else ()
                if glance
                else gathered.take("roc")
            ),
        ],
        {"23a": "" if plan.by else "Key subgroups"},
    )
    at = "threshold" if study.parts[0].along_the_curve.thresholds else "cut"
    if plan.scores and not plan.categories:
        at = "threshold or cut" if plan.has_risks else "cut"
    caption = f"Treating everyone at or above a {at}"
    yield _section(
        "Clinical usefulness",
        f"Each {at} was judged as a rule for treating.",
        [
            *across.by_horizon(study, caption, at_thresholds if asked else _AT_THRESHOLDS),
            *gathered.take("decision-curve"),
        ],
    )
    if plan.categories:  # who moves is then the question itself
        yield Section("Reclassification", list(gathered.blocks(_reclassification)))
    for split in (first := study.parts[0]).splits:
        name, count = study.cohort.table.labels.name(split.column), len(split.rows)
        yield _section(
            "Centres" if plan.centre else f"Groups by {name}",
            f"Performance was measured in each of {count:,} "
            + ("centres, and pooled." if plan.centre else "groups."),
            [
                across.by_group(study, split, asked or _IN_GROUPS),
                *gathered.take("forest" + subgroups.suffix_of(first, split)),
            ],
            {"23b": ""} if plan.centre else {"14": _FAIRNESS},
        )
    yield Section("Conclusions at the other horizons", list(story.at_other_horizons(study)))


def _section(
    title: str, opening: str, blocks: Sequence[Block], items: Mapping[str, str] | None = None
) -> Section:
    text = [Paragraph(opening)] if opening and blocks else []
    return Section(title, [*text, *blocks], items or {})


def _supplement(study: Study, gathered: _Gathered) -> Iterator[Section]:
    def measures(caption: str, *topics: Topic) -> Iterator[Block]:
        names = [name for name, measure in MEASURES.items() if measure.topic in topics]
        yield from () if study.plan.measures else across.by_horizon(study, caption, names)

    def groups(part: Performance) -> Iterator[Block]:
        return subgroups.blocks(part, study.across_groups[part])

    sections = {
        "Who is treated": gathered.blocks(_at_a_glance),
        "Calibration": [
            *measures("All measures of calibration", "calibration"),
            *gathered.blocks(lambda p: (*figures.calibration(p), *tables.risk_groups(p))),
        ],
        "Risk by score": gathered.blocks(
            lambda p: (*level_tables(p, where(p)), *figures.levels(p))
        ),
        "Discrimination": [
            *measures("All measures of discrimination and accuracy", "discrimination", "overall"),
            *gathered.blocks(figures.discrimination),
        ],
        "Decisions": [
            *measures("All measures of decisions", "decisions"),
            *gathered.blocks(figures.decisions),
        ],
        "Reclassification": () if study.plan.categories else gathered.blocks(_reclassification),
        "Censoring": gathered.blocks(tables.beside_unadjusted),
        "Each centre" if study.plan.centre else "Each group": gathered.blocks(groups),
    }
    return (Section(title, list(blocks)) for title, blocks in sections.items())


def _at_a_glance(part: Performance) -> Iterator[Block]:
    if not part.plan.measures:
        yield from figures.overview(part)
        yield from per_thousand.slider_and_stills(part)[1] if part.decides else ()


def _reclassification(part: Performance) -> Iterator[Block]:
    for model in part.plan.categorised(part.models)[1:]:
        yield from tables.moves(part, model)
        yield from figures.reclassification(part, model)
    if part.plan.nri:
        yield nri_table(part)
