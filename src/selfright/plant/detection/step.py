"""One row through a plant's twin: predict, test, isolate, and let the suspects run free.

Each tag y is scaled to its normal range, and has two learned equations for its next change (see `twin`). On row k:

    prediction   e = y[k] - y[k-1] - sum_j w_j f_j[k]       the error of each equation            `_add_up`
    signals      s = e / sigma[k] - centre                  and the level, and the scatter of e   `_measure`
    EWMA charts  z <- z + (s - z) / n                       for each span n of `SPANS`            `_weigh`
    alarm        z > upper limit, or -z > lower limit       limits learned from normal rows       `_weigh`
    free twin    x <- x' + g (y - x')                       x' is the equation, applied to x      `_remember`

The charts are Roberts's (1959), and the one with a span of 1 is Shewhart's. The free twin is an observer with the
gain g while its tag is trusted, and runs in open loop, with g = 0, once the tag is blamed. A false reading therefore
cannot drag it along. The evidence itself is always taken from the readings as they are.

All of this is compiled. A missing value is NaN, with which every comparison is false.
"""

from math import isnan, log1p, nan, sqrt
from typing import Any, TypeAlias

import numpy as np

from selfright.plant import twin as tw
from selfright.plant.detection.compiled import KeptLoop, inner
from selfright.plant.detection.interface import ABRUPT, RowScores
from selfright.plant.detection.layout import (
    CAP,
    FREE,
    JUMP,
    LONGEST_LULL,
    NOISE,
    OFF,
    ON,
    OWN,
    READ,
    TRUSTED,
    UPSET,
    State,
    TwinLayout,
)
from selfright.plant.detection.origins import reckon, trace, unexplained
from selfright.plant.twin.control_limits import SPANS

Record: TypeAlias = Any  # one element of an array of `layout.TAG` or `layout.LEARNED`

FROZEN_HOLD = 0.25  # of its limit: a blamed reading that stands still for so long stays blamed
CALM_ROWS = 2  # without evidence, after which a tag is let go
PATIENCE = 1.5  # times the last lull: how long an alarm that came back waits before it clears again
PATIENCE_KEPT = 0.98  # of that, after each row of evidence
SETTLED = 1.5  # times its slowest limit: how far a signal's limits may give way to a plant that wanders
HUSHED_ROWS = 256  # the slowest tests of all tags rest during a loud alarm, but for no longer than this
INDIRECT = 0.4  # the weight of evidence that is more often effect than cause
JUMP_ROWS = 6  # a jump that keeps growing for these rows was a flow after all
AGREED_ROWS = 8  # a reading that jumped is trusted again once it has agreed with its twin for so long
EXCUSED_ROWS = 40  # an actuator is cleared if the trouble has gone on without it for so long
LARGEST = 1e4  # ranges: readings are clipped to this, so that no product overflows
JUST_TURNED = tw.SETTLING**2 + 2e-8  # the upset of a switch is above this in the row that it turns, and the next
NEGLIGIBLE = 1e-30
QUICK, MIDDLE = 0b0011, 0b0100  # bits of `State.firing`: the two shortest spans, and the third
SLOWEST = len(SPANS) - 1

_beyond, _scatter = inner(tw.beyond), inner(tw.scatter)


@inner
def _or_zero(value: float) -> float:
    return 0.0 if isnan(value) else value


@inner
def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@inner
def _flushed(value: float) -> float:
    """What decays for long enough becomes subnormal, and a hundred times slower to compute with."""
    return 0.0 if abs(value) < NEGLIGIBLE else value


@inner
def _ewma(average: float, now: float) -> float:
    """A missing reading ends the average, and the next one starts it again."""
    return now if isnan(average) else _flushed(average + tw.AVERAGE_GAIN * (now - average))


@inner
def _take(layout: TwinLayout, state: State, values: np.ndarray, gap: bool) -> None:
    """Lays out the features of a row."""
    features = state.features
    for i in range(len(values)):
        tag, learned = state.tags[i], layout.learned[i]
        now = _clip((values[i] - learned.low) / learned.width, -LARGEST, LARGEST)
        features[OWN, i] = features[OWN + tw.LAST, i]
        read = (now, tag.last, tag.before, tag.average)
        for when in range(4):
            features[TRUSTED + when, i] = features[OWN + when, i] if tag.blamed or isnan(read[when]) else read[when]
        if gap:
            tag.last = tag.before = tag.average = nan
        features[READ, i], features[READ + tw.LAST, i], features[READ + tw.BEFORE, i] = now, tag.last, tag.before
        tag.unbroken = 0 if isnan(tag.last) else tag.unbroken + 1
        features[READ + tw.AVERAGE, i] = tag.average if tag.unbroken >= tw.WARM_ROWS else nan
        # A switch that was not seen may be on or off, and may just have turned: the errors of each are allowed for.
        upset = _flushed(tw.SETTLING * features[UPSET, i] + _or_zero(abs(now - tag.last)))
        features[UPSET, i] = max(upset, 1.0) if isnan(now - tag.last) else upset
        features[ON, i], features[OFF, i] = not now <= 0.5, not now > 0.5
        tag.since_before = tag.since
        if not isnan(now):
            tag.since = max(tag.since, 0) + 1 if now > 0.5 else min(tag.since, 0) - 1


@inner
def _add_up(layout: TwinLayout, state: State) -> None:
    features, sums, place = state.features.flat, state.sums.flat, np.uint64(0)
    for index in range(len(layout.ends)):
        total = 0.0
        while place < layout.ends[index]:
            term = layout.terms[place]
            total += term.weight * features[term.first] * features[term.second] * features[term.third]
            place += np.uint64(1)
        sums[index] = total


@inner
def _turning(layout: TwinLayout, state: State, i: int) -> bool:
    """Whether a switch in its equations has just turned."""
    for parent in layout.parents[i]:
        if layout.learned[parent].switch and state.features[UPSET, parent] > JUST_TURNED:
            return True
    return False


@inner
def _measure(layout: TwinLayout, state: State, blur: np.ndarray) -> bool:
    """Works out the signals, and says whether a loud alarm is young enough to hush the slowest tests."""
    count, signals, sums, firing = len(state.tags), state.signals, state.sums, state.firing
    squares, hushed = 0.0, False
    for i in range(count):
        tag, learned, now = state.tags[i], layout.learned[i], state.features[READ, i]
        errors = (now - tag.last - sums[tw.FORECAST, i], now - tag.last - sums[tw.RELATION, i])
        tag.error = errors[1] if learned.runs_on == tw.RELATION else errors[0]
        forecast = _beyond(errors[0], blur[tw.FORECAST, i] + 0.5 * learned.switch) / sums[NOISE + tw.FORECAST, i]
        relation = _beyond(errors[1], blur[tw.RELATION, i] + 0.5 * learned.switch) / sums[NOISE + tw.RELATION, i]
        # A command that is at rest just as its switch turns, a valve opened by 0%, is too rare to have been learned.
        tag.resting = abs(now - learned.rest) < 1e-6
        if tag.resting and not learned.store and not learned.switch and _turning(layout, state, i):
            forecast = relation = nan
        tag.bias = _flushed(tag.bias + (_or_zero(relation) - tag.bias) / tw.SCATTER_SPAN)
        scatter = _scatter(relation, tag.bias)
        squares += min(_or_zero(scatter), tw.LARGEST_SURPRISE) ** 2  # so that a missing tag never adds to the mean
        of_kind = (forecast, relation, now, scatter)
        for kind in range(tw.SIGNALS):
            signals[kind * count + i] = of_kind[kind] - layout.centres[kind * count + i]
            hushed |= (firing[kind * count + i] & QUICK != 0) & (tag.age < HUSHED_ROWS)
        state.slack[tw.LEVEL * count + i] = blur[tw.LEVEL, i]
    signals[-1] = squares / count - layout.centres[-1]
    return hushed


@inner
def _weigh(layout: TwinLayout, state: State, hushed: bool) -> None:
    """Averages each signal over each span, and holds that against its limits."""
    for s in range(len(state.signals)):
        state.strength[s] = 0
    for span in range(len(SPANS)):
        averages, ratios, holds = state.averages[span], state.ratios[span], layout.holds[span]
        lows, highs = layout.limits[0, span], layout.limits[1, span]
        share, bit, resting = 1 / SPANS[span], 1 << span, hushed and span == SLOWEST
        for s in range(len(averages)):
            signal, settled, strength, firing = state.signals[s], state.settled[s], state.strength[s], state.firing[s]
            below = lows[s] + state.slack[s] + max(-settled, 0.0)
            above = highs[s] + state.slack[s] + max(settled, 0.0)
            # While a quicker test speaks, the slower ones are not wound up: they would only prolong the alarm.
            value = 0.0 if (strength >= 1) | resting | isnan(signal) else signal
            average = averages[s] + (value - averages[s]) * share
            ratio, hold = average / (below if average < 0 else above), holds[s]
            averages[s], ratios[s] = _flushed(min(max(average, -CAP * below), CAP * above)), ratio
            state.strength[s] = max(strength, abs(ratio))
            state.firing[s] = firing | bit if abs(ratio) >= (hold if firing & bit else 1.0) else firing & ~bit


@inner
def _forgive(state: State, signal: int) -> None:
    state.firing[signal] = 0
    for span in range(len(SPANS)):
        state.averages[span, signal] = 0


@inner
def _spot_stuck_or_replayed(tag: Record, learned: Record, now: float, echo: int, blurred: bool) -> None:
    """`blurred`: it is rounded so coarsely that it may well stand still, or repeat itself."""
    if not isnan(now):
        tag.still, tag.known = tag.still + 1 if now == tag.known else 0, now
    tag.frozen = 0.0
    if tag.still and not blurred and not isnan(now):
        tag.frozen = tag.still / (learned.longest_resting if tag.resting else learned.longest_moving)
    tag.replayed = echo + tag.blamed >= 2 and not blurred
    tag.false = tag.replayed or tag.frozen >= (FROZEN_HOLD if tag.blamed else 1.0)


@inner
def _follow_jumps(layout: TwinLayout, state: State, i: int, gap: bool) -> None:
    """A reading that jumps goes on moving as it should, so only its distance from the free twin shows the fault."""
    tag, learned, now, own = state.tags[i], layout.learned[i], state.features[READ, i], state.features[OWN, i]
    expected = _clip(own + _or_zero(state.sums[FREE, i]), min(own, -0.5), max(own, 1.5))
    if isnan(own) or (gap and not tag.blamed):
        expected = now
    apart, apart_before = now - expected, tag.last - own
    signal = learned.runs_on * len(state.tags) + i
    sudden, limit = abs(state.ratios[0, signal]), layout.limits[1, 0, signal]
    if tag.misled and sudden >= 1:
        sudden *= abs(unexplained(state, learned.runs_on, i) / state.signals[signal])
    leap = sudden >= JUMP and learned.store
    # A tag that is forecast from others errs for as long as it lies, so its return is no error but the end of one.
    returns = abs(apart_before) - abs(apart) > max(JUMP * limit * state.sums[NOISE + learned.runs_on, i], abs(apart))
    tag.restored = tag.blamed and tag.leapt and returns and not tag.false
    # A second trouble may carry a reading that has long been off across its twin. Only a step brings it back.
    crossing = tag.jump_age > LONGEST_LULL and abs(tag.error) < 0.5 * abs(tag.jump)
    if sudden >= 1 and not tag.false and not crossing:
        back = abs(apart) < 0.5 * abs(apart_before) or (leap and tag.error * apart_before < 0)
        tag.restored |= (tag.held and back) or abs(tag.error + tag.owed) < 0.3 * abs(tag.owed)
    tag.returned = tag.restored and tag.blamed and returns and (tag.leapt or learned.store)
    tag.doubt = learned.memory**2 * tag.doubt + learned.wander if tag.held else 0.0
    tag.expected, tag.jump_age = expected, tag.jump_age + 1
    if leap and not tag.blamed and not tag.restored:
        tag.expected, tag.jump, tag.owed, tag.jump_age, tag.agreed = now - tag.error, tag.error, tag.error, 0, 0
    elif tag.restored or (tag.jump_age <= JUMP_ROWS and apart * tag.jump > 2.5 * tag.jump**2):
        tag.jump = tag.owed = 0.0
    elif tag.jump:
        allowed = max(0.7 * state.sums[NOISE + tw.FORECAST, i] * layout.limits[1, 0, i], 3 * sqrt(tag.doubt))
        tag.agreed = 0 if abs(apart) > allowed or tag.false or tag.beside else tag.agreed + 1
        if tag.agreed >= AGREED_ROWS:
            tag.jump = 0.0


@inner
def _sum_up(state: State, i: int, forgiven: bool) -> None:
    """A tag's strongest evidence, and whether any counts. `forgiven`: its errors were another tag's doing."""
    tag, count = state.tags[i], len(state.tags)
    health, evidence, firing = 0.0, tw.FORECAST, 0
    for kind in range(tw.SIGNALS):
        if tag.restored or (forgiven and kind != tw.LEVEL):
            _forgive(state, kind * count + i)
            tag.bias = 0.0
        else:
            strength = state.strength[kind * count + i]
            if kind == tw.LEVEL:  # anywhere inside its range a tag is equally well
                strength = min(1 - 8 * (1 - strength), strength)
            evidence = kind if strength > health else evidence
            health = max(health, strength)
            firing |= state.firing[kind * count + i]
    if tag.jump and health < 1:
        health, evidence = 1.0, tw.JUMPED
    tag.health = 0.0 if tag.restored else max(health, tag.frozen, 1.0 * tag.replayed)
    tag.evidence = tw.FROZEN if tag.frozen >= 1 else tw.REPLAYED if tag.replayed else evidence
    tag.evident = firing != 0 or tag.health >= 1 or tag.false
    tag.calm = 0 if tag.evident else tag.calm + 1


@inner
def _trouble_rows(tag: Record) -> int:
    return tag.beside_age if tag.beside else tag.age * tag.held


@inner
def _follow_beside(tag: Record) -> None:
    """A reading that is off by a steady amount still shows whether the plant moves as it should."""
    begins = tag.news and tag.jump_age > LONGEST_LULL
    lasts = tag.beside and (tag.innocent < LONGEST_LULL or tag.weakened)
    tag.beside = tag.jump != 0 and not tag.false and (begins or lasts)
    tag.beside_age = tag.beside_age + 1 if tag.beside and tag.innocent < SPANS[2] else 0


@inner
def _suspect_actuators(layout: TwinLayout, state: State, i: int) -> None:
    """A weak pump shows only while it runs, so its alarm must outlast its rests."""
    tag, count = state.tags[i], len(state.tags)
    forecast, relation = state.firing[tw.FORECAST * count + i], state.firing[tw.RELATION * count + i]
    erring = forecast | (relation | state.firing[tw.SCATTER * count + i] if layout.learned[i].store else 0)
    # A faint error may as well be a leak's, unless it comes out of a long calm just as the actuator starts.
    starting = state.plant[0].quiet >= LONGEST_LULL and state.tags[layout.drivers[i, 0]].since_before <= SPANS[2]
    off_by = 0.0
    if erring & QUICK or (starting and erring & MIDDLE):
        for span in range(len(SPANS)):
            off_by += state.ratios[span, tw.FORECAST * count + i]
    evident = (forecast | relation) & (QUICK | MIDDLE) != 0 and (tag.own or not tag.beside)
    lying = tag.restored or tag.replayed or tag.frozen >= 1 or (tag.jump != 0 and not tag.beside)
    tag.weakened = False
    for place in range(tw.DRIVERS):
        running, weak = state.tags[layout.drivers[i, place]].since, state.weak[i, place]
        # The trouble must not be older than this run of the actuator.
        if running > 0 and layout.effects[i, place] * off_by < 0 and _trouble_rows(tag) <= running:
            weak = max(weak, 1)
        if weak and running < 0 and not evident:
            weak = 2
        working = running > 0 and not evident and (weak == 1 or running >= layout.showing_rows[i, place])
        state.weak[i, place] = 0 if lying or working or (running < -EXCUSED_ROWS and evident) else weak
        tag.weakened |= state.weak[i, place] > 0


@inner
def _outranked(layout: TwinLayout, state: State, i: int) -> bool:
    """Whether a tag in its equations is under greater suspicion, or has just leapt where this one has not."""
    tag = state.tags[i]
    for parent in layout.parents[i]:
        other = state.tags[parent]
        if other.suspicion > tag.suspicion or (other.news == ABRUPT != tag.news and not tag.held):
            return True
    return False


@inner
def _misled_by_restored(layout: TwinLayout, state: State, i: int) -> bool:
    """Whether a false reading in its equations has just come right."""
    for parent in layout.parents[i]:  # noqa: SIM110 - generators do not compile
        if state.tags[parent].returned:
            return True
    return False


@inner
def _wait(plant: Record, stirring: bool, restored: bool) -> bool:
    """An alarm that came back is not let go so soon again: it waits longer than the lull that it has just seen."""
    lull, patience = (plant.quiet, plant.patience) if plant.quiet < LONGEST_LULL else (0, 0.0)
    if stirring:
        patience = max(patience * PATIENCE_KEPT, PATIENCE * lull)
    plant.quiet, plant.patience = 0 if stirring else plant.quiet + 1, 0.0 if restored else patience
    return not stirring and plant.quiet < plant.patience


@inner
def _onset(layout: TwinLayout, state: State, i: int) -> int:
    """How many rows ago the trouble of a newly held tag began."""
    tag, count, reach = state.tags[i], len(state.tags), SPANS[SLOWEST]
    for span in range(len(SPANS)):
        for kind in range(tw.SIGNALS):
            if state.firing[kind * count + i] >> span & 1:
                reach = min(reach, SPANS[span])
    return tag.still if tag.frozen >= 1 else layout.learned[i].echo_rows if tag.replayed else min(tag.age, reach)


@inner
def _accuse(layout: TwinLayout, state: State, i: int) -> tuple[bool, int]:
    """Of a held tag: whether its reading is to blame, and the actuator that fails to move it, or -1."""
    tag, count = state.tags[i], len(state.tags)
    if not tag.held:
        tag.age = _onset(layout, state, i)
    erring = state.firing[tw.FORECAST * count + i] | state.firing[tw.RELATION * count + i] != 0
    if tag.evident:  # what a level or a scatter shows, and what follows from a greater suspect, is more often effect
        tag.suspicion += log1p(tag.health) * (1.0 if erring and not tag.explained else INDIRECT)
    tag.suspicion += (tag.jump != 0 or tag.leapt) + 3 * tag.false
    weakest, at_its_start, age = 0, False, tag.beside_age if tag.beside else tag.age
    for place in range(tw.DRIVERS):
        weakest = place if state.weak[i, place] > state.weak[i, weakest] else weakest
        at_its_start |= state.weak[i, place] > 0 and state.tags[layout.drivers[i, place]].since - age < SPANS[2]
    failing = state.weak[i, weakest] == 2
    lying = erring or tag.false or tag.jump != 0 or tag.blamed
    actuator = np.int64(layout.drivers[i, weakest]) if failing or at_its_start else -1
    return lying and not (tag.explained or (failing and not tag.jump) or tag.restored), actuator  # type: ignore[return-value]


@inner
def _remember(state: State, learned: Record, i: int, blamed: bool) -> None:
    """Moves the tag and its twin on by one row."""
    tag, own, now = state.tags[i], state.features[OWN:], state.features[READ, i]
    if blamed or isnan(now):
        twin = tag.expected
    else:
        twin = now if tag.blamed or learned.switch else tag.expected + learned.gain * (now - tag.expected)
    if tag.returned:  # its past was false, and would go on misleading every equation that uses it
        tag.last, tag.average = own[tw.LAST, i] + now - tag.expected, own[tw.AVERAGE, i] + now - tag.expected
    last, average = (tag.last, tag.average) if tag.blamed and not blamed else (own[tw.LAST, i], own[tw.AVERAGE, i])
    own[tw.LAST, i], own[tw.BEFORE, i], own[tw.AVERAGE, i] = twin, last, _ewma(average, twin)
    tag.last, tag.before, tag.average, tag.blamed = now, tag.last, _ewma(tag.average, now), blamed


@inner
def _mark(layout: TwinLayout, state: State, waiting: bool, scores: RowScores, row: int) -> bool:
    """Holds or clears each tag, and says whether any is held."""
    worst, worst_health, any_held = 0, 0.0, False
    for i in range(len(state.tags)):
        tag, learned = state.tags[i], layout.learned[i]
        held = tag.evident or tag.weakened or (tag.held and (tag.calm < CALM_ROWS or waiting))
        tag.age = tag.age + 1 if held or tag.health > 0.6 else 0
        blamed, actuator = _accuse(layout, state, i) if held else (False, -1)
        tag.held, tag.suspicion = held, tag.suspicion if held else 0.0
        tag.leapt &= held and not tag.restored
        _remember(state, learned, i, blamed)
        scores.held[row, i], scores.blamed[row, i], scores.health[row, i] = held, blamed, tag.health
        scores.suspicion[row, i] = tag.suspicion if held else 1e-3 * tag.health
        scores.expected[row, i] = learned.low + learned.width * tag.expected
        scores.evidence[row, i], scores.age[row, i], scores.actuator[row, i] = tag.evidence, tag.age, actuator
        scores.own[row, i], scores.news[row, i] = tag.own, tag.news if held else 0
        scores.beside[row, i] = tag.beside and (tag.innocent < CALM_ROWS or tag.weakened)
        worst, worst_health = i if tag.health > worst_health else worst, max(tag.health, worst_health)
        any_held |= held
    scores.health[row, worst] = max(worst_health, state.strength[-1])
    if (state.firing[-1] or waiting) and not any_held:
        scores.held[row, worst], scores.evidence[row, worst] = True, tw.TOGETHER
    return any_held


@inner
def _settle(layout: TwinLayout, state: State) -> None:
    """Plants warm up and wear. While all is well, limits give way, about as slowly as the recording was long."""
    lows, highs = layout.limits[0, SLOWEST], layout.limits[1, SLOWEST]
    for s in range(len(state.signals)):
        settled = state.settled[s] + _or_zero(state.signals[s] - state.settled[s]) * layout.settling
        state.settled[s] = min(max(settled, -SETTLED * lows[s]), SETTLED * highs[s])


@inner
def _test_readings(layout: TwinLayout, state: State, echoes: np.ndarray, gap: bool, blur: np.ndarray) -> bool:
    """Looks for readings that are stuck, are replayed or have jumped. Says whether one has just come right again."""
    restored = any_blamed = False
    for i in range(len(state.tags)):
        any_blamed |= state.tags[i].blamed or state.tags[i].misled or state.tags[i].jump != 0
    for i in range(len(state.tags) * any_blamed):
        reckon(layout, state, i)
    for i in range(len(state.tags)):
        tag, blurred = state.tags[i], blur[tw.LEVEL, i] > state.sums[NOISE + tw.FORECAST, i] / 4
        _spot_stuck_or_replayed(tag, layout.learned[i], state.features[READ, i], echoes[i], blurred)
        _follow_jumps(layout, state, i, gap)
        restored |= tag.restored
    return restored


@inner
def _isolate(layout: TwinLayout, state: State, restored: bool) -> bool:
    """Tells each tag's own fault from the effect of another's. Says whether there is any evidence in this row."""
    stirring = False
    for i in range(len(state.tags)):
        tag = state.tags[i]
        trace(layout, state, i)
        _sum_up(state, i, restored and not tag.own and _misled_by_restored(layout, state, i))
        stirring |= tag.evident
    for i in range(len(state.tags)):
        tag = state.tags[i]
        if tag.evident or tag.held:
            _follow_beside(tag)
            _suspect_actuators(layout, state, i)
            tag.leapt |= tag.news == ABRUPT and not layout.learned[i].store
            tag.explained = not (tag.false or tag.leapt) and _outranked(layout, state, i)
    if restored:
        _forgive(state, len(state.signals) - 1)
    return stirring | (state.firing[-1] != 0)


@KeptLoop
def steps(
    layout: TwinLayout,
    state: State,
    rows: np.ndarray,
    echoes: np.ndarray,
    gaps: np.ndarray,
    blur: np.ndarray,
    scores: RowScores,
) -> None:
    """Fills in the marks of each row. A file and a live link run this very same program."""
    for row in range(len(rows)):
        _take(layout, state, rows[row], gaps[row])
        _add_up(layout, state)
        _weigh(layout, state, _measure(layout, state, blur))
        restored = _test_readings(layout, state, echoes[row], gaps[row], blur)
        stirring = _isolate(layout, state, restored)
        if not (_mark(layout, state, _wait(state.plant[0], stirring, restored), scores, row) or stirring):
            _settle(layout, state)
