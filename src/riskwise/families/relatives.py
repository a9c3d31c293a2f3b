"""How each relative is related to the proband."""

import numpy as np

from riskwise.data.column import folded
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats

# The chances of sharing 0, 1 and 2 alleles by descent.
_KINDS = {
    (0, 0, 1): "self proband",
    (0, 1, 0): "1 3 parent mother father child offspring daughter son",
    (0.25, 0.5, 0.25): "2 sibling sib sister brother",
    (0.5, 0.5, 0): "grandparent grandmother grandfather grandchild granddaughter grandson aunt "
    "uncle niece nephew half-sibling half-sister half-brother",
}
_SHARED = {word: shared for shared, words in _KINDS.items() for word in words.split()}


def read_relations(table: Table, name: str) -> Floats:
    """Each row's chances of sharing 0, 1 and 2 alleles with the proband by descent."""
    codes, levels = table.categories(name)
    words = (folded(level).replace(" ", "-") for level in levels)
    shared = np.array([*(_SHARED.get(word, (0, 0, 0)) for word in words), (0, 0, 0)], float)[codes]
    table.refuse(
        name,
        shared.sum(axis=1) == 0,
        "is not a relation to the proband. Write 1 for a parent or child and 2 for a sibling, or "
        "words such as mother, sister and aunt. Leave out relatives by marriage",
    )
    return shared
