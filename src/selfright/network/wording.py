"""An incident as a finding that a person can act on."""

from collections.abc import Collection
from typing import Any

import numpy as np

from selfright.core.finding import Finding
from selfright.network import firewall
from selfright.network.baseline import BURSTS, MODBUS_READS, MODBUS_WRITES, PEAKS
from selfright.network.episodes import MAX_NAMES, Episode
from selfright.network.scoring import CULPRITS, UNKNOWN, Scorer

MAX_SHOWN = 20  # addresses or services in a finding's details

# reason -> the headline, what its count counts, and the advice
SCAN = "Find out whose machine the source is. Scans of your own stop alarming once they recur in the training log."
FLOOD = "Check that the target still serves its usual clients, and whether the source is infected or just retrying."
SIZE = "Find out what was transferred, and who asked for it."
STORIES = {
    "ports": ("Port scan", "ports tried in vain within 10 minutes", SCAN),
    "targets": ("Sweep", "hosts tried in vain within 10 minutes", SCAN),
    "rate": ("Flood", "within 2 minutes", FLOOD),
    "failures": ("Flood", "unanswered within 2 minutes", FLOOD),
    "sent_bytes": ("Large upload", "bytes sent at once", SIZE),
    "received_bytes": ("Large download", "bytes received at once", SIZE),
    "unfamiliar": (
        "New conversation",
        "",
        "Find out which program makes it. If it is meant to, learn the model again.",
    ),
    "class": ("Suspicious traffic", "", "Look at the rows that alarm in the file that --scores writes."),
    "master": ("New Modbus master", "", "Find out whose machine the source is, and compare the device's settings."),
    "function": ("First Modbus", "", "Ask whether it was planned. The rule would also cut off this master's polling."),
    "read": ("First Modbus", "", "If the master was set up anew, learn the model again."),
}


def _named(names: Collection[str], plural: str) -> str:
    if len(names) <= 2:
        return " and ".join(names)
    return f"{len(names):,}{' or more' if len(names) >= MAX_NAMES else ''} {plural}"


def _number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def _standouts(row: dict[str, Any], scorer: Scorer) -> list[dict[str, Any]]:
    reason = row["reason"]
    if reason == "class" and scorer.classifier:
        return scorer.classifier.encoder.standouts(row)
    if reason not in PEAKS or reason not in row:
        return []
    usual = np.nan
    if scorer.baseline:
        usual = scorer.baseline.usual(reason, row).item()
    return [{"feature": reason, "value": row[reason], "usual": None if np.isnan(usual) else float(usual)}]


def _why(row: dict[str, Any], standouts: list[dict[str, Any]], scorer: Scorer) -> str:
    reason = row["reason"]
    if reason == "class":
        return ", ".join(
            f"{one['feature']} {_number(one['value'])} (usually {_number(one['usual'])})" for one in standouts
        )
    if standouts:
        usual = standouts[0]["usual"]
        before = f", against at most {_number(usual)} in training" if usual else ""
        return f"{'up to ' * (reason in BURSTS)}{_number(row[reason])} {STORIES[reason][1]}{before}"
    if reason == "unfamiliar" and scorer.baseline:
        if not scorer.baseline.knows("source", row):
            return "the source is new"
        if not scorer.baseline.knows("service", row):
            return "no host used this service in training"
        what = "target for it" if scorer.baseline.knows("client", row) else "service"
        return f"the source never used this {what} before"
    return "these hosts have not spoken Modbus before" if reason == "master" else ""


def _headline(row: dict[str, Any], culprit: str, scorer: Scorer) -> str:
    reason, function = row["reason"], row.get("function")
    if reason in ("function", "read"):
        act = "write" if function in MODBUS_WRITES else "read" if function in MODBUS_READS else "command"
        return f"{STORIES[reason][0]} {act} with function {function}"
    return f"Traffic nearest to {culprit}" if reason == "class" and scorer.classes else STORIES[reason][0]


def finding(source: str, episode: Episode, ended: bool, scorer: Scorer) -> Finding:
    row, hosts = episode.row, bool(episode.sources)
    reason, note = row["reason"], not row["alarm"]
    suspects = [name for name, _ in episode.culprits.most_common() if name and not note]
    if suspects and not scorer.classes:
        suspects = list(dict.fromkeys([CULPRITS.get(reason, UNKNOWN), *suspects]))
    culprit = suspects[0] if suspects else None
    standouts = _standouts(row, scorer)
    details: dict[str, Any] = {"count": episode.count, "services": list(episode.services)[:MAX_SHOWN]}
    noun = "connection" if row.get("function") is None else "request"
    message = _headline(row, culprit or UNKNOWN, scorer)
    if hosts:
        message += f" from {_named(episode.sources, 'hosts')}"
        if reason != "targets":  # a sweep's count of hosts comes with its reason, as does a scan's of ports
            message += f" to {_named(episode.targets, 'hosts')}"
        details |= {"sources": list(episode.sources)[:MAX_SHOWN], "targets": list(episode.targets)[:MAX_SHOWN]}
        flood = CULPRITS.get(reason) == "dos"
        services = () if reason == "ports" else episode.services  # a scanner will go on to other ports
        if not note and (rule := firewall.suggest(episode.sources, episode.targets, services, flood)):
            details["rule"] = rule
    if reason != "ports":
        message += f" on {_named(episode.services, 'services')}"
    if reason != "master":  # its rows may be connections and requests, mixed
        message += f", {episode.count:,} {noun}{'s' * (episode.count != 1)}{'' if ended else ' so far'}"
    if why := _why(row, standouts, scorer):
        message += f": {why}"
    return Finding(
        source=source,
        severity="note" if note else "alarm",
        kind="intrusion",
        culprit=culprit,
        suspects=tuple(suspects),
        start=episode.start,
        raised=episode.raised,
        end=episode.last if ended else None,
        message=message,
        advice=STORIES[reason][2],
        id=episode.id,
        clock="calendar" if hosts else "row",
        details=details | {"features": standouts},
    )
