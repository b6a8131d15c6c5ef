"""What the name of a column says of it. The patterns are for names as `plain` gives them."""

import re

TIME = re.compile(
    r"((sample|local|utc|event|log) ?)?"
    r"(t|ts|time|date|date ?time|t(ime)? ?stamp|timestring|elapsed( time)?|epoch|unix( ?time)?|seconds"
    r"|zeit|zeitstempel|datum|uhrzeit)"
    r"( (s|sec|secs|seconds|ms|us|ns|min|minutes|h|hours|utc|local))?"
)
MAYBE_TEMPERATURE = ("t", "ts")
OWN_TIME = re.compile(r".*(time|stamp|date|zeit|datum).*|unnamed \d+")  # of a tag that has a time column to itself
CALENDAR = ("year", "month", "day", "hour", "minute", "second")
MILLISECONDS = re.compile(r"millitm|milli(second)?s?|msec")
LABEL = re.compile(
    r"(is )?(labels?|att flag|attack|anomaly|anomalous|change ?point|boundary|normal attack|ground truth)( \w+)?"
    r"|class|target|is fault|faulty|fault ?(number|id|label|type)"
)
COUNTER = re.compile(r"unnamed \d+|index|idx|id|(row|record|line|sample)( ?(number|no|id))?|n[or]|index level 0|")
LONG_TAG = re.compile(
    r"(tag|var|variable|signal|sensor|point|item|channel|metric)( ?(name|id|path))?|name|field|path|messstelle"
)
LONG_VALUE = re.compile(r"(ip trend |tag ?|var ?)?(value|val)|reading|measurement|(mess)?wert")
QUALITY = re.compile(r"(?:(.*) )?(quality|q ?status|status|qual|q|validity)")


def plain(name: str) -> str:
    return " ".join(re.sub(r"[\W_]+", " ", name.casefold()).split())
