"""The coordinator: schedules rounds and deals masks. It receives no share and no score."""
