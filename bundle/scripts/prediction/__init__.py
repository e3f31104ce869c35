"""From a scan to its result, in memory."""
