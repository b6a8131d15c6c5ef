"""The type of what pure functions take and return."""

from typing import Any, TypeAlias

Array: TypeAlias = Any  # NumPy's or JAX's; naming JAX's type would import it
