"""How good given risks are: calibration, discrimination, decisions, reclassification."""

# Imported for their entries in the catalogue, in the order of a report.
from riskwise.measures import (  # isort: skip # noqa: F401
    calibration,
    smooth_calibration,
    discrimination,
    case_mix,
    concordance,
    accuracy,
    decisions,
)
