"""What each release left behind, for the tests of upgrades. record.py adds a folder."""
