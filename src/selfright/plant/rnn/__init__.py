"""The recurrent twin, as published."""
