"""The stored cases: their coordinates, editing them, and finding the nearest."""
