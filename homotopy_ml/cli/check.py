"""`homotopy-ml check`"""

import json
import sys

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import EXIT_PARTIAL, json_option
from homotopy_ml.report.progress import ProgressDisplay


@click.command()
@click.argument("file")
@json_option
def check(file: str, as_json: bool) -> None:
    """Verify the lower bound in a certificate FILE, without path tracking.

    \b
    Example:
      homotopy-ml degree rank:3,3,2 --certificate rank.json
      homotopy-ml check rank.json
    """
    with ProgressDisplay() as display:
        result = hml.check_certificate(file, progress=display)
    click.echo(json.dumps(result.as_dict()) if as_json else result)
    if not result.valid:
        sys.exit(EXIT_PARTIAL)
