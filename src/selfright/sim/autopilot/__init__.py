"""Stock-like autopilots: estimator, navigator and controllers."""
