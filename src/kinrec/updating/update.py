"""`update`: from a model and a later export to the next model."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinrec.data.interactions import merge
from kinrec.data.log import Log, Reading
from kinrec.data.profile import profile
from kinrec.errors import KinrecError, NoRowsError
from kinrec.modelfile import is_model_file
from kinrec.models.base import require_positives
from kinrec.reading.spelling import spelled_as
from kinrec.recommending.names import OneOrMany, as_ids, find
from kinrec.recommending.recommender import Recommender, load
from kinrec.recommending.rules import RuleOptions, as_json
from kinrec.runtime.locking import locked
from kinrec.runtime.threads import use_threads
from kinrec.updating import doubts, events, intake
from kinrec.updating.attributes import first_titles, overlaid, same_rows
from kinrec.updating.carrying import carried_over

# A refit is advised once the events since the fit are this share of those in it.
REFIT_GROWTH = 0.2
_REMEMBERED = "time_format", "decimal"


class Outcome(NamedTuple):
    """The next model, and what is reported but not stored with it.

    Attributes:
        changed: Whether it differs from the old one in more than its account of this update.
    """

    model: Recommender
    changed: bool
    reading: Reading | None
    warnings: list[str]


def update(
    model: Recommender | str | PathLike[str],
    log: Any = None,
    *,
    forget: OneOrMany | None = None,
    output: str | PathLike[str] | None = None,
    clear_rules: bool = False,
    threads: int | None = None,
    **options: Any,
) -> Recommender:
    """Add events, users and items to a ranking model, or take users out, without a refit.

    The result's `summary["updates"]["last"]` says what was added, skipped and forgotten. An unknown
    user in `forget`, events that may not be new, and a model due for a refit give a warning.

    Args:
        model: A `Recommender`, which stays as it is, or a file, which is locked and rewritten.
        log: Anything that `kinrec.read` takes. Events that the model has are skipped.
        forget: Users whose id, attributes and events are to go, also any that `log` has.
        output: The file to write, instead of `model`'s own.
        clear_rules: Drop all standing rules but those that are given now.
        options: The keywords of `kinrec.read`, where `items` and `users` add or replace rows of
            attributes, and those of `RuleOptions`, each of which replaces that standing rule.
    """
    outcome = run_update(model, log, as_ids(forget), output, clear_rules, threads, options)
    for message in outcome.warnings:
        warnings.warn(message, stacklevel=2)
    return outcome.model


def run_update(
    model: Recommender | str | PathLike[str],
    source: Any,
    forget: list[str],
    output: str | PathLike[str] | None,
    clear_rules: bool,
    threads: int | None,
    options: Mapping[str, Any],
) -> Outcome:
    """As `update`, with all that there is to report."""
    if unknown := options.keys() - intake.READING_KEYWORDS - RuleOptions.__annotations__.keys():
        raise KinrecError(f"There is no option {min(unknown)!r}. See kinrec.read and RuleOptions.")
    given = {name: value for name, value in options.items() if value is not None}
    reading = {name: given.pop(name) for name in given.keys() & intake.READING_KEYWORDS}
    rules = as_json(given)
    if isinstance(source, str | PathLike) and is_model_file(Path(source)):
        raise KinrecError(f"{source} is a model. Give the model first, and then the new log.")
    target = None if output is None else Path(output).expanduser()
    if target and target.is_file() and target.stat().st_size and not is_model_file(target):
        raise KinrecError(f"{target} exists and is not a model. Choose another name to write.")
    if not isinstance(model, Recommender):
        if not isinstance(model, str | PathLike):
            raise KinrecError("Give a fitted model or its file first, and then the new log.")
        if not is_model_file(model := Path(model).expanduser()):
            load(model)  # It names the cause, before a lock is made for what is no model.
        target = target or model

    with use_threads(threads), locked(target) if target else nullcontext():
        old = model if isinstance(model, Recommender) else load(model)
        outcome = _with_rules(_updated(old, source, forget, reading), rules, clear_rules)
        if target and (outcome.changed or output is not None):
            outcome.model.save(target)
    return outcome


def _updated(old: Recommender, source: Any, forget: list[str], given: dict[str, Any]) -> Outcome:
    facts, log = old.summary["log"], old.log
    tables = {role: given.get(f"{role}s") for role in ("item", "user")}
    if isinstance(source, Log):
        attached = {"item": source.item_attributes, "user": source.user_attributes}
        tables = {role: attached[role] if own is None else own for role, own in tables.items()}
    has_data = source is not None or forget or any(each is not None for each in tables.values())
    if old.summary["task"] != "ranking" and has_data:
        raise KinrecError(
            "A rating model takes only new rules. To add or forget ratings, run kinrec fit on the"
            " changed log; for a user's latest ratings, give kinrec predict their --history."
        )
    intake.check_reading(log, facts["positive_from"], given)
    state = dict(old.summary.get("updates") or _first_state(old))
    state["formats"] = state["formats"] | {n: given[n] for n in _REMEMBERED if n in given}
    last = dict.fromkeys(
        ("added", "skipped", "differing", "forgotten_users", "forgotten_events"), 0
    )
    messages: list[str] = []

    added = reading = later = None
    if source is not None:
        try:
            later = intake.read_events(source, log, facts["columns"], state["formats"] | given)
        except NoRowsError:
            messages.append("The new log has no rows.")
    if later is not None:
        reading, (known, differing) = later.reading, events.overlap(log, later)
        if reading.digest in state["digests"]:
            known[:] = True
        last |= {"skipped": int(known.sum()), "differing": int(differing.sum())}
        if not known.all():
            added = later.select(~known)
            messages += doubts.returned_users(log, added, state.get("forgotten_until"), forget)
            messages += doubts.repeated_lines(log, added, facts)
            log = events.joined(log, added)
            last["added"] = len(added)
            state["digests"] = state["digests"] + [reading.digest] * bool(reading.digest)
    for role, table in tables.items():
        if table is not None:
            log = _with_attributes(log, role, table, facts["columns"].get(role), given, messages)

    log, size = log.widened(), len(log)
    rows, unknown = find(log.user_ids, forget)
    messages += [f"The model has no user {name!r} to forget." for name in unknown]
    if forgotten := sorted({name for name, row in zip(forget, rows, strict=True) if row >= 0}):
        if log.times is not None:
            until = state.get("forgotten_until", 0)
            state["forgotten_until"] = float(np.nanmax(log.times, initial=until))
        log = events.forgetting(log, forgotten)
        last |= {"forgotten_users": len(forgotten), "forgotten_events": size - len(log)}
        facts = facts | {"notes": []}  # They may quote an id.

    new = old
    if log is not old.log:
        # The threshold stays, also where new ratings widen the scale.
        pairs = merge(replace(log, positive_from=facts["positive_from"]))
        if forgotten and not pairs.num_positives:
            raise KinrecError("No positive pair would be left. Delete the model's file instead.")
        require_positives(pairs)
        new = carried_over(old, pairs, added, forgotten)
        facts = profile(pairs) | {name: facts[name] for name in vars(log.reading)}
        state["count"] += 1
        state["added"] += last["added"]
    last["new_users"], last["new_items"] = _newcomers(old.log, new.log)
    if state["added"] >= REFIT_GROWTH * state["fitted_events"]:
        messages.append(
            f"The log has grown by {state['added'] / state['fitted_events']:.0%} since the fit."
            " Run kinrec fit again for the best lists and probabilities."
        )
    summary = old.summary | {"log": facts, "updates": state | {"last": last}}
    formats = (old.summary.get("updates") or _first_state(old))["formats"]
    changed = new is not old or state["formats"] != formats
    return Outcome(
        replace(new, summary=json.loads(json.dumps(summary))), changed, reading, messages
    )


def _first_state(model: Recommender) -> dict[str, Any]:
    digest = intake.digest_of(model.log, model.summary["log"])
    time_format = model.summary["log"]["time_format"]
    return {
        "count": 0,
        "fitted_events": len(model.log),
        "added": 0,
        "digests": [digest] * bool(digest),
        "formats": {"time_format": time_format} if time_format else {},
    }


def _with_attributes(
    log: Log, role: str, source: Any, column: str | None, given: dict[str, Any], messages: list[str]
) -> Log:
    stored = log.item_attributes if role == "item" else log.user_attributes
    with spelled_as(log):
        rows, unused = intake.read_rows(source, role, stored, column, given)
    if unused:
        messages.append(
            f"The model's {role}s have no attribute {', '.join(unused)}, so that was left out."
            f" To add it, give its kind, as in --attribute '{unused[0]}=category'."
        )
    table = overlaid(stored, rows)
    if same_rows(stored, table):
        return log
    if stored is None:
        messages.append(
            f"The fit had no table of {role}s, so some scores use these attributes only after"
            " the next one."
        )
    if role == "user":
        return replace(log, user_attributes=table)
    titles = first_titles(log.item_ids, (table.ids, table.titles), (log.item_ids, log.titles))
    return replace(log, item_attributes=table, titles=titles)


def _newcomers(old: Log, new: Log) -> tuple[int, int]:
    """How many named users and how many items `new` has that `old` has not."""
    users, items = (
        np.empty(0) if after is before else before.places(after)
        for before, after in ((old.user_ids, new.user_ids), (old.item_ids, new.item_ids))
    )
    return int(np.sum(users[: new.num_named_users] < 0)), int(np.sum(items < 0))


def _with_rules(outcome: Outcome, given: dict[str, Any], clear: bool) -> Outcome:
    model = outcome.model
    unknown = model.catalogue.check_standing(given)
    rules = given if clear else model.summary["rules"] | given
    messages = [f"The rules name an item that the model lacks: {item!r}" for item in unknown]
    return outcome._replace(
        model=replace(model, summary=model.summary | {"rules": rules}),
        changed=outcome.changed or rules != model.summary["rules"],
        warnings=outcome.warnings + messages,
    )
