"""Run at the start of a report's kernel, so that each PNG says what text was drawn in it, where and how large."""

import json

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def _measure_text():
    draw, print_png, drawn = Text.draw, FigureCanvasAgg.print_png, []
    dumps = json.dumps  # a sweep clears the kernel's globals between its points

    def note(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            pixels = renderer.points_to_pixels(text.get_fontsize())
            drawn.append([text.get_text(), pixels, text.get_window_extent(renderer).extents.tolist()])

    def print_with_notes(canvas, file, *, metadata=None, **_):
        drawn.clear()
        canvas.draw()
        print_png(canvas, file, metadata={"Texts": dumps(drawn)})

    Text.draw, FigureCanvasAgg.print_png = note, print_with_notes


_measure_text()
