"""The ``tissue`` command. It imports the rest only when needed, so that help comes at once."""

import click

from tissue.cli.inferring import infer
from tissue.cli.rendering import render
from tissue.cli.running import list_scenarios, run
from tissue.cli.scoring import basis, score
from tissue.cli.sweeping import sweep
from tissue.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Simulate tissues of signalling cells. Try: tissue run airway"""


for command in list_scenarios, run, render, sweep, score, basis, infer:
    main.add_command(command)
