from .networks import rank_edges as rank_edges
from .ordering import stemness as stemness
from .ordering import windows as windows
from .reports import Report as Report
from .reports import report as report
from .selection import select_genes as select_genes
