"""What each release promised its users, checked against the current package.

The rule:

1. A program that follows a release's manual keeps working, unless users gain from a break.
   CHANGELOG.md then lists the break, with the step that upgrades the program.
2. Stored files never change, and always open. `SHA256SUMS` holds their checksums.
3. A pinned result may be recorded again only for a change that CHANGELOG.md lists.

These tests use the public interface alone. If one fails, and CHANGELOG.md does not list the cause,
mend the package and leave the test alone.

The pinned results are those on the releases' default meshes, so `driving.make` asks for the mesh
"coarse-0.1". It also takes the changelog's steps for the removed ids and the reward's baseline.
Stored runs, trainings and policies must find all that by themselves. The manuals' snippets run as
they are, on today's defaults.

Both releases call themselves 0.1.0, so their commits tell them apart:

    Release   Tests             Files in tests/data   Made by
    0d99707   this folder       release-0.1.0         record.py
    b4eb18c   b4eb18c/          release-b4eb18c       record_b4eb18c.py

`test_manuals.py` and `test_checksums.py` serve both. The entries of `tests/data` that are named
after a format were written before the release that they belong to: format 1 before 0d99707, and
formats 2 and 3 before b4eb18c. Those in `formats-0.2` belong to neither.
"""
