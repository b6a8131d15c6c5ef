import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from selfright.core import rotation

TURNS = Rotation.concatenate(
    [Rotation.random(60, random_state=1), Rotation.from_rotvec([[0, 0, 0], [1e-5, 0, 0], [0, 3.141, 0]])]
)
both = pytest.mark.parametrize("xp", [np, jnp], ids=["numpy", "jax"])


@both
def test_rotation_vectors_agree_with_scipy(xp):
    vectors, matrices = TURNS.as_rotvec(), TURNS.as_matrix()
    np.testing.assert_allclose(rotation.from_rotvec(xp.asarray(vectors)), matrices, atol=2e-6)
    np.testing.assert_allclose(rotation.to_rotvec(xp.asarray(matrices)), vectors, atol=2e-6)


@both
def test_euler_angles_agree_with_scipy(xp):
    angles, matrices = TURNS.as_euler("xyz"), TURNS.as_matrix()
    np.testing.assert_allclose(rotation.from_euler(xp.asarray(angles)), matrices, atol=2e-6)
    np.testing.assert_allclose(rotation.to_euler(xp.asarray(matrices)), angles, atol=2e-5)


def test_gradients_are_right_at_zero():
    there_and_back = jax.jacobian(lambda v: rotation.to_rotvec(rotation.from_rotvec(v)))
    np.testing.assert_allclose(there_and_back(jnp.zeros(3)), np.eye(3), atol=1e-6)


def test_skew_is_the_cross_product():
    u, v = np.random.default_rng(0).normal(size=(2, 3))
    np.testing.assert_allclose(rotation.skew(v) @ u, np.cross(v, u))


def test_orthonormalise_undoes_rounding():
    matrices = TURNS.as_matrix()
    np.testing.assert_allclose(rotation.orthonormalise(matrices * 1.0001), matrices, atol=1e-7)


def test_wrap():
    np.testing.assert_allclose(rotation.wrap(np.radians([350, -190, 20])), np.radians([-10, 170, 20]))


def test_lean_is_the_angle_of_the_turned_down_axis():
    angles = np.random.default_rng(0).uniform(-3, 3, (50, 3))
    down = Rotation.from_euler("xyz", angles).apply([0, 0, 1])
    assert np.allclose(np.cos(rotation.lean(angles)), down[:, 2])
