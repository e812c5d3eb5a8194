"""`python -m compare` is the `gradtwin` command."""

from compare.cli import app

app(prog_name="gradtwin")
