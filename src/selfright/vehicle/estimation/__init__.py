"""State estimation and sensor fault isolation: an extended Kalman filter, with a bank of likelihood-ratio tests."""
