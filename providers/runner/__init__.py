"""The one piece that starts user programs. It needs only the standard library of Python 3.9."""
