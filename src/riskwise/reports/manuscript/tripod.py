"""Which items of the TRIPOD+AI checklist a report answers, and which are left to its authors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from riskwise.reports.document import Paragraph, Section, Table
from riskwise.reports.manuscript.colophon import TITLE as REPEATING
from riskwise.validation.study import Study

Purpose = Literal["development", "evaluation"]
Answers = Mapping[str, tuple[str, str]]  # by item: where to look, and what the authors must add

_TOPICS = {
    "1": "Title",
    "2": "Abstract",
    "3a-c": "Background, target population and known inequalities",
    "4": "Objectives",
    "5a-b": "Source and dates of the data",
    "6a-c": "Setting, eligibility and treatments",
    "7": "Preparation of the data",
    "8a": "Outcome and horizon",
    "8b-c": "Assessors of the outcome, and blinding",
    "9a": "Choice of predictors",
    "9b-c": "Definition and measurement of predictors",
    "10": "Reasons for the study's size",
    "11": "Missing data",
    "12a": "Use and partition of the data",
    "12b": "Form of the predictors",
    "12c": "Type of model, its building and internal validation",
    "12d": "Methods for heterogeneity across clusters",
    "12e": "Measures and plots of performance",
    "12f": "Methods of updating",
    "12g": "How predictions were calculated",
    "13": "Class imbalance",
    "14": "Fairness",
    "15": "The model's output and thresholds",
    "16": "Differences between development and evaluation data",
    "17": "Ethical approval",
    "18a-e": "Funding, interests, protocol, registration and data sharing",
    "18f": "Analytical code",
    "19": "Patient and public involvement",
    "20a": "Flow of participants",
    "20b": "Characteristics of participants",
    "20c": "Comparison with the development data",
    "21": "People and events in each analysis",
    "22": "The full model",
    "23a": "Performance, with intervals",
    "23b": "Heterogeneity across clusters",
    "24": "Results of updating",
    "25": "Interpretation",
    "26": "Limitations",
    "27a-b": "Use of the model in care",
    "27c": "Next steps",
}
_ONLY_FOR: dict[str, Purpose] = {
    **dict.fromkeys(("9a", "12a", "12b", "12c", "15", "22", "27a-b"), "development"),
    **dict.fromkeys(("12f", "12g", "20c", "24"), "evaluation"),
}

OF_ANY_STUDY: Answers = {
    "2": ("Summary", "Background, setting and what the results mean"),
    "8a": ("Methods", "What the outcome is, and how it was assessed"),
    "11": ("Participants; Methods", "Why values were missing"),
    "18f": (REPEATING, "The code that prepared the data"),
    "20a": ("Participants", "Anyone excluded before this file was made"),
    "21": ("Participants", ""),
}
OF_FITTING: Answers = {
    "12a": ("Methods", "Whether the data were enough"),
    "12b": ("Methods", "Why these forms"),
    "12c": ("Methods", "Why this model, and any steps taken before it"),
}


@dataclass(frozen=True)
class Checklist:
    """Items that serve only another purpose are passed over."""

    answers: Answers  # besides those that the sections give
    purposes: tuple[Purpose, ...]

    def section(self, results: Sequence[Section], supplement: Sequence[Section]) -> Section:
        answers = dict(self.answers)
        places = [(s.title, s) for s in results] + [
            (f"Supplement: {s.title}", s) for s in supplement
        ]
        for item, todo in (pair for _, section in places for pair in section.tripod.items()):
            where = [title for title, section in places if item in section.tripod]
            answers[item] = "; ".join(where[:2]), todo
        return _section(answers, self.purposes)


def _section(answers: Answers, purposes: Sequence[Purpose]) -> Section:
    items = {i: t for i, t in _TOPICS.items() if _ONLY_FOR.get(i, purposes[0]) in purposes}
    rows = [[item, topic, *answers[item]] for item, topic in items.items() if item in answers]
    left = (f"{topic} ({item})" for item, topic in items.items() if item not in answers)
    table = Table(
        "The TRIPOD+AI items that this report answers, in whole or in part",
        ["Item", "Topic", "See", "Authors should add"],
        rows,
        f"Items for the {' and '.join(purposes)} of a model, paraphrased from Collins GS, Moons "
        "KGM, Dhiman P, et al. BMJ 2024;385:e078378.",
        label_columns=4,
    )
    return Section("TRIPOD+AI", [table, Paragraph(f"Left to the authors: {'; '.join(left)}.")])


def of_study(study: Study, *, fitted: bool) -> Checklist:
    answers = {**OF_ANY_STUDY, "12e": ("Methods", "Why these measures and thresholds")}
    answers |= {"12d": ("Methods", "")} if study.plan.centre else {}
    if fitted:
        return Checklist({**answers, **OF_FITTING}, ("development", "evaluation"))
    return Checklist(answers, ("evaluation",))
