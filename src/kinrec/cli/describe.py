"""Logs, models and splits in words, as (heading, text) facts."""

from __future__ import annotations

from typing import Any

from kinrec.settings import as_text

Facts = list[tuple[str, str]]

_FEW = 50
_SHOWN = "recall", "ndcg", "hit_rate", "coverage", "rmse", "mae"
_SPLITS = {"time": "the latest tenth of the log", "random": "a random tenth of their items"}


def as_lines(facts: Facts) -> list[str]:
    return [f"{heading:<9} {text}" for heading, text in facts]


def reading_facts(log: dict[str, Any]) -> Facts:
    return [
        ("Log", f"{log['source']}, {log['rows']:,} rows"),
        ("Columns", ", ".join(f"{role}: {name}" for role, name in log["columns"].items())),
        *(("Left out", f"{count:,} rows: {why}") for why, count in log["left_out"].items()),
        *(("Note", note) for note in log["notes"]),
    ]


def log_facts(log: dict[str, Any], task: str = "ranking") -> Facts:
    sizes = f"{log['events']:,}, of {log['users']:,} users and {log['items']:,} items"
    facts = [*reading_facts(log), ("Events", sizes)]
    if log["anonymous_orders"]:
        facts.append(("Baskets", f"{log['anonymous_orders']:,} orders without a customer"))
    if log["new_users"] or log["new_items"]:
        new = f"{log['new_users']:,} users and {log['new_items']:,} items have only attributes"
        facts.append(("New", new))
    if log["first_time"]:
        facts.append(("Times", f"{log['first_time']} to {log['last_time']}"))
    rated = log["positive_from"] is not None
    if log["merged_events"]:
        rule = "the newest rating stands" if rated else "counts sum"
        facts.append(("Merged", f"{log['merged_events']:,} repeats of a pair; {rule}"))
    if task == "rating":
        low, high = log["scale"]
        return [*facts, ("Ratings", f"{log['ratings']:,}, from {low:g} to {high:g}")]
    pairs = f"{log['positive_pairs']:,} positive"
    if rated:
        pairs += f", rated {log['positive_from']:g} or more"
    if others := log["pairs"] - log["positive_pairs"]:
        why = "rated lower" if rated else "with a net count of 0 or less"
        pairs += f"; {others:,} {why}, which count only as seen"
    fate = "they may be recommended" if log["repeats"] else "--repeats recommends them too"
    repeats = f"{log['repeat_share']:.0%} of what users take they have taken before"
    return [
        *facts,
        ("Pairs", pairs),
        ("Repeats", repeats + f"; {fate}" * bool(log["repeat_share"])),
    ]


def model_facts(summary: dict[str, Any]) -> Facts:
    settings = (f"{name}={_setting(value)}" for name, value in summary["settings"].items())
    facts = [
        ("Model", f"{summary['model']}: {', '.join(settings)}; seed {summary['seed']}"),
        *(("Note", note) for note in summary["notes"]),
    ]
    if (probability := summary["probability"]) is not None:
        from kinrec.data.periods import format_period

        seconds = probability["horizon_seconds"]
        period = f"within {format_period(seconds)}" if seconds else "while the log grows by a tenth"
        facts.append(("Chances", f"probability is that of being taken {period}"))
    if (updates := summary.get("updates")) and updates["count"]:
        added = f"{updates['count']:,} since the fit, which added {updates['added']:,} events"
        facts.append(("Updates", added))
    facts += [("Rule", f"{name}: {_setting(value)}") for name, value in summary["rules"].items()]
    if (holdout := summary["holdout"]) is None:
        return [
            *facts,
            ("Holdout", "no figures: it was not checked, or too few users could be held out"),
        ]
    if "ratings" in holdout:
        size, text = holdout["ratings"], "ratings, held out at random"
    else:
        size, text = holdout["users"], f"users, on held-out items: {_SPLITS[holdout['split']]}"
    facts.append(("Holdout", f"{size:,} {text}" + "; too few to trust" * (size < _FEW)))
    width = max(map(len, holdout["models"]), default=0)
    for name, figures in holdout["models"].items():
        shown = (m for m in figures if m.startswith(_SHOWN))
        text = "  ".join(f"{metric} {figures[metric]:.4f}" for metric in shown)
        facts.append(("Holdout", f"{name:<{width}}  {text}"))
    return facts


def _setting(value: Any) -> str:
    """As `--set` takes it."""
    if isinstance(value, dict):
        return ", ".join(f"{name}={own}" for name, own in value.items())
    return value if isinstance(value, str) else as_text(value, rounded=True)


def split_method(split: dict[str, Any]) -> str:
    return {
        "given": "the test file",
        "time": f"events from {split.get('from')} on"
        + f", in {split.get('windows')} windows" * ("windows" in split),
        "random": f"a random {split.get('share', 0):.0%} of each user's items",
    }[split["method"]]


def split_facts(split: dict[str, Any]) -> Facts:
    return [
        ("Test", f"{split_method(split)}: {split['pairs']:,} pairs of {split['users']:,} users"),
        *(("Left out", f"{count:,} test pairs: {why}") for why, count in split["left_out"].items()),
        *[("Fallback", f"{split.get('fallbacks')} test pairs have an unknown user or item")]
        * bool(split.get("fallbacks")),
    ]


def calibration_facts(calibration: dict[str, dict[str, Any] | None]) -> Facts:
    facts = []
    for model, found in calibration.items():
        if found is not None:
            top = [found["tenths"][name][-1] for name in ("predicted", "actual")]
            text = (
                f"{model} predicted {found['predicted']:,.0f} hits and made {found['actual']:,.0f}"
            )
            facts.append(("Chances", f"{text}; in the top tenth, {top[0]:,.0f} and {top[1]:,.0f}"))
    return facts


def outside_facts(outside: dict[str, dict[str, int]]) -> Facts:
    return [
        ("Outside", f"{label}: {count:,} {what}")
        for label, counts in outside.items()
        for what, count in counts.items()
    ]


def wilcoxon_facts(differences: list[dict[str, Any]]) -> Facts:
    """The best model against each other one."""
    form = (
        "{model} against {against} on {metric}: p = {p_holm:.2g} after Holm's correction;"
        " {difference:+.4f} (95%: {low:+.4f} to {high:+.4f}); {verdict}"
    )
    best = (row for row in differences if row["model"] == differences[0]["model"])
    return [("Wilcoxon", form.format_map(row)) for row in best]


def gate_facts(failed: dict[tuple[str, str], bool]) -> Facts:
    return [
        (
            "Failed" if worse else "Passed",
            f"{new} is {'not ' * (not worse)}significantly worse than {old}",
        )
        for (new, old), worse in failed.items()
    ]
