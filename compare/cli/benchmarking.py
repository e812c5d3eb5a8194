"""`gradtwin bench`. The numerical libraries are imported late, because they read their thread counts only once."""

import json
import math
import os
import shlex
import signal
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from compare.bench import launching
from compare.bench.reports import contrast, document, wording
from compare.bench.results import Run
from compare.cli import bench_options as options
from compare.cli.output import STATUS, Result, Screen, stdout_to_stderr
from compare.cli.output_files import check_outputs
from compare.errors import BadInput

_OUTPUTS = ("save", "html", "plot")
_TIMING = ("device", "rounds", "time_limit", "threads")
_INTERRUPTED = 130
_QUICK_SECONDS = 48  # after which the quick selection starts no other workload


def run(screen: Screen, files: list[str] | None, **all_options: Any) -> Result:
    given = {name: value for name, value in all_options.items() if value not in (None, [])}
    files = files or []
    sources = [*files, *(file.rpartition(":")[0] for file in files), given.get("data"), given.get("inputs")]
    targets = {name: given.pop(name) for name in _OUTPUTS if name in given}
    check_outputs({f"--{name}": path for name, path in targets.items()}, sources)
    targets = {name: path.absolute() for name, path in targets.items()}  # the user's code may change the folder
    are_saved = [_is_saved_run(file) for file in files]
    if len(files) > 2 or (len(files) == 2 and not all(are_saved)):
        raise BadInput(f"{' '.join(files)}: name one Python file, or one or two runs that were saved with --save.")
    if any(are_saved):
        options.refuse_unused(given, (), "on a saved run.")
        runs = [document.read_run(Path(file)) for file in files]
        result = _shown_again(screen, runs[0]) if len(runs) == 1 else _compared(screen, runs, files)
    else:
        given.setdefault("threads", launching.usable_cores())
        os.environ.update(launching.fair_environment(given["threads"]))
        runs, result = _own(screen, files[0], given) if files else _built_in(screen, given)
    return _written(screen, targets, runs, result)


def _is_saved_run(file: str) -> bool:
    return Path(file).suffix.lower() == ".json"


def _command() -> str:
    return shlex.join(["gradtwin", *sys.argv[1:]])


def _show(screen: Screen, sections: Iterable[wording.Section]) -> None:
    for part in sections:
        screen.say("", wording.printable(part.title), bold=True)
        screen.say(*wording.as_lines(part))


def _close(screen: Screen, run: Run) -> None:
    _show(screen, wording.crossover_sections(run))
    screen.say("", *map(wording.printable, wording.legend(run.cases)))


def _own(screen: Screen, file: str, given: dict[str, Any]) -> tuple[list[Run], Result]:
    why = "on FILE.py, whose inputs come from its example() or from --inputs."
    options.refuse_unused(given, (*_TIMING, "grad", "inputs", "params"), why)
    from compare.bench.own.api import benchmark
    from compare.bench.rounds import ROUNDS, TIME_LIMIT
    from compare.cli.verifying import loaded, show

    command, limit = _command(), options.time_limit(given.get("time_limit", TIME_LIMIT))
    with stdout_to_stderr():
        function, grad, arguments = loaded(file, given.get("grad"), given.get("inputs"), given.get("params"))
        how = {"device": given.get("device"), "rounds": given.get("rounds", ROUNDS), "time_limit": limit}
        found = benchmark(function, *arguments, grad=grad, **how)
    found.run.command, found.run.machine = command, replace(found.run.machine, threads=given["threads"])
    screen.say(wording.machine_text(found.run.machine))
    _show(screen, map(wording.section, found.run.cases))
    if not found.verification:
        screen.say("")
        show(screen, found.verification)
    if found.run.cases[0].timed:
        _close(screen, found.run)
    return [found.run], Result(found.to_dict(), STATUS[found.verification.verdict])


def _built_in(screen: Screen, given: dict[str, Any]) -> tuple[list[Run], Result]:
    if os.name != "posix":
        raise BadInput("The built-in workloads need Linux or macOS; on Windows use WSL. FILE.py can be timed anywhere.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C, so that the finished cases are kept
    deadline = time.monotonic() + (math.inf if "rounds" in given else _QUICK_SECONDS)
    with TemporaryDirectory(prefix="gradtwin-") as scratch:
        os.environ.update(launching.worker_environment(Path(scratch)))
        launching.start_server()
        from compare.bench.machine import new_run
        from compare.cli.bench_selection import selected

        names, suite = selected(given, Path(scratch))
        run, status = new_run(_command(), given["threads"]), 0
        screen.say(wording.machine_text(run.machine))
        try:
            for name in names:
                if suite.settings.quick and time.monotonic() > deadline:
                    screen.say("", f"Left out to end within a minute: --workload {name}")
                    continue
                for case in suite.cases(name):
                    screen.say("", wording.printable(case.heading.full_title), bold=True)
                    run.cases.append(suite.measured(name, case))
                    screen.say(*wording.as_lines(wording.section(run.cases[-1])))
        except KeyboardInterrupt:
            screen.say("", "Interrupted. The finished cases are kept.")
            status = _INTERRUPTED
    if not run.cases and not status:
        raise BadInput(f"--only and --skip leave no contender. There are: {'; '.join(sorted(suite.passed_over))}.")
    _close(screen, run)
    if suite.settings.quick:
        screen.say("", "Next: gradtwin bench --workload epoch --html report.html   (more sizes, and torch.compile)")
    return [run], Result(document.to_document(run), status or int(run.has_wrong_result))


def _shown_again(screen: Screen, run: Run) -> Result:
    screen.say(
        wording.printable(f"{run.command}, at {run.started}"), wording.printable(wording.machine_text(run.machine))
    )
    _show(screen, map(wording.section, run.cases))
    _close(screen, run)
    return Result(document.to_document(run), int(run.has_wrong_result))


def _compared(screen: Screen, runs: Sequence[Run], files: Sequence[str]) -> Result:
    first, second = runs
    if not contrast.shared_cases(first, second):
        raise BadInput(
            f"{files[0]} and {files[1]} have no case in common; save both with the same workloads, sizes, data and "
            f"precision. They were made by {first.command!r} and {second.command!r}."
        )
    for name, file, run in zip("AB", files, runs, strict=True):
        screen.say(wording.printable(f"{name}: {file}, {run.started}, {wording.machine_text(run.machine)}"))
    screen.say(*map(wording.printable, contrast.differences(first, second)))
    _show(screen, contrast.sections(first, second))
    return Result(contrast.to_document(first, second))


def _written(screen: Screen, targets: dict[str, Path], runs: Sequence[Run], result: Result) -> Result:
    for option, path in targets.items():
        if option == "save":
            content = (json.dumps(result.document, indent=2, allow_nan=False) + "\n").encode()
        else:
            from compare.bench.reports import charts, page

            kind = path.suffix[1:].lower()
            content = (
                page.page(runs).encode(errors="replace")
                if option == "html"
                else charts.picture(charts.all_panels(runs), kind)
            )
        try:
            path.write_bytes(content)
        except OSError as error:
            raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
        screen.say(wording.printable(f"Wrote {os.path.relpath(path)}"))
    return result
