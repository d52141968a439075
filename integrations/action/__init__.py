"""The GitHub Action. It passes a commit only if every file that it had to gate got a pass.

Files are read from git's objects, as data. So it does not matter what is checked out, and a pull request's files are
never put where a tool could run them.
"""
