"""A bank of generalised likelihood-ratio (GLR) tests: one hypothesis for each fault mode and onset.

A hypothesis says that one sensor has had an error of unknown size b since its onset. A filter that knew of this would
differ from the nominal one by a term that is linear in b (Friedland 1969; Willsky and Jones 1976). The bank carries
only that term, the signature M, and shares the nominal filter's F, H and K. W whitens the innovation y. On each tick:

    M <- M + D                    D is what the fault adds on this tick          `_signatures`
    G  = W H F M                  its signature in the whitened innovation
    d <- d + G^T W y              the score                                      `_along`
    C <- C + G^T G                the information                                `_overlaps`
    M <- (I - K H) F M

The size b is in units of its mode's usual one, and has the prior N(0, I). Integrating it out gives

    l  = d^T (I + C)^-1 d / 2 - ln det(I + C) / 2        the evidence against "no fault"      `_log_likelihood_ratio`
    b  = (I + C)^-1 d                                    the size                             `explanations`
    x <- x + M b,  P <- P + M (I + C)^-1 M^T             the filter, if it is believed        `believe`

The arrays hold M transposed. All the hypotheses together cost about as much as a few more filters.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import Cusum
from selfright.vehicle.estimation.fault_modes import FAULT_MODES, LEAPS, column
from selfright.vehicle.estimation.filter_state import Innovation, Motion
from selfright.vehicle.estimation.gyro_jumps import JUMP_TICKS, GyroJump
from selfright.vehicle.estimation.states import GPS_DRAG
from selfright.vehicle.sampling.sample import CHANNEL_OF_SENSOR, GYRO, TICK_S

# The signatures are most of a flight controller's memory, so none is kept that adds nothing.
ONSETS = 10  # kept for each kind of fault, spaced ever wider into the past
# These show within a few readings, so the hypothesis of the true onset leads before it can be pushed out.
_FEWER_ONSETS = {
    "gps jump": 4,
    "gps height jump": 3,
    "gps height slide": 4,
    "compass step": 4,
    "compass swing": 4,
    "baro step": 4,
}
_AT_ONCE = 16  # hypotheses whose whitened signatures are held at a time

# Hypotheses lie along the last axis, kind by kind. Sizes are in units of each kind's usual one.
_COUNTS = np.array([_FEWER_ONSETS.get(mode.name, ONSETS) for mode in FAULT_MODES])
KIND = np.repeat(np.arange(len(FAULT_MODES)), _COUNTS)
_FIRST = _COUNTS.cumsum() - _COUNTS
_OF_KIND = _FIRST[:, None] + np.minimum(np.arange(ONSETS), _COUNTS[:, None] - 1)  # short rows repeat their last
_GROWS, _CHANNEL, _USUAL = (column(name)[KIND] for name in ("grows", "channel", "usual"))
_AXES = np.asarray(column("direction").any(axis=1))[KIND].T
_LEAPS = LEAPS[KIND]
_GROWS_TICKS, _LONGEST_TICKS = (column(name)[KIND] / np.float32(TICK_S) for name in ("grows_s", "longest_s"))
_GYRO_STEPS = np.flatnonzero((_CHANNEL == GYRO) & ~_GROWS)
_PLAIN_LEAP = 60.0  # evidence

# A track is one hypothesis's signature for one of the axes that it can lie along.
_DRAGGED = (np.arange(3) == 2) & (KIND == 0)[:, None]  # see `step`
_HAS_TRACK = _AXES.T | _DRAGGED
_OWNER, _AXIS = np.nonzero(_HAS_TRACK)
_TRACKS = np.where(_HAS_TRACK, _HAS_TRACK.cumsum().reshape(-1, 3) - 1, len(_OWNER))  # (hypotheses, 3); or past the end
_DIRECTIONS = column("direction")[KIND[_OWNER], :, _AXIS] * _USUAL[_OWNER, None]
# Of the information likewise: one number for each pair of a hypothesis's tracks.
_ONE, _OTHER = np.triu_indices(3)
_PAIR_OWNER, _PAIR = np.nonzero(_HAS_TRACK[:, _ONE] & _HAS_TRACK[:, _OTHER])
_PAIRS = np.full((3, 3, len(KIND)), len(_PAIR))
_PAIRS[_ONE[_PAIR], _OTHER[_PAIR], _PAIR_OWNER] = _PAIRS[_OTHER[_PAIR], _ONE[_PAIR], _PAIR_OWNER] = range(len(_PAIR))


class Bank(NamedTuple):
    signature: Array  # (tracks, STATES): the nominal filter's error for one unit of fault
    score: Array  # (3, hypotheses): the sum of innovations along the signature
    overlaps: Array  # (pairs,): the sum of the products of two tracks' whitened signatures
    age: Array  # (hypotheses,): ticks since the onset; zero while idle
    evidence: Array  # (hypotheses,): the log-likelihood ratio
    jump_terms: Array  # (2, 3, hypotheses of a gyro step): the part of score and information that the gyro itself gave

    @property
    def information(self) -> Array:
        """(3, 3, hypotheses)."""
        return _rows(self.overlaps, _PAIRS)


def start() -> Bank:
    shapes = [_DIRECTIONS.shape, _AXES.shape, _PAIR.shape, KIND.shape, KIND.shape, (2, 3, len(_GYRO_STEPS))]
    return Bank(*(np.zeros(shape, np.float32) for shape in shapes))


def _rows(by_track: Array, tracks: Array) -> Array:
    """Zero for an axis that has no track."""
    return jnp.take(by_track, tracks, axis=0, fill_value=0)


def _signature_of(signature: Array, hypothesis: Array) -> Array:
    """(3, STATES)."""
    return _rows(signature, jnp.asarray(_TRACKS)[hypothesis])


def step(
    bank: Bank, motion: Motion, innovation: Innovation, gyro_jump: GyroJump, forget: Array, drag_mps: Array
) -> Bank:
    """Start one hypothesis of each kind, and let all weigh this tick. `forget` first drops everything.

    A GPS that is being dragged at `drag_mps` may jump back and stop at once, so its jumps get that as a third axis.
    """
    new = _to_restart(jnp.where(forget, 0, bank.age), bank.evidence)
    live = ~new & ~forget & (bank.age > 0)
    age = jnp.where(live, bank.age + 1, new)
    M = _signatures(bank.signature, live, new, age, drag_mps)
    HF = innovation.H @ motion.F
    WHF = innovation.W @ HF

    score = jnp.where(live, bank.score, 0) + _along(M, WHF, innovation.W @ innovation.residual)
    overlaps = jnp.where(live[_PAIR_OWNER], bank.overlaps, 0) + _overlaps(M, WHF)
    fresh = _jump_terms(gyro_jump, age)
    score, overlaps = _with_jump_terms(score, overlaps, fresh)
    jump_terms = jnp.where(live[_GYRO_STEPS], bank.jump_terms, 0) + fresh

    root, log_determinant = _inverse_root(_rows(overlaps, _PAIRS))
    score = _without_a_leap(score, root, log_determinant, M, WHF)
    evidence = _log_likelihood_ratio(score, root, log_determinant)
    return Bank(M @ (motion.F - innovation.K @ HF).T, score, overlaps, age, evidence, jump_terms)


def _signatures(M: Array, live: Array, new: Array, age: Array, drag_mps: Array) -> Array:
    """M + D. A step adds its direction once, and a drift on every tick for as long as it grows."""
    directions = jnp.asarray(_DIRECTIONS).at[_TRACKS[_DRAGGED], GPS_DRAG].set(drag_mps)
    push = jnp.where(_GROWS, TICK_S * ((age > 0) & (age <= _GROWS_TICKS)), new)
    return jnp.where(live[_OWNER, None], M, 0) + push[_OWNER, None] * directions


def _along(M: Array, WHF: Array, whitened: Array) -> Array:
    """G^T times a whitened innovation: (3, hypotheses)."""
    return _rows(M @ (whitened @ WHF), _TRACKS.T)


def _overlaps(M: Array, WHF: Array) -> Array:
    """The upper triangle of G^T G: (pairs,)."""

    def of_one(tracks: Array) -> Array:
        G = _rows(M, tracks) @ WHF.T
        return jnp.sum(G[_ONE] * G[_OTHER], axis=1)

    return jax.lax.map(of_one, _TRACKS, batch_size=_AT_ONCE)[_PAIR_OWNER, _PAIR]


def _log_likelihood_ratio(score: Array, root: Array, log_determinant: Array) -> Array:
    """`root` is the inverse Cholesky factor of I + C."""
    return jnp.sum(jnp.sum(root * score, axis=1) ** 2, axis=0) / 2 - log_determinant / 2


def _without_a_leap(score: Array, root: Array, log_determinant: Array, M: Array, WHF: Array) -> Array:
    """The other sensors' scores, as if the innovation held no plain leap in position or height.

    Such a leap can be mistaken for nothing else, and would drown a fault that began with it.
    """
    evidence = _log_likelihood_ratio(score, root, log_determinant)
    best = jnp.argmax(evidence * _LEAPS)
    leap = (root[:, :, best] @ score[:, best]) @ root[:, :, best] @ _signature_of(M, best) @ WHF.T
    plain = evidence[best] > jnp.maximum(_PLAIN_LEAP, evidence.max() / 2)
    return score - (plain & (jnp.asarray(_CHANNEL)[best] != _CHANNEL)) * _along(M, WHF, leap)


def _jump_terms(jump: GyroJump, age: Array) -> Array:
    """A jump in the gyro's own reading measures b directly: its score and information, for the steps of that age."""
    usual = _USUAL[_GYRO_STEPS]
    terms = jnp.stack([jump.size_radps[:, None] * usual, np.tile(usual**2, (3, 1))]) * jump.precision[:, None]
    return terms * (age[_GYRO_STEPS] == JUMP_TICKS)


def _with_jump_terms(score: Array, overlaps: Array, terms: Array) -> tuple[Array, Array]:
    diagonal = _PAIRS[range(3), range(3)][:, _GYRO_STEPS]
    return score.at[:, _GYRO_STEPS].add(terms[0]), overlaps.at[diagonal].add(terms[1])


def _to_restart(age: Array, evidence: Array) -> Array:
    """For each kind, an idle or overdue hypothesis; else the weaker of the two whose onsets are most alike."""
    age, evidence = age[_OF_KIND], evidence[_OF_KIND]
    mine, theirs = age[:, :, None], age[:, None, :]
    likeness = jnp.minimum(mine, theirs) / jnp.maximum(mine, theirs).clip(min=1)
    outdone = (evidence[:, None, :] >= evidence[:, :, None]) & (mine != theirs)
    overdue = age >= _LONGEST_TICKS[_OF_KIND]
    needless = jnp.where((age == 0) | overdue, 2, jnp.max(likeness * outdone, axis=2))
    return (jnp.argmax(needless, axis=1) + _FIRST)[KIND] == np.arange(len(KIND))


def _inverse_root(C: Array) -> tuple[Array, Array]:
    """The inverse of the Cholesky factor L of I + C, for 3 x 3 matrices in the leading axes, and log det(I + C)."""
    r0 = (1 + C[0, 0]) ** -0.5
    l10, l20 = C[1, 0] * r0, C[2, 0] * r0
    r1 = (1 + jnp.maximum(C[1, 1] - l10**2, 0)) ** -0.5
    l21 = (C[2, 1] - l20 * l10) * r1
    r2 = (1 + jnp.maximum(C[2, 2] - l20**2 - l21**2, 0)) ** -0.5
    zero, m10 = 0 * r0, -l10 * r0 * r1
    rows = [[r0, zero, zero], [m10, r1, zero], [-(l20 * r0 + l21 * m10) * r2, -l21 * r1 * r2, r2]]
    return jnp.stack([jnp.stack(row) for row in rows]), -2 * jnp.log(r0 * r1 * r2)


class Explanation(NamedTuple):
    """The best hypothesis of each kind."""

    hypothesis: Array
    evidence: Array
    age_s: Array
    size: Array  # (kinds, 3): how far the sensor is off by now, in its own unit


def explanations(bank: Bank) -> Explanation:
    best = jnp.argmax(bank.evidence[_OF_KIND], axis=1) + _FIRST
    root, _ = _inverse_root(bank.information[:, :, best])
    size = jnp.sum(root * jnp.sum(root * bank.score[:, best], axis=1)[:, None], axis=0).T
    age_s = bank.age[best] * TICK_S
    scale = column("usual") * jnp.where(column("grows"), jnp.minimum(age_s, column("grows_s")), 1)
    return Explanation(
        best, bank.evidence[best] - column("prior_penalty"), age_s, size * scale[:, None] * _AXES[:, _FIRST].T
    )


def drop(bank: Bank, kinds: Array) -> Bank:
    return bank._replace(age=jnp.where(kinds[KIND], 0, bank.age))


def account_for(bank: Bank, kinds: Array) -> Bank:
    """Another hypothesis has explained what these have seen.

    Two faults may begin together, so they keep their onsets, and the gyro's own jump, which no other sensor explains.
    """
    keep = ~kinds[KIND]
    jump_terms = bank.jump_terms * ~keep[_GYRO_STEPS]
    score, overlaps = _with_jump_terms(bank.score * keep, bank.overlaps * keep[_PAIR_OWNER], jump_terms)
    of_jumps = jnp.sum(jump_terms[0] ** 2 / (1 + jump_terms[1]) - jnp.log(1 + jump_terms[1]), axis=0) / 2
    return bank._replace(score=score, overlaps=overlaps, evidence=(bank.evidence * keep).at[_GYRO_STEPS].add(of_jumps))


def support(bank: Bank, moved: Array, split: Cusum) -> Array:
    """For each sensor, the evidence that its first instance has moved by as much as it now stands from its spares.

    `moved` is (channels, spares, 3), and `split` the test that each pair has parted.
    """
    spare = jnp.argmax(split.total, axis=1)
    size = jnp.nan_to_num(moved)[_CHANNEL, spare[_CHANNEL]].T / _USUAL
    size /= jnp.where(_GROWS, bank.age.clip(1, _GROWS_TICKS) * TICK_S, 1)
    evidence = jnp.sum(size * (bank.score - jnp.sum(bank.information * size, axis=1) / 2), axis=0)
    old_enough = bank.age >= jnp.maximum(split.age.max(axis=1)[_CHANNEL] / 2, 1)
    # A hypothesis along other axes than the move has nothing to say either way.
    relevant = old_enough & (jnp.sum(size**2 * _AXES, axis=0) > jnp.sum(size**2, axis=0) / 2)
    best = jnp.where(relevant & (np.array(CHANNEL_OF_SENSOR)[:, None] == _CHANNEL), evidence, -np.inf).max(axis=1)
    return jnp.where(jnp.isfinite(best), best, 0)


def believe(bank: Bank, hypothesis: Array) -> tuple[Array, Array]:
    """What to add to the nominal filter's state and covariance to make it that hypothesis."""
    root, _ = _inverse_root(bank.information[:, :, hypothesis])
    spread = root @ _signature_of(bank.signature, hypothesis)
    return (root @ bank.score[:, hypothesis]) @ spread, spread.T @ spread
