"""Tests in plain Python, outside the compiled step."""
