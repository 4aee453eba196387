"""`make bench`: the figures of docs/performance.md, from release builds on the test node."""
