"""Rotations in three dimensions, for NumPy and JAX arrays alike, with any leading batch axes.

A matrix turns body vectors (forward, right, down) into world vectors (north, east, down).
Euler angles are roll, pitch and yaw in radians, applied yaw first, as in MAVLink's ATTITUDE.
"""

import math
from typing import Any

from selfright.core.arrays import Array

GRAVITY_MPS2 = 9.80665  # standard gravity, as ArduPilot and PX4 use it

_TINY = 1e-12  # added under square roots, so that values and gradients are finite at zero


def _matrix(xp: Any, rows: list[list[Array]]) -> Array:
    return xp.stack([xp.stack(row, axis=-1) for row in rows], axis=-2)


def skew(v: Array) -> Array:
    """The matrix for which `skew(v) @ u` is the cross product of v and u."""
    xp = v.__array_namespace__()
    x, y, z = v[..., 0], v[..., 1], v[..., 2]
    zero = xp.zeros_like(x)
    return _matrix(xp, [[zero, -z, y], [z, zero, -x], [-y, x, zero]])


def from_rotvec(v: Array) -> Array:
    """The rotation about v by its length in radians."""
    xp = v.__array_namespace__()
    squared = xp.sum(v * v, axis=-1)[..., None, None]
    half = xp.sqrt(squared + _TINY) / 2
    # Half angles, because 1 - cos loses every digit of a small turn in float32.
    sinc = xp.sin(half) / half
    eye = xp.eye(3, dtype=half.dtype)
    outer = v[..., :, None] * v[..., None, :]
    return eye + sinc * xp.cos(half) * skew(v) + sinc * sinc / 2 * (outer - squared * eye)


def to_rotvec(R: Array) -> Array:
    """The axis of R times its angle, which is at most half a turn."""
    xp = R.__array_namespace__()
    (a, b, c), (d, e, f), (g, h, i) = ([R[..., row, col] for col in range(3)] for row in range(3))
    # Each row is a multiple of the quaternion; the one with the largest diagonal is well scaled.
    rows = _matrix(
        xp,
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ],
    )
    best = xp.argmax(xp.linalg.diagonal(rows), axis=-1)
    q = xp.sum(xp.where((xp.arange(4) == best[..., None])[..., None], rows, 0), axis=-2)
    q = xp.where(q[..., :1] < 0, -q, q)
    sine = xp.sqrt(xp.sum(q[..., 1:] ** 2, axis=-1, keepdims=True) + _TINY)
    return q[..., 1:] * (2 * xp.atan2(sine, q[..., :1]) / sine)


def from_euler(rpy: Array) -> Array:
    """The body-to-world matrix of roll, pitch and yaw."""
    xp = rpy.__array_namespace__()
    sr, sp, sy = (xp.sin(rpy[..., axis]) for axis in range(3))
    cr, cp, cy = (xp.cos(rpy[..., axis]) for axis in range(3))
    return _matrix(
        xp,
        [
            [cp * cy, sr * sp * cy - cr * sy, cr * sp * cy + sr * sy],
            [cp * sy, sr * sp * sy + cr * cy, cr * sp * sy - sr * cy],
            [-sp, sr * cp, cr * cp],
        ],
    )


def to_euler(R: Array) -> Array:
    """Roll, pitch and yaw of a body-to-world matrix."""
    xp = R.__array_namespace__()
    roll = xp.atan2(R[..., 2, 1], R[..., 2, 2])
    pitch = xp.atan2(-R[..., 2, 0], xp.hypot(R[..., 2, 1], R[..., 2, 2]))
    return xp.stack([roll, pitch, xp.atan2(R[..., 1, 0], R[..., 0, 0])], axis=-1)


def lean(rpy: Array) -> Array:
    """The angle between the body's down and the world's."""
    xp = rpy.__array_namespace__()
    return xp.acos(xp.cos(rpy[..., 0]) * xp.cos(rpy[..., 1]))


def orthonormalise(R: Array) -> Array:
    """One Newton step toward the nearest rotation: enough to undo rounding."""
    return 1.5 * R - 0.5 * R @ R.mT @ R


def wrap(angle: Array) -> Array:
    """The same angle between -pi and pi."""
    return (angle + math.pi) % math.tau - math.pi
