"""The two promises of release 0.1.0: its programs go on working, and its files open whole.

These tests use the public interface alone, and pass unchanged on the release itself. One that
fails shows a broken promise: mend the package, and leave the test and its stored values alone.
"""
