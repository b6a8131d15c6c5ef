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
CALM_ROWS = 2  # and has been for so long
JUMP = 1.5  # of its limit: so large an error in one row is a reading that has jumped
JUMP_ROWS = 6  # a jump that keeps growing for these rows was a flow after all
AGREED_ROWS = 8  # a reading that jumped is trusted again once it has agreed with its twin for so long
WORKING_ROWS = 6  # an actuator is cleared once it has been on, and all was well, for so long
EXCUSED_ROWS = 40  # or once the trouble has gone on without it for so long
LARGEST = 1e4  # ranges: readings are clipped to this, so that no product overflows


class State(NamedTuple):
    past: Array  # (3, tags): the readings one and two rows ago, and their average
    twin_past: Array
    upset: Array
    averages: Array  # (spans, signals)
    still: Array  # (tags,) rows without change
    held: Array
    blamed: Array
    calm: Array  # rows without evidence
    age: Array
    suspicion: Array
    jump: Array  # the jump that it is held for, or 0
    jump_age: Array
    agreed: Array
    doubt: Array  # the variance of the free twin's error
    together: Array
    weak: Array  # (tags, drivers): 0 not suspected, 1 suspected, 2 the trouble stopped when it did
    since: Array  # (tags,) rows since it was switched on (positive) or off (negative)


def start(tags: int) -> State:
    zeros, no, past = np.zeros(tags, np.float32), np.zeros(tags, bool), np.full((3, tags), np.nan, np.float32)
    averages, weak = np.zeros((len(SPANS), tw.SIGNALS * tags + 1), np.float32), np.zeros((tags, tw.DRIVERS), np.int32)
    return State(past, past, zeros, averages, zeros, no, no, *[zeros] * 7, np.zeros((), bool), weak, zeros)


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


def _weigh(twin: tw.Twin, averages: Array, signals: Array, slack: Array) -> tuple[Array, Array]:
    """The new averages, and each over its limit: negative below the centre, and 0 where the signal is missing."""
    below, above = twin.limits + slack
    centred, kept, ratios = signals - twin.centres, [], []
    known, loud = ~jnp.isnan(signals), jnp.zeros(signals.shape, bool)
    for index, span in enumerate(SPANS):
        # While a quicker test speaks, the slower ones are not wound up: they would only prolong the alarm.
        value = jnp.where(loud, 0, centred)
        average = jnp.where(known, averages[index] + (value - averages[index]) / span, averages[index] * (1 - 1 / span))
        ratios.append(average / jnp.where(average < 0, below[index], above[index]))
        kept.append(jnp.clip(average, -CAP * below[index], CAP * above[index]))
        loud |= jnp.abs(ratios[-1]) >= 1
    return jnp.stack(kept), jnp.stack(ratios)


def _actuators(
    twin: tw.Twin, state: State, now: Array, raised: Array, sign: Array, evident: Array, calm: Array
) -> tuple[Array, Array]:
    """A weak pump shows only while it runs, so its alarm must outlast its rests."""
    on, since = now > 0.5, state.since
    since = jnp.where(jnp.isnan(now), since, jnp.where(on, jnp.maximum(since, 0) + 1, jnp.minimum(since, 0) - 1))
    running = since[twin.drivers]
    weak = jnp.where(raised[:, None] & (running > 0) & (twin.effects * sign[:, None] < 0), 1, state.weak)
    weak = jnp.where((weak > 0) & (running < 0) & ~evident[:, None], 2, weak)
    working = jnp.minimum(running, calm[:, None]) >= WORKING_ROWS
    return jnp.where(working | (running < -EXCUSED_ROWS) & evident[:, None], 0, weak), since


def step(twin: tw.Twin, wiring: Wiring, state: State, now: Array, rounding: Array, gap: Array) -> tuple[State, Marks]:
    tags = len(now)
    every = jnp.arange(tags)
    past = jnp.where(gap, jnp.nan, state.past)
    errors = now - past[0] - _change(twin.terms, twin.weights, _features(now, past))
    upset = tw.SETTLING * state.upset + jnp.nan_to_num(jnp.abs(now - past[0]))
    activity = jnp.concatenate([jnp.ones(1), upset, now > 0.5, now <= 0.5])
    noise = (twin.noise_weights * _at(activity, twin.noise_terms)).sum(-1)
    blur = jnp.sqrt(rounding**2 + ((twin.weights[..., 1:] * _at(rounding, wiring.parents[..., 1:])) ** 2).sum(-1)) / 2
    blur = jnp.minimum(blur, 0.5)
    surprise = errors / noise
    sure = jnp.minimum(jnp.maximum(jnp.abs(surprise) - blur / noise, 0), tw.LARGEST_SURPRISE)
    signals = jnp.concatenate([surprise.ravel(), now, jnp.abs(surprise[1]), jnp.nanmean(sure**2)[None]])
    slack = jnp.concatenate([(blur / noise).ravel(), jnp.minimum(rounding / 2, 0.5), blur[1] / noise[1], jnp.zeros(1)])
    averages, ratios = _weigh(twin, state.averages, signals, slack)
    each = ratios[:, :-1].reshape(len(SPANS), tw.SIGNALS, tags)

    still = jnp.where(now == past[0], state.still + 1, jnp.where(jnp.isnan(now - past[0]), state.still, 0))
    longest = jnp.where(jnp.abs(now - twin.rest) < 1e-6, twin.longest_still[1], twin.longest_still[0])
    frozen = jnp.where((rounding > noise[0] / 2) | jnp.isnan(now), 0, still / longest)

    # A reading that jumps goes on moving as it should, so only its distance from the free twin still shows the lie.
    expected = _expect(wiring, state, now)
    expected = jnp.where(jnp.isnan(expected) | gap & ~state.blamed, now, expected)
    error = jnp.where(twin.runs_on == tw.RELATION, errors[1], errors[0])
    sudden = jnp.abs(jnp.where(twin.runs_on == tw.RELATION, each[0, 1], each[0, 0]))
    apart, apart_before = now - expected, past[0] - state.twin_past[0]
    restored = state.held & (sudden >= 1) & (jnp.abs(apart) < 0.5 * jnp.abs(apart_before))
    jumped = ~state.held & (sudden >= JUMP) & ~twin.switch
    expected = jnp.where(jumped, now - error, expected)
    jump_age = jnp.where(jumped, 0, state.jump_age + 1)
    doubt = jnp.where(state.held, twin.memory**2 * state.doubt + twin.wander, 0)
    limit = noise[0] * twin.limits[1, 0, :tags]
    disagrees = jnp.abs(now - expected) > jnp.maximum(0.7 * limit, 2 * jnp.sqrt(doubt))
    agreed = jnp.where(disagrees | jumped, 0, state.agreed + 1)
    flowing = (jump_age <= JUMP_ROWS) & (apart * state.jump > 2.5 * state.jump**2)
    jump = jnp.where(jumped, error, jnp.where(restored | flowing | (agreed >= AGREED_ROWS), 0, state.jump))
    averages = jnp.where(jnp.concatenate([jnp.tile(restored, tw.SIGNALS), restored.any()[None]]), 0, averages)

    kinds = jnp.concatenate([jnp.abs(each).max(axis=0), frozen[None], 1.0 * (jump != 0)[None]])
    kinds = jnp.where(restored, 0, kinds)
    health = kinds.max(axis=0)
    evident = health >= jnp.where(state.held, HOLD, 1)
    calm = jnp.where(evident, 0, state.calm + 1)
    drift = each[:, tw.FORECAST].sum(axis=0) * (kinds[tw.FORECAST] >= HOLD)
    weak, since = _actuators(
        twin, state, now, evident & (jump == 0) & (state.age < 2 * SPANS[-1]), drift, evident, calm
    )
    weak = jnp.where((restored | (frozen >= 1) | (jump != 0))[:, None], 0, weak)
    held = evident | state.held & (calm < CALM_ROWS) | (weak > 0).any(axis=1)
    all_health = jnp.abs(ratios[:, -1]).max()
    together = all_health >= jnp.where(state.together, HOLD, 1)

    suspicion = jnp.where(held, state.suspicion + jnp.log1p(health) * evident + (jump != 0) + 2 * (frozen >= 1), 0)
    explained = (_at(suspicion, wiring.parents) > suspicion[:, None]).any(axis=(0, 2))
    lying = jnp.delete(kinds, np.array([tw.LEVEL, tw.SCATTER]), axis=0).max(axis=0) >= HOLD
    failing = (weak == 2).any(axis=1)
    blamed = held & (lying | state.blamed) & ~explained & ~failing & ~restored
    trusted = jnp.where(state.blamed | twin.switch, now, expected + twin.gain * (now - expected))
    twin_now = jnp.where(blamed | jnp.isnan(now), expected, trusted)
    age = jnp.where(held | (health > 0.6), state.age + 1, 0)

    alone = together & ~held.any() & (every == jnp.argmax(health))
    marks = Marks(
        held | alone,
        blamed,
        jnp.where(every == jnp.argmax(health), jnp.maximum(health, all_health), health),
        jnp.where(held, suspicion, 1e-3 * health),
        expected,
        jnp.where(alone, tw.TOGETHER, jnp.where(frozen >= 1, tw.FROZEN, kinds.argmax(axis=0))),
        age,
        jnp.where(failing, twin.drivers[every, weak.argmax(axis=1)], -1),
    )
    twin_past = _remember(jnp.where(state.blamed & ~blamed, past, state.twin_past), twin_now)
    memory = (_remember(past, now), twin_past, upset, averages, still, held, blamed, calm, age, suspicion)
    return State(*memory, jump, jump_age, agreed, doubt, together, weak, since), marks


def steps(
    twin: tw.Twin, wiring: Wiring, state: State, rows: Array, rounding: Array, gaps: Array, count: Array
) -> tuple[State, Array]:
    """The first `count` rows. A file and a live link thus run the very same compiled program."""

    def one(row: Array, carried: tuple[State, Array]) -> tuple[State, Array]:
        state, marks = step(twin, wiring, carried[0], rows[row], rounding[row], gaps[row])
        return state, carried[1].at[row].set(jnp.stack(marks, dtype=jnp.float32))

    return jax.lax.fori_loop(0, count, one, (state, jnp.zeros((len(rows), len(Marks._fields), rows.shape[1]))))
