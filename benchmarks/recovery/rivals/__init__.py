"""The guards that PID-Piper's paper compares itself with. Each is calibrated on clean recordings of one vehicle."""

from benchmarks.recovery.rivals import invariants, savior, srr

METHODS = {
    name: (module.calibrate, module.start, module.step)
    for name, module in (("ci", invariants), ("savior", savior), ("srr", srr))
}
