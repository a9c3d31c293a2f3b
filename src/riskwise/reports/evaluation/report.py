"""The report of `evaluate`, `reclassify` and `compare`: a screen for a clinician, then detail."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from riskwise.reports import verdict
from riskwise.reports.document import Beside, Block, Document, Paragraph, Section
from riskwise.reports.evaluation import figures, per_thousand, subgroups, tables
from riskwise.reports.evaluation.scene import Scene
from riskwise.reports.manuscript import participants, tripod
from riskwise.reports.manuscript.methods import of_study
from riskwise.reports.manuscript.references import methods_section
from riskwise.reports.measure_tables import nri_table
from riskwise.reports.summary import counts_sentence
from riskwise.runtime.provenance import Call
from riskwise.validation.study import Study
from riskwise.words import listing

_LONGEST_TITLE = 70


def document(
    study: Study,
    notes: Sequence[str],
    call: Call | None,
    *,
    lead: Sequence[Block] = (),
    detail: Sequence[Block] = (),
    methods: Sequence[str] = (),
) -> Document:
    """`lead` follows the verdict, `detail` follows calibration, and `methods` says how the risks
    were made. A citation in it that `references.SOURCES` knows joins the list of references.
    """
    scenes = [Scene(study, study.best(horizon)) for horizon in study.horizons]

    def section(title: str, content: Callable[[Scene], Iterable[Block]]) -> list[Block]:
        filled = [(scene, blocks) for scene in scenes if (blocks := list(content(scene)))]
        if len(scenes) > 1 and filled:
            parts = [Section(f"Horizon {scene.part.horizon:g}", blocks) for scene, blocks in filled]
            return [Section(title, parts)]
        return [Section(title, blocks) for _, blocks in filled]

    results = [
        *_first_screen(scenes[0], lead),
        *(block for scene in scenes[1:] for block in _first_screen(scene, ())),
        Section("Participants", list(participants.of_study(study))),
        *section("Calibration", _calibration),
        *detail,
        *section("Discrimination", _discrimination),
        *section("Decisions", _decisions),
        *section("Reclassification", _reclassification),
        *section("Censoring", tables.beside_unadjusted),
        *section("Centres" if study.setting.grouping == "centre" else "Groups", subgroups.blocks),
        *([Section("Notes", [Paragraph(note) for note in notes])] if notes else []),
    ]
    fitted = call is not None and call.command == "compare"
    return Document(
        _title(scenes[0]),
        [
            *results,
            methods_section(of_study(study, results, methods, fitted=fitted), results),
            tripod.of_study(study, results, fitted=fitted),
        ],
    )


def _title(scene: Scene) -> str:
    *others, last = (f"`{model}`" for model in scene.part.models)
    if scene.ordinal:
        return f"Reclassification from {others[0]} to {last}"
    if scene.study.apparent >= set(scene.part.models):
        return f"Apparent performance of {listing([*others, last])}"
    if not others:
        return f"Validation of {last}"
    named = f"Comparison of {listing([*others, last])}"
    return named if len(named) <= _LONGEST_TITLE else f"Comparison of {len(others) + 1} risk models"


def _first_screen(scene: Scene, lead: Sequence[Block]) -> Iterator[Block]:
    study, part = scene.study, scene.part
    statements: Iterable[Paragraph] = (
        [Paragraph(f"There is no verdict: {study.no_verdict}.", "warning")]
        if study.no_verdict
        else verdict.of_assessment(part, study)
    )
    words = [*statements, *lead, Paragraph(counts_sentence(study, part))]
    words += [Paragraph(note) for note in study.flow.notes]
    blocks: list[Block] = words
    if not scene.limited:
        blocks = [Beside(words, [per_thousand.slider(scene)]), *figures.overview(scene)]
    if len(study.horizons) > 1:
        yield Section(f"Horizon {part.horizon:g}", blocks)
    else:
        yield from blocks


def _calibration(scene: Scene) -> Iterator[Block]:
    yield from tables.measures(scene, "Measures of calibration", "calibration")
    yield from figures.calibration(scene)
    yield from tables.risk_groups(scene)


def _discrimination(scene: Scene) -> Iterator[Block]:
    caption = "Discrimination" if scene.ordinal else "Discrimination and overall accuracy"
    yield from tables.measures(scene, caption, "discrimination", "overall")
    yield from figures.discrimination(scene)


def _decisions(scene: Scene) -> Iterator[Block]:
    at = "cut" if scene.part.plan.cuts_only else "threshold"
    yield from tables.measures(scene, f"Treating everyone at or above a {at}", "decisions")
    yield from figures.decisions(scene)


def _reclassification(scene: Scene) -> Iterator[Block]:
    for model in scene.part.models[1:]:
        yield from tables.moves(scene, model)
        yield from figures.reclassification(scene, model)
    if scene.part.plan.nri:
        yield nri_table(scene.part)
