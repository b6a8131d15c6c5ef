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
    r"(is )?(labels?|att flag|attack|anomaly|anomalous|change ?point|boundary|normal attack|ground ?truth)( \w+)?"
    r"|.* (ground ?truth|labels?|anomaly)|(is )?(events?|outlier|abnormal)( (flag|type|class|id))?|y true"
    r"|class|target|is fault|faulty|fault ?(number|id|label|type|class)"
)
COUNTER = re.compile(r"unnamed \d+|index|idx|id|(row|record|line|sample)( ?(number|no|id))?|n[or]|index level 0|")
LONG_TAG = re.compile(
    r"(tag|var|variable|signal|sensor|point|item|channel|metric)( ?(name|id|path))?|name|field|path|messstelle"
)
# These say as much only of a column of text: in a wide table they might be tags.
SERIES = re.compile(
    r"(entity|node|series|topic|key|param(eter)?|measure(ment)?|data ?point|object|address|register|property|attribute"
    r"|quantity|statistic|display|browse|friendly|datenpunkt)( ?(name|id|path))?|id|ident(ifier)?"
)
UNIT = re.compile(
    r"(unit|device|asset|equipment|machine|host|station|site|plant|line|area|location|source|pump|tank|well|motor|meter"
    r"|turbine|inverter|anlage)( ?(name|id|no|nr|number|code))?|.* id"
)
MEASURE = re.compile(r"(eng(ineering)? ?)?units?( of measure(ment)?)?|uom|eu|einheit")
LONG_VALUE = re.compile(r"(ip trend |tag ?|var ?)?(value|val)|reading|measurement|(mess)?wert")
STATE = "state"  # the value of an entity, in Home Assistant
QUALITY = re.compile(
    r"(?:(.*?) )??((?:quality|status) ?code|quality(?: flag| id)?|qualität|q ?status|status|qual|q|validity)"
)


def plain(name: str) -> str:
    return " ".join(re.sub(r"[\W_]+", " ", name.casefold()).split())
