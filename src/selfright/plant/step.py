"""One row through the twin, as a pure function: predict, weigh the evidence, hold or clear, and let suspects run free.

Evidence is always taken from the readings as they are. Beside that, each tag has a twin that follows the reading
loosely while it is trusted and not at all once it is blamed, so a lie cannot drag it along and it has no time to drift.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.evidence import follow
from selfright.core.rotation import Array
from selfright.plant import twin as tw
from selfright.plant.limits import SPANS
from selfright.plant.marks import Marks

CAP = 1.15  # of its limit: an average goes no further, so that it comes back soon after the fault
HOLD = 0.8  # of its limit: an alarm stands until the evidence is below this
FORECAST_HOLD = (0.8, 0.7, 0.6, 0.75)  # for each span of a forecast, in which a leak shows more or less as flows change
LEVEL_HOLD = 0.92  # for a level, which may well stay at the edge of its range for long
FROZEN_HOLD = 0.25  # and for a blamed reading that stands still
CALM_ROWS = 2  # and has been for so long
PATIENCE = 1.5  # times the last lull: how long an alarm that came back waits before it clears again
PATIENCE_KEPT = 0.98  # of that, after each row of evidence
LONGEST_LULL = 48  # rows: after a longer one, an alarm is a new one
SETTLED = 1.5  # times its slowest limit: how far a signal's limits may give way to a plant that wanders
HUSHED_ROWS = 256  # the slowest tests of all tags rest during a loud alarm, but for no longer than this
INDIRECT = 0.4
JUMP = 1.5  # of its limit: so large an error in one row is a reading that has jumped
JUMP_ROWS = 6  # a jump that keeps growing for these rows was a flow after all
AGREED_ROWS = 8  # a reading that jumped is trusted again once it has agreed with its twin for so long
EXCUSED_ROWS = 40  # an actuator is cleared if the trouble has gone on without it for so long
LARGEST = 1e4  # ranges: readings are clipped to this, so that no product overflows


class State(NamedTuple):
    past: Array  # (3, tags): the readings one and two rows ago, and their average
    twin_past: Array
    unbroken: Array  # rows since the last gap
    quiet: Array  # rows since there was evidence anywhere
    patience: Array  # how many of those clear an alarm
    upset: Array
    bias: Array  # the average error of each relation
    settled: Array  # (signals,) where each has lately been, from its centre
    averages: Array  # (spans, signals)
    firing: Array
    still: Array  # (tags,) rows without change
    held: Array
    blamed: Array
    calm: Array  # rows without evidence
    age: Array
    suspicion: Array
    jump: Array  # the jump that it is held for, or 0
    owed: Array  # its last jump, if it has not jumped back; kept after the alarm, since that return is no new fault
    jump_age: Array
    agreed: Array
    doubt: Array  # the variance of the free twin's error
    weak: Array  # (tags, drivers): 0 not suspected, 1 suspected, 2 the trouble stopped when it did
    since: Array  # (tags,) rows since it was switched on (positive) or off (negative)


def start(tags: int) -> State:
    past, averages = np.full((3, tags), np.nan, np.float32), np.zeros((len(SPANS), tw.SIGNALS * tags + 1), np.float32)
    state = State(*[np.zeros(tags, np.float32)] * len(State._fields))
    state = state._replace(past=past, twin_past=past, averages=averages, firing=averages > 0, unbroken=np.float32(0))
    state = state._replace(quiet=np.float32(LONGEST_LULL), patience=np.float32(0), settled=averages[0])
    return state._replace(
        held=np.zeros(tags, bool), blamed=np.zeros(tags, bool), weak=np.zeros((tags, tw.DRIVERS), np.int32)
    )


def _features(now: Array, past: Array) -> Array:
    return jnp.concatenate([jnp.ones(1), now, past.ravel()])


def _at(values: Array, indices: Array) -> Array:
    return values.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _change(terms: Array, weights: Array, features: Array) -> Array:
    return (weights * _at(features, terms[..., 0]) * _at(features, terms[..., 1]) * _at(features, terms[..., 2])).sum(
        -1
    )


def _remember(past: Array, now: Array) -> Array:
    return jnp.stack([now, past[0], jnp.where(jnp.isnan(now), jnp.nan, follow(past[2], now, tw.AVERAGE_GAIN))])


class Wiring(NamedTuple):
    """What follows from a twin, worked out once."""

    free_terms: Array  # (tags, terms, factors): a tag's own features point into a second list, of the twins' values
    free_weights: Array
    parents: Array  # (2, tags, terms): the tag of each term's first factor, or the tag itself


def wire(twin: tw.Twin) -> Wiring:
    tags = np.arange(len(twin.low))
    owners = tw.tag_of(twin.terms, len(tags))
    terms = twin.terms + (owners == tags[:, None, None]) * (1 + 4 * len(tags))
    other = np.where(owners == tags[:, None, None], -1, owners).max(axis=-1)
    parents = np.where(other < 0, tags[:, None], other).astype(np.int32)
    return Wiring(terms[twin.runs_on, tags].astype(np.int32), twin.weights[twin.runs_on, tags], parents)


def _expect(wiring: Wiring, state: State, now: Array) -> Array:
    """Each tag from its own twin's past and from the trusted readings of the others."""
    own = state.twin_past
    trusted_now = jnp.where(state.blamed | jnp.isnan(now), own[0], now)
    trusted_past = jnp.where(state.blamed | jnp.isnan(state.past), own, state.past)
    features = jnp.concatenate([_features(trusted_now, trusted_past), _features(own[0], own)])
    change = _change(wiring.free_terms, wiring.free_weights, features)
    return jnp.clip(own[0] + jnp.nan_to_num(change), jnp.minimum(own[0], -0.5), jnp.maximum(own[0], 1.5))


def _weigh(twin: tw.Twin, averages: Array, signals: Array, slack: Array, hushed: Array) -> tuple[Array, Array]:
    """The new averages, and each over its limit: negative below the centre, and 0 where the signal is missing."""
    below, above = twin.limits + slack
    kept, ratios = [], []
    known, loud = ~jnp.isnan(signals), jnp.zeros(signals.shape, bool)
    for index, span in enumerate(SPANS):
        # While a quicker test speaks, the slower ones are not wound up: they would only prolong the alarm.
        value = jnp.where(loud | hushed & (span == SPANS[-1]), 0, signals)
        average = jnp.where(known, averages[index] + (value - averages[index]) / span, averages[index] * (1 - 1 / span))
        ratios.append(average / jnp.where(average < 0, below[index], above[index]))
        kept.append(jnp.clip(average, -CAP * below[index], CAP * above[index]))
        loud |= jnp.abs(ratios[-1]) >= 1
    return jnp.stack(kept), jnp.stack(ratios)


def _actuators(twin: tw.Twin, state: State, now: Array, off_by: Array, evident: Array) -> tuple[Array, Array]:
    """A weak pump shows only while it runs, so its alarm must outlast its rests.

    `off_by` has the sign of a tag's error, where that is evident and may be an actuator's doing.
    """
    on, since = now > 0.5, state.since
    since = jnp.where(jnp.isnan(now), since, jnp.where(on, jnp.maximum(since, 0) + 1, jnp.minimum(since, 0) - 1))
    running, evident = since[twin.drivers], evident[:, None]
    # The trouble must not be older than this run of the actuator.
    short = (running > 0) & (twin.effects * off_by[:, None] < 0) & ((state.age * state.held)[:, None] <= running)
    weak = jnp.where(short, jnp.maximum(state.weak, 1), state.weak)
    weak = jnp.where((weak > 0) & (running < 0) & ~evident, 2, weak)
    working = (running > 0) & ~evident & ((weak == 1) | (running >= twin.showing_rows))
    return jnp.where(working | (running < -EXCUSED_ROWS) & evident, 0, weak), since


def step(
    twin: tw.Twin, wiring: Wiring, state: State, now: Array, echo: Array, blur: Array, gap: Array
) -> tuple[State, Marks]:
    tags = len(now)
    every = jnp.arange(tags)
    past = jnp.where(gap, jnp.nan, state.past)
    unbroken = jnp.where(gap, 0, state.unbroken)
    warm = past.at[2].set(jnp.where(unbroken < tw.WARM_ROWS, jnp.nan, past[2]))
    errors = now - past[0] - _change(twin.terms, twin.weights, _features(now, warm))
    upset = tw.SETTLING * state.upset + jnp.nan_to_num(jnp.abs(now - past[0]))
    activity = jnp.concatenate([jnp.ones(1), upset, now > 0.5, now <= 0.5])
    noise = (twin.noise_weights * _at(activity, twin.noise_terms)).sum(-1)
    surprise = tw.beyond(errors, blur[:2] + 0.5 * twin.switch) / noise

    # A command that is at rest just as its switch turns, a valve opened by 0%, is too rare to have been learned.
    turning = (_at(upset * twin.switch, wiring.parents) > tw.SETTLING**2).any(axis=(0, 2))
    resting = jnp.abs(now - twin.rest) < 1e-6
    surprise = jnp.where(turning & resting & ~twin.store & ~twin.switch, jnp.nan, surprise)
    bias = state.bias + (jnp.nan_to_num(surprise[1]) - state.bias) / tw.SCATTER_SPAN
    scatter = tw.scatter(surprise[1], bias)
    together = jnp.nanmean(jnp.minimum(scatter, tw.LARGEST_SURPRISE) ** 2)
    signals = jnp.concatenate([surprise.ravel(), now, scatter, together[None]])
    slack = jnp.zeros(len(signals)).at[tw.LEVEL * tags : tw.SCATTER * tags].set(blur[2])
    hushed = (state.firing[:2, :-1].any(axis=0) & jnp.tile(state.age < HUSHED_ROWS, tw.SIGNALS)).any()
    signals -= twin.centres
    slack += jnp.maximum(jnp.stack([-state.settled, state.settled]), 0)[:, None]
    averages, ratios = _weigh(twin, state.averages, signals, slack, hushed)
    each = ratios[:, :-1].reshape(len(SPANS), tw.SIGNALS, tags)

    still = jnp.where(now == past[0], state.still + 1, jnp.where(jnp.isnan(now - past[0]), state.still, 0))
    longest = jnp.where(resting, twin.longest_still[1], twin.longest_still[0])
    blurred = blur[2] > noise[0] / 4  # rounded so coarsely that it may well stand still, or repeat itself
    frozen = jnp.where(blurred | jnp.isnan(now), 0, still / longest)
    replayed = (echo + state.blamed >= 2) & ~blurred
    false = replayed | (frozen >= jnp.where(state.blamed, FROZEN_HOLD, 1))

    # A reading that jumps goes on moving as it should, so only its distance from the free twin still shows the lie.
    expected = _expect(wiring, state, now)
    expected = jnp.where(jnp.isnan(expected) | gap & ~state.blamed, now, expected)
    error = jnp.where(twin.runs_on == tw.RELATION, errors[1], errors[0])
    sudden = jnp.abs(jnp.where(twin.runs_on == tw.RELATION, each[0, 1], each[0, 0]))
    apart, apart_before = now - expected, past[0] - state.twin_past[0]
    back = (jnp.abs(apart) < 0.5 * jnp.abs(apart_before)) | (error * apart_before < 0) & (sudden >= JUMP) & twin.store
    repaid = (sudden >= 1) & (jnp.abs(error + state.owed) < 0.3 * jnp.abs(state.owed))
    restored = (state.held & (sudden >= 1) & back | repaid) & ~false
    jumped = ~state.blamed & ~restored & (sudden >= JUMP) & twin.store
    expected = jnp.where(jumped, now - error, expected)
    jump_age = jnp.where(jumped, 0, state.jump_age + 1)
    doubt = jnp.where(state.held, twin.memory**2 * state.doubt + twin.wander, 0)
    limit = noise[0] * twin.limits[1, 0, :tags]
    disagrees = jnp.abs(now - expected) > jnp.maximum(0.7 * limit, 3 * jnp.sqrt(doubt))
    agreed = jnp.where(disagrees | jumped | false, 0, state.agreed + 1)
    flowing = (jump_age <= JUMP_ROWS) & (apart * state.jump > 2.5 * state.jump**2)
    jump = jnp.where(jumped, error, jnp.where(restored | flowing | (agreed >= AGREED_ROWS), 0, state.jump))
    owed = jnp.where(jumped, error, jnp.where(restored | flowing, 0, state.owed))
    forgiven = jnp.concatenate([jnp.tile(restored, tw.SIGNALS), restored.any()[None]])
    averages, bias = jnp.where(forgiven, 0, averages), jnp.where(restored, 0, bias)
    kind = np.arange(len(signals)) // tags
    hold = np.select([kind == tw.FORECAST, kind == tw.LEVEL], [np.array(FORECAST_HOLD)[:, None], LEVEL_HOLD], HOLD)
    firing = (jnp.abs(ratios) >= jnp.where(state.firing, hold, 1)) & ~forgiven
    by_span = firing[:, :-1].reshape(len(SPANS), tw.SIGNALS, tags)
    fired = by_span.any(axis=0)

    kinds = jnp.concatenate([jnp.abs(each).max(axis=0), frozen[None], 1.0 * replayed[None], 1.0 * (jump != 0)[None]])
    level = kinds[tw.LEVEL]  # anywhere inside its range a tag is equally well
    kinds = jnp.where(restored, 0, kinds.at[tw.LEVEL].set(jnp.clip(1 - 8 * (1 - level), 0, level)))
    health = kinds.max(axis=0)
    evident = fired.any(axis=0) | (health >= 1) | false
    calm = jnp.where(evident, 0, state.calm + 1)
    # A faint error may as well be a leak's, unless it comes out of a long calm just as the actuator starts.
    starting = (state.quiet >= LONGEST_LULL) & (state.since[twin.drivers[:, 0]] <= SPANS[2])
    erring = by_span[:, tw.FORECAST] | twin.store & (by_span[:, tw.RELATION] | by_span[:, tw.SCATTER])
    plain = erring[:2].any(axis=0) | starting & erring[2]
    off_by = each[:, tw.FORECAST].sum(axis=0) * plain
    weak, since = _actuators(twin, state, now, off_by, by_span[:-1, :2].any(axis=(0, 1)))
    weak = jnp.where((restored | replayed | (frozen >= 1) | (jump != 0))[:, None], 0, weak)
    # An alarm that came back is not let go so soon again: it waits longer than the lull that it has just seen.
    back_after = jnp.where(state.quiet < LONGEST_LULL, state.quiet, 0)
    patience = jnp.where(state.quiet < LONGEST_LULL, state.patience, 0)
    stirring = evident.any() | firing[:, -1].any()
    patience = jnp.where(stirring, jnp.maximum(patience * PATIENCE_KEPT, PATIENCE * back_after), patience)
    quiet = jnp.where(stirring, 0, state.quiet + 1)
    waiting = ~stirring & (quiet < patience) & ~restored.any()
    held = evident | state.held & ((calm < CALM_ROWS) | waiting) | (weak > 0).any(axis=1)
    all_health = jnp.abs(ratios[:, -1]).max()

    # What a level or a scatter shows, and what follows from a greater suspect, is more often effect than cause.
    explained = (_at(state.suspicion, wiring.parents) > state.suspicion[:, None]).any(axis=(0, 2)) & ~false
    direct = (fired[tw.FORECAST] | fired[tw.RELATION]) & ~explained
    gained = jnp.log1p(health) * evident * jnp.where(direct, 1, INDIRECT) + (jump != 0) + 3 * false
    suspicion = jnp.where(held, state.suspicion + gained, 0)
    lying = fired[tw.FORECAST] | fired[tw.RELATION] | false | (jump != 0)
    failing = (weak == 2).any(axis=1)
    blamed = held & (lying | state.blamed) & ~explained & ~failing & ~restored
    trusted = jnp.where(state.blamed | twin.switch, now, expected + twin.gain * (now - expected))
    twin_now = jnp.where(blamed | jnp.isnan(now), expected, trusted)
    age = jnp.where(held | (health > 0.6), state.age + 1, 0)
    reach = jnp.where(by_span.any(axis=1), np.array(SPANS)[:, None], SPANS[-1]).min(
        axis=0
    )  # of the quickest that fires
    onset = jnp.where(frozen >= 1, still, jnp.where(replayed, twin.echo_rows, jnp.minimum(age, reach)))
    age = jnp.where(held & ~state.held, onset, age)

    at_its_start = ((weak > 0) & (since[twin.drivers] - age[:, None] < SPANS[2])).any(axis=1)
    alone = (firing[:, -1].any() | waiting) & ~held.any() & (every == jnp.argmax(health))
    marks = Marks(
        held | alone,
        blamed,
        jnp.where(every == jnp.argmax(health), jnp.maximum(health, all_health), health),
        jnp.where(held, suspicion, 1e-3 * health),
        expected,
        jnp.where(
            alone,
            tw.TOGETHER,
            jnp.where(
                frozen >= 1, tw.FROZEN, jnp.where(replayed, tw.REPLAYED, kinds.at[tw.FROZEN].set(0).argmax(axis=0))
            ),
        ),
        age,
        jnp.where(failing | at_its_start, twin.drivers[every, weak.argmax(axis=1)], -1),
    )
    # Plants warm up and wear. While all is well, limits give way, about as slowly as the recording was long.
    settled = state.settled + jnp.nan_to_num(signals - state.settled) * twin.settling * ~(held.any() | stirring)
    settled = jnp.clip(settled, -SETTLED * twin.limits[0, -1], SETTLED * twin.limits[1, -1])
    twin_past = _remember(jnp.where(state.blamed & ~blamed, past, state.twin_past), twin_now)
    memory = (
        _remember(past, now),
        twin_past,
        unbroken + 1,
        quiet,
        jnp.where(restored.any(), 0, patience),
        upset,
        bias,
        settled,
        averages,
        firing,
        still,
        held,
        blamed,
        calm,
        age,
        suspicion,
    )
    return State(*memory, jump, owed, jump_age, agreed, doubt, weak, since), marks


def steps(
    twin: tw.Twin, wiring: Wiring, state: State, rows: Array, echoes: Array, gaps: Array, blur: Array, count: Array
) -> tuple[State, Array]:
    """The first `count` rows. A file and a live link thus run the very same compiled program."""

    def one(row: Array, carried: tuple[State, Array]) -> tuple[State, Array]:
        state, marks = step(twin, wiring, carried[0], rows[row], echoes[row], blur, gaps[row])
        return state, carried[1].at[row].set(jnp.stack(marks, dtype=jnp.float32))

    return jax.lax.fori_loop(0, count, one, (state, jnp.zeros((len(rows), len(Marks._fields), rows.shape[1]))))
