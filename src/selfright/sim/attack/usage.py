"""The grammar of attacks, as `--help` gives it. It imports nothing, so that the help is instant."""

ATTACK_HELP = (
    "PART:EFFECT,OPTION,... such as gps:drift=1,dir=180,at=40, or just a part for a typical attack. "
    "gps (m), gyro (rad/s), accel (m/s2), baro (m) and compass (gauss) take step=SIZE, drift=SIZE a second, "
    "sine=SIZE with hz=, or freeze. Also gps:lost, motor:weak=0.3, motor:dead, thrust:loss=0.5 and "
    "param:ATC_RAT_RLL_P=0.9. Options: at=, for= and every= (bursts) in seconds, instance=, axis=x|y|z, smooth= "
    "(the seconds in which a drift builds up); for gps, dir= in degrees and velocity=no."
)
