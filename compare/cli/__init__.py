"""The `gradtwin` command. Only its options are here, so that `--help` imports no numerical library."""

from pathlib import Path
from typing import Annotated

import typer

from compare.cli import data_commands
from compare.cli.output import run

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(data_commands.train)
app.command()(data_commands.predict)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on standard output.")]
Device = Annotated[str | None, typer.Option(help="cpu or gpu.  [default: each that JAX sees]")]


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    device: Device = None,
    as_json: Json = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Hand-written backprop and JAX autodiff of one cost, side by side.

    With no command: verify, time and train a network on handwritten digits.

    Exit status: 0 done or agree, 1 disagree, 2 bad input, 3 inconclusive.
    """
    if version:
        from importlib import metadata

        typer.echo(f"gradtwin {metadata.version('gradtwin')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        run("demo", as_json, device=device)
    elif as_json or device:
        context.fail(f"Put the options after the command, as in: gradtwin {context.invoked_subcommand} --json")


@app.command()
def verify(
    file: Annotated[str | None, typer.Argument(metavar="[FILE.py[:NAME]]", show_default=False)] = None,
    grad: Annotated[
        str | None, typer.Option(metavar="NAME", help="The gradient's function, if it has its own.")
    ] = None,
    inputs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An .npz or .mat file to use instead of example().")
    ] = None,
    params: Annotated[
        str | None, typer.Option(metavar="A,B", help="Which variables of that file are the parameters, in order.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw where the error lies, as .png, .svg or .pdf.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a hand-written gradient against autodiff, and name the wrong line.

    FILE.py defines cost_and_grad(params, *args), which returns (cost, gradient), and example(), which returns
    (params, *args). The file is run, so verify only code that you trust. With no file: the built-in derivations.
    """
    run("verifying", as_json, file=file, grad=grad, inputs=inputs, params=params, plot=plot)


@app.command()
def bench(
    workload: Annotated[
        str, typer.Option(help="gradient, verify or tables; or on Fashion-MNIST epoch, fit, convnet or sweep.")
    ] = "gradient",
    layers: Annotated[
        str | None, typer.Option(metavar="SIZES", help="One network, such as 400-25-10.  [default: three sizes]")
    ] = None,
    rows: Annotated[
        int | None, typer.Option(min=1, help="Examples in the batch.  [default with --layers: 200]")
    ] = None,
    precision: Annotated[str, typer.Option(help="float32 or float64.")] = "float32",
    device: Device = None,
    rounds: Annotated[int, typer.Option(min=1, help="Turns that each contender gets.")] = 9,
    data: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Of Fashion-MNIST's IDX files.")] = None,
    as_json: Json = False,
) -> None:
    """Time gradients and training, by hand and by autodiff, beside scikit-learn and PyTorch."""
    run(
        "benchmarking",
        as_json,
        layers=layers,
        rows=rows,
        precision=precision,
        device=device,
        rounds=rounds,
        data=data,
        workload=workload,
    )
