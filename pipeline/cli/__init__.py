"""The `irwatch` command. Each subcommand imports its machinery when it runs, to start quickly."""

import logging
import sys

import typer

from pipeline.cli import check, dataset, evaluate, gpu, labels, replay, run, subscribe, train
from pipeline.cli.common import USER_MISTAKE, log
from sources.errors import InputError

_EXTRAS = {
    **dict.fromkeys(["torch", "onnx", "matio", "faster_coco_eval"], "train"),
    **dict.fromkeys(["segment_anything", "torchvision", "huggingface_hub"], "train"),
    "ray": "ray",
}

app = typer.Typer(
    help="Detect drones in thermal video, and publish alerts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks could show a camera's password
    rich_markup_mode=None,
)
app.command()(run.demo)
app.command()(run.run)
app.command()(replay.replay)
app.command()(subscribe.subscribe)
app.command()(check.check)
app.command()(gpu.check_gpu)
app.command()(check.keys)
app.command("eval")(evaluate.evaluate)
app.command()(labels.refine_labels)
app.command()(dataset.make_dataset)
app.command()(train.train)
app.command()(train.export)


def main() -> None:
    logging.basicConfig(format="irwatch: %(message)s")
    log.setLevel(logging.INFO)
    try:
        app(prog_name="irwatch")
    except InputError as error:
        log.error("%s", error)
        sys.exit(USER_MISTAKE)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        log.error(
            'this needs %s; in a clone, run: pip install ".[%s]"', error.name, _EXTRAS[error.name]
        )
        sys.exit(USER_MISTAKE)
    except OSError as error:  # such as a full disk
        log.error("%s", error)
        sys.exit(1)
