"""Speed measurements beside the peers; see docs/performance.md."""
