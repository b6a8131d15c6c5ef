"""Modbus over TCP or a serial line, and the map of where each tag lies in a device."""
