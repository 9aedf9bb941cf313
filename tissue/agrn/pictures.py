from typing import Any


def pearson_traces(recording: Any, title: str) -> Any:
    return recording.traces(names=[x for x in recording.variables if x.startswith("r:")][:12])
