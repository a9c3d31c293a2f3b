"""A sample of people that has no outcome, such as a survey of risk factors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from riskwise.data.cohort import STACKED, leave_out_rows, refuse_stacked
from riskwise.data.sampling.base import Sampling
from riskwise.data.table import Table, read_table
from riskwise.inference.design import Design
from riskwise.outcomes.events import Events
from riskwise.specs import Source


class CompleteRows(NamedTuple):
    table: Table
    design: Design
    notes: tuple[str, ...]


def read_sample(source: Source, sampling: Sampling, columns: Iterable[str]) -> CompleteRows:
    """As in a cohort, a row with a gap or with no weight is left out, and counted."""
    names = dict.fromkeys((*sampling.columns, *columns))
    read = read_table(source, names, if_present=STACKED)
    refuse_stacked(read)
    no_events = Events(status=np.zeros(len(read), np.intp), causes=())
    kept, flow = leave_out_rows(read, sampling, no_events, names)
    design = sampling.design(read, no_events.status, kept)
    return CompleteRows(read.take(kept), design, (*read.notes, *flow.notes))
