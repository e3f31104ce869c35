"""From what the user asked for to typed objects."""
