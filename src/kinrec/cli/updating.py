"""The command `update`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kinrec.cli import describe
from kinrec.cli.options import ModelPath, Threads, id_option, reads_a_log, takes_rules
from kinrec.cli.output import note
from kinrec.errors import KinrecError


@reads_a_log
@takes_rules
def update(
    model: ModelPath,
    log: Annotated[
        Path | None, Argument(metavar="[NEW_LOG]", help="Later events. It may overlap.")
    ] = None,
    forget: Annotated[list[str] | None, id_option("USER", "A user to take out.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="By default, in place.")
    ] = None,
    clear_rules: Annotated[
        bool, Option("--clear-rules", help="Drop the standing rules that are not given now.")
    ] = False,
    threads: Threads = None,
    *,
    reading: dict[str, Any],
    rules: dict[str, Any],
) -> None:
    """Add events, attributes or rules to a model, or forget users, without a refit."""
    if not (log or forget or rules or clear_rules or reading.keys() & {"items", "users"}):
        raise KinrecError("Give a new log, --items, --users, --forget or a rule.")
    from kinrec.updating.update import run_update

    started = time.monotonic()
    outcome = run_update(model, log, forget or [], output, clear_rules, threads, reading | rules)
    facts = [] if outcome.reading is None else describe.reading_facts(asdict(outcome.reading))
    facts += _update_facts(outcome.model.summary)
    facts += [("Note", message) for message in outcome.warnings]
    if outcome.changed or output:
        path, seconds = output or model, time.monotonic() - started
        facts.append(("Saved", f"{path}, {path.stat().st_size / 1e6:,.1f} MB, in {seconds:.1f} s"))
    else:
        facts.append(("Kept", f"{model} is as it was"))
    note(*describe.as_lines(facts))


def _update_facts(summary: dict[str, Any]) -> describe.Facts:
    updates, log = summary["updates"], summary["log"]
    last = updates["last"]
    facts = [("Added", "{added:,} events, {new_users:,} users and {new_items:,} items")]
    if last["skipped"]:
        other = "; {differing:,} have another value there, which stands" * bool(last["differing"])
        facts.append(("Skipped", "{skipped:,} events that the model has" + other))
    if last["forgotten_users"]:
        facts.append(("Forgotten", "{forgotten_users:,} users and {forgotten_events:,} events"))
    return [
        *((heading, text.format(**last)) for heading, text in facts),
        ("Events", f"{log['events']:,}, of {log['users']:,} users and {log['items']:,} items"),
        ("Updates", f"{updates['count']:,} since the fit, with {updates['added']:,} events"),
        *(fact for fact in describe.model_facts(summary) if fact[0] == "Rule"),
    ]
