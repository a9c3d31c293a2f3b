"""A figure that shows itself, though pyplot does not know of it."""

import io
from typing import Any

from matplotlib.figure import Figure

_DPI = 100  # on a screen, which gets twice as many dots


class ShownFigure(Figure):
    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """For a notebook in which Matplotlib has not yet been used."""
        content = io.BytesIO()
        self.savefig(content, format="png", dpi=2 * _DPI)
        return content.getvalue(), {"width": round(_DPI * self.get_figwidth())}

    def show(self, warn: bool = True) -> Any:
        """In a window, or in the notebook at this point of a cell."""
        from matplotlib import pyplot

        if self.canvas.manager is None:
            manager = pyplot.figure(figsize=self.get_size_inches()).canvas.manager
            assert manager is not None
            manager.canvas.figure = self
            self.set_canvas(manager.canvas)
        pyplot.show()
