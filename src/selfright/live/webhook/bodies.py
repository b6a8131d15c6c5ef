"""An alarm as a webhook's receiver wants it. A name from a log must never become a mention, a link or emphasis.

No one body suits all: Discord and Google Chat refuse the card that Teams needs. Each is known by its URL's path,
which a proxy keeps and which outlasts the services' host names.
"""

import re
from collections.abc import Callable
from typing import Any

from selfright.core.finding import Finding
from selfright.report import wording

Body = Callable[[Finding], dict[str, Any]]

LONGEST_TEXT = 1900  # Discord refuses over 2,000 characters


def _words(alarm: Finding) -> str:
    return f"{alarm.source}: {alarm.message}"


def _as_code(words: str) -> str:
    words = words.replace("`", "'")
    return f"selfright: `{words}`"


def _google_chat(alarm: Finding) -> dict[str, Any]:
    """It refuses any field that it does not know."""
    return {"text": _as_code(wording.without_markup(_words(alarm)))}


def _plain(alarm: Finding) -> dict[str, Any]:
    """`text` is what Slack and its like show."""
    return alarm.to_json() | _google_chat(alarm)


def _discord(alarm: Finding) -> dict[str, Any]:
    return {"content": _as_code(wording.printable(_words(alarm))[:LONGEST_TEXT]), "allowed_mentions": {"parse": []}}


def _teams(alarm: Finding) -> dict[str, Any]:
    """A text run takes no Markdown. Other workflows have the same kind of URL, so the finding's fields stay."""
    run = {"type": "TextRun", "text": f"selfright: {wording.printable(_words(alarm))}"}
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [{"type": "RichTextBlock", "inlines": [run]}]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return _plain(alarm) | {"type": "message", "attachments": [attachment]}


BY_PATH: dict[str, Body] = {
    r"/api(/v\d+)?/webhooks/\d+/[^/]+/?$": _discord,
    r"/workflows/.+/triggers/.+/paths/invoke": _teams,
    r"/v1/spaces/[^/]+/messages$": _google_chat,
}


def body_for(path: str) -> Body:
    return next((body for pattern, body in BY_PATH.items() if re.search(pattern, path)), _plain)
