"""Movies and figures of a recording. They need no display, and leave pyplot alone."""

from tissue.render.inline import Movie
from tissue.render.kymographs import kymograph
from tissue.render.movies import movie
from tissue.render.paraview import to_paraview
from tissue.render.snapshots import snapshot
from tissue.render.time_courses import traces
from tissue.render.web_pages import web_page

__all__ = ["Movie", "kymograph", "movie", "snapshot", "to_paraview", "traces", "web_page"]
