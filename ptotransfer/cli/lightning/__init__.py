"""`fit`, `validate`, `test` and `predict`: LightningCLI, with presets and a closing table.

| File | Job |
|---|---|
| `options`, `configs` | The command line and the YAML, before torch is imported |
| `app`, `datasets` | The LightningCLI: from settings to a problem, data and a model |
| `stored` | The config inside a checkpoint, and what may differ from it |
| `commands` | Running the four commands |
| `results` | What they found, for `reporting.fit` to show |
| `messages` | Lightning's and jsonargparse's errors, each as one sentence |
| `internals` | The private names of jsonargparse |
"""

from ptotransfer.cli.lightning.configs import read_config
from ptotransfer.cli.lightning.options import parse_options
from ptotransfer.files import refuse_overwrite


def main(command: str, argv: list[str]) -> None:
    """Run one of the four commands. What can be refused without torch is refused first."""
    options = parse_options(command, argv)
    configs = [read_config(name) for name in options.configs]
    if options.output is not None:
        refuse_overwrite(options.output, options.overwrite)

    from ptotransfer.cli.lightning.commands import run

    run(options, configs)
