"""The report of `evaluate`, `reclassify` and `compare`: a screen for a clinician, then detail."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from riskwise.reports import verdict
from riskwise.reports.document import Beside, Block, Document, Paragraph, Section
from riskwise.reports.evaluation import figures, horizons, per_thousand, subgroups, tables
from riskwise.reports.evaluation.captions import where
from riskwise.reports.level_tables import level_tables
from riskwise.reports.manuscript import participants, tripod
from riskwise.reports.manuscript.methods import of_study
from riskwise.reports.manuscript.references import methods_section
from riskwise.reports.measure_tables import nri_table
from riskwise.reports.summary import counts_sentence
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study
from riskwise.words import listing

_LONGEST_TITLE = 70


def document(
    study: Study,
    notes: Sequence[str],
    *,
    lead: Sequence[Block] = (),
    detail: Sequence[Block] = (),
    fitting: Sequence[str] = (),
) -> Document:
    """`lead` follows the verdict, and `detail` follows calibration. `fitting` says how the risks
    were made, if that was done here. A citation in it that `references.SOURCES` knows is listed.
    """
    first, *later = study.parts

    def section(
        title: str, content: Callable[[Performance], Iterable[Block]], items: Mapping[str, str]
    ) -> list[Block]:
        filled = [(part, blocks) for part in study.parts if (blocks := list(content(part)))]
        if later and filled:
            return [
                Section(title, [Section(f"Horizon {p.horizon:g}", b) for p, b in filled], items)
            ]
        return [Section(title, blocks, items) for _, blocks in filled]

    def groups(part: Performance) -> Iterator[Block]:
        return subgroups.blocks(part, study.across_groups[part])

    performance = {"23a": "" if study.plan.by else "Key subgroups"}
    fairness = performance | {"14": "Why these groups, and what was done about differences"}
    across = list(horizons.blocks(study)) if later else []
    results = [
        *_first_screen(first, study, lead),
        *(block for part in later for block in _first_screen(part, study, ())),
        *([Section("Across horizons", across, performance)] if across else []),
        participants.of_study(study),
        *section("Calibration", _calibration, performance),
        *section("Risk by score", _levels, performance),
        *detail,
        *section("Discrimination", _discrimination, performance),
        *section("Decisions", _decisions, performance),
        *section("Reclassification", _reclassification, {}),
        *section("Censoring", tables.beside_unadjusted, {}),
        *(
            section("Centres", groups, {"23b": ""})
            if study.plan.centre
            else section("Groups", groups, fairness)
        ),
        *([Section("Notes", [Paragraph(note) for note in notes])] if notes else []),
    ]
    methods = methods_section(of_study(study, results, fitting), results)
    return Document(
        _title(first), [*results, methods, tripod.of_study(study, results, fitted=bool(fitting))]
    )


def _title(part: Performance) -> str:
    *others, last = (f"`{model}`" for model in part.models)
    if part.plan.categories:
        return f"Reclassification from {others[0]} to {last}"
    if part.replicates.apparent >= set(part.models):
        return f"Apparent performance of {listing([*others, last])}"
    if not others:
        return f"Validation of {last}"
    named = f"Comparison of {listing([*others, last])}"
    return named if len(named) <= _LONGEST_TITLE else f"Comparison of {len(others) + 1} models"


def _first_screen(part: Performance, study: Study, lead: Sequence[Block]) -> Iterator[Block]:
    statements: Iterable[Paragraph] = (
        [Paragraph(f"There is no verdict: {study.no_verdict}.", "warning")]
        if study.no_verdict
        else verdict.at_horizon(part, study)
    )
    blocks = [*statements, *lead, Paragraph(counts_sentence(part))]
    blocks += map(Paragraph, part.cohort.flow.notes)
    if not part.plan.measures:
        if part.decides:
            blocks = [Beside(blocks, [per_thousand.slider(part)])]
        blocks += figures.overview(part)
    yield from [Section(f"Horizon {part.horizon:g}", blocks)] if study.parts[1:] else blocks


def _calibration(part: Performance) -> Iterator[Block]:
    yield from tables.measures(part, "Measures of calibration", "calibration")
    yield from figures.calibration(part)
    yield from tables.risk_groups(part)


def _levels(part: Performance) -> Iterator[Block]:
    yield from level_tables(part, where(part))
    yield from figures.levels(part)


def _discrimination(part: Performance) -> Iterator[Block]:
    caption = "Discrimination" + " and overall accuracy" * part.plan.has_risks
    yield from tables.measures(part, caption, "discrimination", "overall")
    yield from figures.discrimination(part)


def _decisions(part: Performance) -> Iterator[Block]:
    plan, at = part.plan, "threshold" if part.along_the_curve.thresholds else "cut"
    if plan.scores and not plan.categories:
        at = "threshold or cut" if plan.has_risks else "cut"
    yield from tables.measures(part, f"Treating everyone at or above a {at}", "decisions")
    yield from figures.decisions(part)


def _reclassification(part: Performance) -> Iterator[Block]:
    for model in part.plan.categorised(part.models)[1:]:
        yield from tables.moves(part, model)
        yield from figures.reclassification(part, model)
    if part.plan.nri:
        yield nri_table(part)
