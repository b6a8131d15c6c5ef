"""Tells a tag's own trouble from what a false reading does to its equations. Part of the compiled step."""

from math import isnan

from selfright.plant import twin as tw
from selfright.plant.detection.compiled import inner
from selfright.plant.detection.interface import ABRUPT, GRADUAL, NO_NEWS
from selfright.plant.detection.layout import CAP, FREE, JUMP, LONGEST_LULL, NOISE, OWN, READ, TRUSTED, State, TwinLayout
from selfright.plant.twin.control_limits import SPANS

DOUBT = 2.0  # times what a false reading is reckoned to do to an equation: so much it may do
ECHO_ROWS = 16  # for which a jump shows in the equations that use the tag's past
# Times its limits. A controller that acts on a false reading takes the plant where its equations were not learned.
STRAYED = 2.0

_beyond = inner(tw.beyond)


@inner
def _is_offset(state: State, i: int) -> bool:
    return state.tags[i].jump != 0 and state.tags[i].jump_age > ECHO_ROWS


@inner
def _honest(state: State, place: int, i: int) -> float:
    """A feature of tag `i`'s equations, without the fault that it is thought to hold."""
    row, other = divmod(place, len(state.tags))
    honest: float = state.features[row, other]
    if row >= READ and _is_offset(state, other):
        honest -= state.tags[other].jump
    elif row > READ and other != i and state.tags[other].blamed:
        honest = state.features[row - READ + TRUSTED, other]
    elif row == READ and other != i and state.tags[other].blamed:
        honest = state.features[OWN, other] + state.sums[FREE, other]
    return honest


@inner
def _effect(layout: TwinLayout, state: State, equation: int, i: int) -> float:
    """What false readings add to an equation's error, in standard errors."""
    index, total = equation * len(state.tags) + i, 0.0
    for place in range(int(layout.ends[index - 1]) if index else 0, int(layout.ends[index])):
        term = layout.terms[place]
        product = _honest(state, term.first, i) * _honest(state, term.second, i) * _honest(state, term.third, i)
        total += term.weight * product
    total -= state.sums[equation, i]
    return 0.0 if isnan(total) else total / state.sums[NOISE + equation, i]


@inner
def reckon(layout: TwinLayout, state: State, i: int) -> None:
    """Works out how far the readings that were blamed in the last row mislead a tag's equations in this one."""
    tag, misled = state.tags[i], _is_offset(state, i)
    for parent in layout.parents[i]:
        misled |= parent != i and state.tags[parent].blamed
    if misled and not tag.misled:
        for kind in range(tw.SIGNALS):
            for span in range(len(SPANS)):
                state.means[span, kind * len(state.tags) + i] = state.doubts[span, kind * len(state.tags) + i] = 0
    tag.misled = misled
    for equation in (tw.FORECAST, tw.RELATION):
        state.effects[equation, i] = _effect(layout, state, equation, i) if misled else 0.0


@inner
def unexplained(state: State, kind: int, i: int) -> float:
    """A signal, without all that false readings may have added to it."""
    signal, effect = state.signals[kind * len(state.tags) + i], state.effects[min(kind, tw.RELATION), i]
    return 0.0 if isnan(signal) else _beyond(signal, DOUBT * abs(effect))


@inner
def _averaged(mean: float, value: float, span: int) -> float:
    mean += (value - mean) / SPANS[span]
    return mean if abs(mean) > 1e-30 else 0.0


@inner
def _errs_anyway(layout: TwinLayout, state: State, kind: int, i: int) -> bool:
    """Whether a test speaks, and would also if no reading were false.

    The doubt comes off the average and not off each row, where it would keep the noise from cancelling.
    """
    signal, errs = kind * len(state.tags) + i, False
    value, doubt = state.signals[signal], DOUBT * abs(state.effects[min(kind, tw.RELATION), i])
    for span in range(len(SPANS)):
        mean = _averaged(state.means[span, signal], 0.0 if isnan(value) else value, span)
        allowed = state.doubts[span, signal] = _averaged(state.doubts[span, signal], doubt, span)
        limit = layout.limits[int(mean >= 0), span, signal] * (STRAYED if _is_offset(state, i) else 1.0)
        state.means[span, signal] = min(max(mean, -allowed - CAP * limit), allowed + CAP * limit)
        errs |= abs(mean) >= allowed + limit
    return errs and state.firing[signal] != 0


@inner
def trace(layout: TwinLayout, state: State, i: int) -> None:
    """Sets whether a tag's evidence is its `own`, and whether that is `news`."""
    tag, count = state.tags[i], len(state.tags)
    own = state.firing[i] | state.firing[tw.RELATION * count + i] | state.firing[tw.SCATTER * count + i] != 0
    if tag.misled:
        own = False
        for kind in (tw.FORECAST, tw.RELATION, tw.SCATTER):
            own |= _errs_anyway(layout, state, kind, i)
    # A tag that only keeps to one side of its range may be doing as the troubled ones make it.
    if state.firing[tw.LEVEL * count + i] and not _is_offset(state, i):
        own |= not 0 <= state.features[READ, i] <= 1
    change = abs(state.signals[i] - tag.surprise) - DOUBT * abs(state.effects[tw.FORECAST, i] - tag.effect_before)
    leaps = abs(state.ratios[0, i]) >= 1 and change >= (JUMP if tag.held else 1.0) * layout.limits[1, 0, i]
    # A command that stands at its stop may be answering another tag's trouble.
    faults = (tag.frozen >= 1 and state.features[READ, i] not in (0.0, 1.0)) or tag.replayed
    abrupt = faults or (leaps and state.features[READ, i] != tag.last and not tag.restored)
    tag.own, tag.news, tag.surprise = own or abrupt, NO_NEWS, state.signals[i]
    tag.effect_before = state.effects[tw.FORECAST, i]
    if abrupt and tag.steady >= ECHO_ROWS and (faults or tag.jump != 0 or tag.innocent >= ECHO_ROWS):
        tag.news = ABRUPT
    elif tag.own and tag.innocent >= LONGEST_LULL:
        tag.news = GRADUAL
    tag.steady, tag.innocent = 0 if abrupt else tag.steady + 1, 0 if tag.own else tag.innocent + 1
