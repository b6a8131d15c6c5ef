"""The simulator's rates. Everything runs once a tick, or on a whole multiple or fraction of it."""

TICK_HZ = 50  # navigation, position and attitude control, telemetry
TICK_S = 1 / TICK_HZ
TICK_US = 1_000_000 // TICK_HZ
SUBSTEPS = 4  # physics, IMUs and the rate controller: 200 Hz
SUBSTEP_S = TICK_S / SUBSTEPS
FUSION_TICKS = 5  # barometers, and the estimator's corrections: 10 Hz
GPS_TICKS = 10  # 5 Hz, as in the Quiver logs
STRETCH_TICKS = 10 * TICK_HZ  # flown in one call, so that one compiled program serves flights of any length
