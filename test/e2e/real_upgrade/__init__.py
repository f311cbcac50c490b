"""Upgrades from the program of the last release, which $BERTH_RELEASED names."""
