"""How the shipped Toyhouse presets are made."""
