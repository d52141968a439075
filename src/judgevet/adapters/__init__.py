"""Where judgevet meets the outside world."""
